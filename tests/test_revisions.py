"""Clients of each revision, on each transport, before servers of either era."""

import contextlib
import http.client
import json
import threading

import pytest

from harness import MODERN, HttpClient, RpcError, status, text, tool, until

HANDSHAKE_REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "note://a", "name": "a"}
FORM = {"mode": "form", "message": "Name?", "requestedSchema": {"type": "object", "properties": {}}}


@pytest.fixture(params=["stdio", "http"])
def connect(request, home):
    """Applies a map, and returns a function that opens clients of its server `s`."""

    def applied(*parts):
        home.apply(*parts)
        if request.param == "stdio":
            return lambda **options: home.run("s", **options)
        secret, gateway = home.pair("agent", "s", grants=["s:write"]), home.serve()
        return lambda **options: gateway.client(secret, "/mcp/s", **options)

    return applied


def taken(client, method):
    """The params of the notifications of that method that have arrived."""
    messages = [client.notifications.get() for _ in range(client.notifications.qsize())]
    return [message["params"] for message in messages if message["method"] == method]


def open_event_stream(client):
    connection = http.client.HTTPConnection(client.url.netloc)
    connection.request("GET", client.url.path, headers=client.headers)
    response = connection.getresponse()

    def read():
        with contextlib.suppress(http.client.HTTPException, OSError):
            for line in response:
                if line.startswith(b"data:"):
                    client.take(json.loads(line[5:]), None)

    threading.Thread(target=read, daemon=True).start()


def asking(params):
    """A stateless server's tool that asks once, reports progress in both rounds, and returns the answer."""
    question = {"method": "elicitation/create", "params": params}
    return f"""
if token := params["_meta"].get("progressToken"):
    notify("notifications/progress", {{"progressToken": token, "progress": 1, "total": 1}})
if "inputResponses" not in params:
    return {{"resultType": "input_required", "inputRequests": {{"q": {question!r}}}, "requestState": "kept"}}
return json.dumps([params["inputResponses"], params["requestState"]])"""


@pytest.mark.parametrize("server_revision", ["2025-11-25", MODERN])
def test_every_revision_lists_and_calls(home, connect, server_revision):
    extras = {"structuredContent": {"order": 1234567890123456789}, "_meta": {"x/y": 1}, "x_note": [1.5]}
    echo = tool("echo", f"return {extras | {'content': []}!r}", order="integer")
    server = home.mock("s", echo, tool("purge"), revision=server_revision, instructions="Be brief.")
    open_client = connect(server.stdio(echo="read"))
    for revision in [*HANDSHAKE_REVISIONS, MODERN]:
        client = open_client(revision=revision)
        about = client.request("server/discover") if revision == MODERN else client.initialized
        assert about["instructions"] == "Be brief."
        assert revision in about.get("supportedVersions", [about.get("protocolVersion")])
        assert list(client.tools()) == ["echo"]
        result = client.call("echo", {"order": 1234567890123456789})
        assert {key: result[key] for key in extras} == extras
        listing = client.request("tools/list")
        hints = [result.get("resultType"), listing.get("resultType"), listing.get("ttlMs"), listing.get("cacheScope")]
        assert hints == (["complete", "complete", 0, "private"] if revision == MODERN else [None] * 4)

        errors = []
        for name in ["purge", "never"]:
            with pytest.raises(RpcError) as refusal:
                client.call(name)
            errors.append(json.dumps(refusal.value.error).replace(name, "NAME"))
        assert errors[0] == errors[1]
        with pytest.raises(RpcError, match="-32601"):
            client.request("skills/list")
    assert server.calls() == [{"order": 1234567890123456789}] * 5
    assert not server.received("skills/list")


def test_an_unknown_revision_is_offered_the_newest_handshake(home):
    home.apply(home.mock("s", tool("echo")).stdio(echo="read"))
    client = home.run("s", revision="2019-01-01")
    assert client.initialized["protocolVersion"] == "2025-11-25"
    assert client.request("ping") == {}


def test_results_are_downgraded_only_as_far_as_needed(home):
    rows = tool("rows", 'return {"content": [], "structuredContent": [1, 2]}') | {"outputSchema": {"type": "array"}}
    either = tool("either", 'return {"content": [], "structuredContent": {"a": 1}}') | {"outputSchema": {}}
    server = home.mock("s", tool("media", f"return {{'content': {[AUDIO, LINK]!r}}}"), rows, either, revision=MODERN)
    home.apply(server.stdio('resources = ["note://**"]', media="read", rows="read", either="read"))
    for revision, kinds in [
        ("2024-11-05", ["resource", "text"]),
        ("2025-03-26", ["audio", "text"]),
        ("2025-06-18", ["audio", "resource_link"]),
    ]:
        client = home.run("s", revision=revision)
        content = client.call("media")["content"]
        assert [block["type"] for block in content] == kinds
        assert "AAAA" in json.dumps(content) and "note://a" in json.dumps(content)
        assert client.tools()["rows"]["outputSchema"]["properties"] == {"result": {"type": "array"}}
        result = client.call("rows")
        assert result["structuredContent"] == {"result": [1, 2]}
        assert text(result) == ("" if revision == "2025-06-18" else "[1, 2]")
        assert client.call("either")["structuredContent"] == {"result": {"a": 1}}
    modern = home.run("s", revision=MODERN)
    assert modern.tools()["rows"]["outputSchema"] == {"type": "array"}
    assert modern.call("rows")["structuredContent"] == [1, 2]


