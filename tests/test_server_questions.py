"""An older server's own requests, tasks and page visits, and who gets to see them."""

import json
import queue

import pytest

from harness import MODERN, RpcError, status, text, tool, until
from harness.remote import TRANSPORTS, launch, raw_reply

ELICITS = {"elicitation": {"form": {}, "url": {}}}
FORM = {"message": "Your name?", "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}
VISIT = {"mode": "url", "elicitationId": "e", "url": "https://example.com/sign-in", "message": "Sign in"}
ACCEPT = {"action": "accept", "content": {"name": "Ada"}}
ASK = tool("ask", f"return json.dumps(ask('elicitation/create', {FORM}))")
WAIT = tool("wait", "while 'go' not in state: time.sleep(0.01)\nreturn 'waited'")
GO = tool("go", "state['go'] = 1\nreturn ''")


def answer_round(client, name, result, response):
    responses = dict.fromkeys(result["inputRequests"], response)
    return client.call(name, inputResponses=responses, requestState=result["requestState"])


def two_agents(home, mock, **options):
    """Two agents of one person, and so of one process."""
    home.apply(mock.stdio(**{each["name"]: "read" for each in mock.script["tools"]}))
    secrets = [home.pair(agent, mock.name) for agent in ("first", "second")]
    server = home.serve()
    return [server.client(secret, f"/mcp/{mock.name}", revision=MODERN, **options) for secret in secrets]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_question_parks_its_call_and_the_retry_resumes_it(home, transport):
    mock = home.mock("m", ASK)
    home.apply(launch(home, mock, transport, ask="read"))
    client = home.run("m", revision=MODERN, capabilities=ELICITS)
    asked = client.call("ask")
    (question,) = asked["inputRequests"].values()
    assert (question["method"], question["params"]["requestedSchema"]) == (
        "elicitation/create",
        FORM["requestedSchema"],
    )
    assert json.loads(text(answer_round(client, "ask", asked, ACCEPT)))["result"] == ACCEPT
    assert len(mock.calls()) == 1


def test_a_clients_refusal_reaches_the_server(home):
    home.apply(home.mock("m", ASK).stdio(ask="read"))
    client = home.run("m", revision=MODERN, capabilities=ELICITS)
    refusal = {"error": {"code": -1, "message": "No"}}
    assert json.loads(text(answer_round(client, "ask", client.call("ask"), refusal)))["error"] == refusal["error"]


@pytest.mark.parametrize(
    ("declared", "method", "params", "required"),
    [
        ({}, "elicitation/create", FORM, {"elicitation": {}}),
        ({"elicitation": {}}, "elicitation/create", VISIT, {"elicitation": {"url": {}}}),
        ({"elicitation": {"url": {}}}, "elicitation/create", FORM, {"elicitation": {"form": {}}}),
        ({"sampling": {}}, "sampling/createMessage", {"messages": [], "tools": []}, {"sampling": {"tools": {}}}),
    ],
)
def test_a_question_beyond_the_clients_capabilities_is_refused(home, declared, method, params, required):
    mock = home.mock("m", tool("ask", f"raise Error(-32603, ask({method!r}, {params})['error']['message'])"))
    home.apply(mock.stdio('may_request = ["elicitation", "sampling"]', ask="read"))
    with pytest.raises(RpcError, match="-32021.*does not support") as refused:
        home.run("m", revision=MODERN, capabilities=declared).call("ask")
    assert refused.value.error["data"] == {"requiredCapabilities": required}


def test_cancelling_a_call_during_its_question_tells_the_server(home):
    mock = home.mock("m", ASK)
    home.apply(mock.stdio(ask="read"))
    client, asked = home.run("m", capabilities=ELICITS), queue.Queue()
    client.take = lambda message, _: asked.put(message)
    call = client.start_call("ask")
    question = asked.get(timeout=60)
    client.notify("notifications/cancelled", {"requestId": call.id})
    [told] = until(lambda: mock.received("notifications/cancelled"))
    assert told["params"]["requestId"] == mock.received("tools/call")[0]["id"]
    assert asked.get(timeout=60)["params"] == {"requestId": question["id"]}


def test_progress_that_goes_on_after_a_question_is_unchanged(home):
    report = "notify('notifications/progress', {{**params['_meta'], 'progress': {}, 'total': 2}})\n"
    does = report.format(1) + f"ask('elicitation/create', {FORM})\n" + report.format(2) + "return ''"
    home.apply(home.mock("m", tool("work", does)).stdio(work="read"))
    client = home.run("m", capabilities=ELICITS, answer=lambda *_: ACCEPT)
    client.call("work", _meta={"progressToken": "p"})
    steps = [message["params"] for message in client.notifications.queue]
    assert steps == [{"progressToken": "p", "progress": step, "total": 2} for step in (1, 2)]


@pytest.mark.parametrize("state", ["byleave-link-NOW", "0" * 32])
def test_a_complete_result_is_never_taken_for_a_round(home, state):
    result = (
        f"{{'content': [], 'inputRequests': {{}}, 'requestState': {state!r}.replace('NOW', str(int(time.time())))}}"
    )
    mock = home.mock("m", tool("save", f"return {result}"), revision=MODERN)
    home.apply(mock.stdio(save='{ effect = "write", mode = "allow" }'))
    assert home.run("m", revision=MODERN).call("save", inputResponses={})["content"] == []
    assert mock.calls() == [{}]


def test_an_early_answer_is_sent_once_the_server_asks_for_it(home):
    asks = {"resultType": "input_required", "inputRequests": {"q": {"method": "elicitation/create", "params": FORM}}}
    mock = home.mock("m", tool("ask", f"return 'done' if 'inputResponses' in params else {asks}"), revision=MODERN)
    home.apply(mock.stdio(ask="read"))
    client = home.run("m", revision=MODERN, capabilities=ELICITS)
    assert text(client.call("ask", inputResponses={"q": ACCEPT, "unasked": ACCEPT})) == "done"
    assert [call["params"].get("inputResponses") for call in mock.received("tools/call")] == [None, {"q": ACCEPT}]


def test_only_what_the_map_grants_is_declared_or_passed_on(home):
    sample = tool("sample", "return json.dumps(ask('sampling/createMessage', {'messages': [], 'maxTokens': 1}))")
    mock = home.mock("m", sample)
    home.apply(mock.stdio(sample="read"))
    client = home.run("m", capabilities={"sampling": {}, "roots": {}, **ELICITS}, answer=lambda *_: pytest.fail())
    assert "may_request" in json.loads(text(client.call("sample")))["error"]["message"]
    assert list(mock.received("initialize")[-1]["params"]["capabilities"]) == ["elicitation"]


def test_a_question_outside_any_call_is_refused_and_a_ping_is_answered(home):
    listing = "state['asked'] = [ask('roots/list', {}), ask('ping', {})]\n"
    listing += "return {'tools': [{'name': 'report', 'inputSchema': {'type': 'object'}}]}"
    mock = home.mock("m", tool("report", "return json.dumps(state['asked'])"), methods={"tools/list": listing})
    home.apply(mock.stdio('may_request = ["roots"]', report="read"))
    roots, ping = json.loads(text(home.run("m", capabilities={"roots": {}}).call("report")))
    assert ("error" in roots, ping["result"]) == (True, {})


def test_a_question_that_may_be_another_agents_reaches_nobody(home):
    mock = home.mock("m", ASK, WAIT, GO)
    first, second = two_agents(home, mock, capabilities=ELICITS)
    waiting = first.start_call("wait")
    until(mock.calls)
    assert "several agents" in json.loads(text(second.call("ask")))["error"]["message"]
    second.call("go")
    assert text(waiting.result(60)) == "waited"
    assert second.call("ask")["resultType"] == "input_required"


def test_a_question_from_an_abandoned_call_reaches_no_other_agent(home):
    late = "notify('notifications/progress', {**params['_meta'], 'progress': 1})\n"
    late += f"while 'started' not in state: time.sleep(0.01)\nask('elicitation/create', {FORM})\nstate['go'] = 1"
    mock = home.mock("m", tool("late", late), tool("wait", "state['started'] = 1\n" + WAIT["does"]))
    first, second = two_agents(home, mock, capabilities=ELICITS)
    message = first.message("tools/call", {"name": "late", "arguments": {}, "_meta": {"progressToken": 1}})
    response = first.post(message)
    response.close()
    response.connection.close()
    until(lambda: mock.received("notifications/cancelled"))
    assert text(second.call("wait")) == "waited"


def test_a_shared_servers_logs_reach_nobody(home):
    log = "notify('notifications/message', {'level': 'error', 'data': 'private'})\nreturn ''"
    mock = home.mock("m", tool("log", log))
    first, second = two_agents(home, mock)
    for client in first, second:
        client.call("log", _meta={"io.modelcontextprotocol/logLevel": "debug"})
    assert (first.notifications.qsize(), second.notifications.qsize()) == (1, 0)


def test_a_required_task_is_waited_for(home):
    related = {"_meta": {"io.modelcontextprotocol/related-task": {"taskId": "T"}}}
    research = tool("research", "return {'task': {'taskId': 'T', 'status': 'working'}} if 'task' in params else 'no'")
    research["execution"] = {"taskSupport": "required"}
    result = f"name = ask('elicitation/create', {FORM | related})['result']['content']['name']\n"
    result += f"return {{'content': [{{'type': 'text', 'text': name}}]}} | {related}"
    mock = home.mock("m", research, methods={"tasks/result": result})
    home.apply(mock.stdio(research="read"))
    client = home.run("m", capabilities=ELICITS, answer=lambda *_: ACCEPT)
    assert client.call("research") == {"content": [{"type": "text", "text": "Ada"}]}

    mock.update(methods={"tasks/result": "time.sleep(600)"})
    call = client.start_call("research")
    until(lambda: len(mock.received("tasks/result")) == 2)
    client.notify("notifications/cancelled", {"requestId": call.id})
    assert until(lambda: mock.received("tasks/cancel"))[0]["params"] == {"taskId": "T"}


def test_a_required_visit_becomes_a_round(home):
    error = {"code": -32042, "message": "Sign in first", "data": {"elicitations": [VISIT]}}
    once = "if state.setdefault('first', params) is not params: return 'signed in'\n"
    once += raw_reply(f'{{"jsonrpc": "2.0", "id": ID, "error": {json.dumps(error)}}}'.encode())
    mock = home.mock("m", tool("mail", once))
    home.apply(mock.stdio(mail="read"))
    client = home.run("m", revision=MODERN, capabilities=ELICITS)
    asked = client.call("mail")
    assert [request["params"]["url"] for request in asked["inputRequests"].values()] == [VISIT["url"]]
    assert text(answer_round(client, "mail", asked, {"action": "accept"})) == "signed in"
    assert mock.received("tools/call")[-1]["params"] == {"name": "mail", "arguments": {}}
    with pytest.raises(RpcError, match="-32021.*Sign in first.*example.com"):
        home.run("m", revision=MODERN, capabilities={"elicitation": {}}).call("mail")


def test_a_parked_call_is_not_started_again_after_a_restart(home):
    mock = home.mock("m", ASK, tool("crash", "os._exit(1)"))
    home.apply(mock.stdio(ask='{ effect = "write", mode = "allow" }', crash="read"))
    client = home.run("m", revision=MODERN, capabilities=ELICITS)
    asked = client.call("ask")
    client.call("crash")
    assert status(answer_round(client, "ask", asked, ACCEPT)) == "outcome_unknown"
    assert len(mock.calls("ask")) == 1