def test_null_structured_content_does_not_stand_in_for_the_content(home):
    content = [{"type": "text", "text": "hi"}]
    server = home.mock("s", tool("get", f"return {{'content': {content}, 'structuredContent': None}}"))
    home.apply(server.stdio(get="read"))
    assert home.run("s").call("get") == {"content": content}


def test_a_task_is_not_made_where_none_was_offered(home):
    home.apply(home.mock("s", tool("echo")).stdio(echo="read"))
    client = home.run("s")
    assert "execution" not in client.tools()["echo"] and text(client.call("echo", task={})) == "{}"


def test_a_stateless_server_s_question_becomes_a_request(home, connect):
    visit = {"mode": "url", "message": "Sign in", "url": "https://example.com/"}
    server = home.mock("s", tool("form", asking(FORM)), tool("visit", asking(visit)), revision=MODERN)
    open_client, asked = connect(server.stdio(form="read", visit="read")), []

    def answer(_method, params):
        asked.append(params)
        return {"action": "accept"}

    older = open_client(revision="2025-06-18", capabilities={"elicitation": {}}, answer=answer)
    assert json.loads(text(older.call("form", _meta={"progressToken": "p"}))) == [{"q": {"action": "accept"}}, "kept"]
    assert "mode" not in asked[0]
    first, second = taken(older, "notifications/progress")
    assert first["progress"] == 1 < second["progress"] == second["total"]

    newer = open_client(capabilities={"elicitation": {"url": {}}}, answer=answer)
    newer.call("visit")
    assert taken(newer, "notifications/elicitation/complete") == [{"elicitationId": asked[1]["elicitationId"]}]

    assert json.loads(text(older.call("visit")))[0] == {"q": {"action": "cancel"}} and len(asked) == 2

    unable = open_client(capabilities={"elicitation": {}})
    assert json.loads(text(unable.call("form")))[0] == {"q": {"action": "cancel"}}


def test_a_client_s_refusal_to_sample_reaches_the_server(home):
    question = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 1}}
    older = home.mock("older", tool("think", f"return json.dumps(ask(*{list(question.values())})['error'])"))
    does = f"return {{'resultType': 'input_required', 'inputRequests': {{'q': {question}}}}}"
    newer = home.mock("newer", tool("think", does), revision=MODERN)
    home.apply(*[server.stdio('may_request = ["sampling"]', think="read") for server in [older, newer]])
    client = home.run(capabilities={"sampling": {}})
    assert json.loads(text(client.call("older__think")))["code"] == -32601
    with pytest.raises(RpcError, match="-32601"):
        client.call("newer__think")
    assert len(newer.calls()) == 1


def test_the_approval_link_is_shown_and_the_call_then_runs(home, connect):
    server = home.mock("s", tool("save"))
    open_client = connect(server.stdio(save="write"))

    def visit(_method, params):
        home.approve(params["url"].rsplit("/", 1)[1])
        return {"action": "accept"}

    result = open_client(capabilities={"elicitation": {"url": {}}}, answer=visit).call("save")
    assert status(result) is None and server.calls() == [{}]


def test_log_messages_follow_the_client_s_level(home, connect):
    levels = ["debug", "info", "error"]
    chatty = f"for level in {levels}: notify('notifications/message', {{'level': level, 'data': 1}})\nreturn 'ok'"
    open_client = connect(
        home.mock("s", tool("work", chatty), capabilities={"tools": {}, "logging": {}}).stdio(work="read")
    )

    def heard(client, **params):
        client.call("work", **params)
        return [message["level"] for message in taken(client, "notifications/message")]

    older, modern = open_client(), open_client(revision=MODERN)
    assert heard(older) == ["info", "error"]
    older.request("logging/setLevel", {"level": "warning"})
    assert heard(older) == ["error"]
    assert heard(modern) == []
    assert heard(modern, _meta={"io.modelcontextprotocol/logLevel": "debug"}) == levels
    with pytest.raises(RpcError, match="-32602"):
        older.request("logging/setLevel", {"level": "loud"})


def test_subscriptions_and_list_changes_reach_an_older_client(home, connect):
    touch = tool("touch", "notify('notifications/resources/updated', {'uri': 'note://a'})\nreturn 'ok'")
    methods = {"resources/subscribe": "return {}", "resources/unsubscribe": "return {}"}
    capabilities = {"tools": {}, "resources": {"subscribe": True}}
    server = home.mock("s", touch, tool("late"), methods=methods, capabilities=capabilities)
    client = connect(server.stdio('resources = ["note://a"]', touch="read"))()
    if isinstance(client, HttpClient):
        open_event_stream(client)
    with pytest.raises(RpcError, match="-32002"):
        client.request("resources/subscribe", {"uri": "note://hidden"})
    assert client.request("resources/subscribe", {"uri": "note://a"}) == {}
    assert [message["params"]["uri"] for message in server.received("resources/subscribe")] == ["note://a"]
    client.call("touch")
    assert until(lambda: taken(client, "notifications/resources/updated")) == [{"uri": "note://a"}]
    client.request("resources/unsubscribe", {"uri": "note://a"})
    until(lambda: server.received("resources/unsubscribe"))

    home.apply(server.stdio('resources = ["note://a"]', touch="read", late="read"))
    until(lambda: taken(client, "notifications/tools/list_changed"))
    assert "late" in client.tools()


def test_cancelling_reaches_the_server_and_spares_other_calls(home, connect):
    wait = tool("wait", "while not state.get('go'): time.sleep(0.01)\nreturn 'done'", label="string")
    server = home.mock("s", wait, tool("go", "state['go'] = True\nreturn 'ok'"))
    client = connect(server.stdio(wait="read", go="read"))()
    doomed, spared = client.start_call("wait", {"label": "doomed"}), client.start_call("wait", {"label": "spared"})
    until(lambda: len(server.calls()) == 2)
    client.notify("notifications/cancelled", {"requestId": str(spared.id)})
    client.notify("notifications/cancelled", {"requestId": doomed.id})
    [cancelled] = until(lambda: server.received("notifications/cancelled"))
    [call] = [call for call in server.received("tools/call") if call["id"] == cancelled["params"]["requestId"]]
    assert call["params"]["arguments"] == {"label": "doomed"}
    client.call("go")
    assert text(spared.result(60)) == "done"


def test_tasks_of_2025_11_25_are_bridged(home):
    task = {"taskId": "theirs", "status": "working", "ttlMs": 9000, "pollIntervalMs": 10}
    task |= dict.fromkeys(["createdAt", "lastUpdatedAt"], "2027-01-01T00:00:00Z")
    question = {"status": "input_required", "inputRequests": {"q": {"method": "elicitation/create", "params": FORM}}}
    methods = {
        "tasks/get": f"return {task!r} | state.get('end', {question!r})",
        "tasks/update": "result = {'content': [{'type': 'text', 'text': json.dumps(params['inputResponses'])}]}\n"
        "state['end'] = {'status': 'completed', 'result': result | {'structuredContent': {}}}\nreturn {}",
        "tasks/cancel": "return {}",
    }
    capabilities = {"tools": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
    research = tool("research", f"return {task | {'resultType': 'task'}!r}") | {"outputSchema": {}}
    server = home.mock("s", research, tool("save"), revision=MODERN, methods=methods, capabilities=capabilities)
    home.apply(server.stdio(research="read", save="write"))
    assert home.run("s", revision="2025-06-18").initialized["capabilities"].keys() == {"tools"}

    client = home.run("s", capabilities={"elicitation": {}}, answer=lambda *_: {"action": "decline"})
    assert client.initialized["capabilities"]["tasks"]["requests"] == {"tools": {"call": {}}}
    assert client.tools()["research"]["execution"] == {"taskSupport": "optional"}
    doomed, started = [client.call("research", task={})["task"] for _ in range(2)]
    assert (started["status"], started["ttl"], started["pollInterval"]) == ("working", 9000, 10)
    assert client.request("tasks/cancel", {"taskId": doomed["taskId"]})["status"] == "cancelled"
    assert len(server.received("tasks/cancel")) == 1
    named = {"taskId": started["taskId"]}
    assert client.request("tasks/get", named)["status"] == "input_required"
    result = client.request("tasks/result", named)
    assert json.loads(text(result)) == {"q": {"action": "decline"}}
    assert result["structuredContent"] == {"result": {}}
    assert result["_meta"]["io.modelcontextprotocol/related-task"] == named
    with pytest.raises(RpcError, match="-32602"):
        client.request("tasks/cancel", named)
    assert client.request("tasks/get", {"taskId": doomed["taskId"]})["status"] == "cancelled"

    refused = {"taskId": client.call("save", task={})["task"]["taskId"]}
    assert status(client.request("tasks/result", refused)) == "confirmation_required"
    assert server.calls("save") == []
