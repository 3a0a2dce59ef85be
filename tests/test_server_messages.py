"""Whatever the map allows behaves as it does without the gateway, on every revision and transport."""

import json

import pytest

from harness import MODERN, RpcError, status, text, tool, until
from harness.remote import TRANSPORTS, launch

OLDER = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
EVERY_PAIR = [(revision, "stdio") for revision in [*OLDER, MODERN]] + [
    ("2024-11-05", "sse"),
    ("2025-03-26", "json"),
    ("2025-06-18", "stream"),
    ("2025-11-25", "json"),
    (MODERN, "json"),
    (MODERN, "stream"),
]
BOTH_ERAS = [("2025-11-25", transport) for transport in TRANSPORTS] + [(MODERN, "stdio"), (MODERN, "stream")]
PROGRESS = """
for step in 1, 2, 3:
    notify("notifications/progress", {"progressToken": params["_meta"]["progressToken"], "progress": step})
while not os.path.exists(FOLDER + "/heard"):
    time.sleep(0.01)
return "done"
"""
PAGES = """
start = int(params.get("cursor", "0") or 2)
page = {"tools": [{"name": f"t{n}", "inputSchema": {"type": "object"}} for n in range(5)[start : start + 2]]}
return page | ({"nextCursor": ["", "4"][start // 2]} if start < 4 else {})
"""


def drain(notifications, method):
    return [message["params"] for message in list(notifications.queue) if message["method"] == method]


@pytest.mark.parametrize(("revision", "transport"), EVERY_PAIR)
def test_digits_and_unknown_fields_arrive_unchanged(home, revision, transport):
    extras = {"structuredContent": {"order": 1234567890123456789}, "_meta": {"x/y": 1}, "x_note": "héllo\u2028"}
    mock = home.mock("shop", tool("order", f"return {{'content': []}} | {extras}", order="integer"), revision=revision)
    home.apply(launch(home, mock, transport, order="read"))
    result = home.run("shop").call("order", {"order": 1234567890123456789})
    assert {key: result[key] for key in extras} == extras
    (call,) = mock.received("tools/call")
    assert "1234567890123456789" in call["raw"]
    assert ("io.modelcontextprotocol/protocolVersion" in call["raw"]) == (revision == MODERN)
    assert home.log()[-1]["arguments"] == {"order": 1234567890123456789}


def test_ids_keep_their_type(home):
    home.apply(home.mock("m", tool("echo", word="string")).stdio(echo="read"))
    client = home.run("m")
    for request_id in "7", 7:
        params = {"name": "echo", "arguments": {"word": repr(request_id)}}
        client.send({"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params})
    replies = [client.replies.get(timeout=60) for _ in range(2)]
    assert {reply["id"]: json.loads(text(reply["result"]))["word"] for reply in replies} == {"7": "'7'", 7: "7"}


def test_every_page_is_listed_and_ruled(home):
    mock = home.mock("m", methods={"tools/list": PAGES, "tools/call": "return params['name']"})
    rows = {f"t{n}": "read" for n in range(5)}
    home.apply('permissions = { deny = ["mcp__m__t3"] }', mock.stdio(**rows))
    client = home.run("m")
    assert list(client.tools()) == ["t0", "t1", "t2", "t4"]
    assert text(client.call("t4")) == "t4"


@pytest.mark.parametrize("second_page", ["raise Error(-32603, 'no')", "return {'tools': [], 'nextCursor': 'more'}"])
def test_a_partial_list_never_passes_as_complete(home, second_page):
    first_page = "{'tools': [{'name': 'a', 'inputSchema': {}}], 'nextCursor': 'more'}"
    mock = home.mock("m", methods={"tools/list": f"if 'cursor' not in params: return {first_page}\n{second_page}"})
    applied = home.apply(mock.stdio(a="read"), code=None)
    assert "tools/list" in applied.stdout + applied.stderr
    assert applied.returncode != 0 or home.run().tools() == {}


@pytest.mark.parametrize(("revision", "transport"), BOTH_ERAS)
def test_progress_comes_back_under_the_callers_token(home, revision, transport):
    mock = home.mock("m", tool("work", PROGRESS), revision=revision)
    home.apply(launch(home, mock, transport, work="read"))
    client = home.run("m")
    call = client.start_call("work", _meta={"progressToken": "p1"})
    # A general stream and a reply are two connections, so only waiting puts them in order.
    if transport == "json":
        until(lambda: client.notifications.qsize() == 3)
    (mock.folder / "heard").touch()
    assert text(call.result(60)) == "done"
    steps = drain(client.notifications, "notifications/progress")
    assert steps == [{"progressToken": "p1", "progress": step} for step in (1, 2, 3)]


@pytest.mark.parametrize(("revision", "transport"), BOTH_ERAS)
def test_cancelling_tells_the_server_and_spares_other_calls(home, revision, transport):
    mock = home.mock("m", tool("wait", "time.sleep(600)"), tool("echo"), revision=revision)
    home.apply(launch(home, mock, transport, wait="read", echo="read"))
    client = home.run("m")
    spared = client.start_call("wait")
    until(lambda: len(mock.calls()) == 1)
    cancelled = client.start_call("wait")
    until(lambda: len(mock.calls()) == 2)
    spared_id, cancelled_id = (call["id"] for call in mock.received("tools/call"))
    client.notify("notifications/cancelled", {"requestId": cancelled.id})
    if (revision, transport) == (MODERN, "stream"):
        until(lambda: list(mock.remote.waiting) == [spared_id])
    else:
        (told,) = until(lambda: mock.received("notifications/cancelled"))
        assert told["params"]["requestId"] == cancelled_id
    assert text(client.call("echo")) == "{}"
    assert not spared.done()
    client.notify("notifications/cancelled", {"requestId": spared.id})


def test_replies_to_equal_ids_do_not_cross(home):
    first_waits = "if args['who'] == 'a':\n while 'b' not in state: time.sleep(0.01)\n time.sleep(0.1)\n"
    mock = home.mock("m", tool("echo", first_waits + "state[args['who']] = 1\nreturn args['who']", who="string"))
    home.apply(mock.stdio(echo="read"))
    secrets = {who: home.pair(who, "m") for who in "ab"}
    server = home.serve()
    calls = {who: server.client(secrets[who], "/mcp/m").start_call("echo", {"who": who}) for who in "ab"}
    assert calls["a"].id == calls["b"].id
    assert {who: text(call.result(60)) for who, call in calls.items()} == {"a": "a", "b": "b"}


def test_long_and_colliding_names_get_distinct_stable_aliases(home):
    server, names = "s" * 30, ["t" * 49 + "1", "t" * 49 + "2", "lookup"]
    tools = [tool(name, "return os.path.basename(FOLDER) + ' ' + params['name']") for name in names]
    tables = [home.mock(name, *tools).stdio(**dict.fromkeys(names, "read")) for name in (server, "mail", "wiki")]
    home.apply('permissions = { deny = ["mcp__mail__lookup"] }', *tables)
    client = home.run()
    aliases = list(client.tools())
    assert max(map(len, aliases)) <= 64
    expected = {f"{owner} {name}" for owner in (server, "mail", "wiki") for name in names} - {"mail lookup"}
    assert sorted(text(client.call(alias)) for alias in aliases) == sorted(expected)
    assert {f"{line['server']} {line['tool']}" for line in home.log() if line.get("tool")} == expected
    assert list(home.run().tools()) == aliases


def test_odd_schemas_affect_their_own_tool_at_most(home):
    drafts = ["http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"]
    tools = [tool(f"draft{n}", word="string") for n in range(3)]
    for drafted, draft in zip(tools, [*drafts, "https://json-schema.org/draft/2020-12/schema"], strict=True):
        drafted["inputSchema"]["$schema"] = draft
    tree, unusable = tool("tree", child={"$ref": "#"}), tool("unusable", word={"$ref": "#/nowhere"})
    mock = home.mock("m", tree, unusable, *tools)
    home.apply(mock.stdio(**{each["name"]: "read" for each in mock.script["tools"]}))
    client = home.run("m")
    assert client.tools()["tree"]["inputSchema"] == tree["inputSchema"]
    assert not client.call("tree", {"child": {"child": {}}}).get("isError")
    assert [status(client.call(each["name"], {"word": "hi"})) for each in tools] == [None] * 3


@pytest.mark.parametrize(("revision", "code"), [(MODERN, -32602), ("2025-11-25", -32002)])
def test_errors_keep_their_kind(home, revision, code):
    tools = tool("fails", "return {'content': [], 'isError': True}"), tool("errs", "raise Error(-32050, 'no luck')")
    methods = {"resources/read": "raise Error(-32002, 'Resource not found')"}
    mock = home.mock("m", *tools, methods=methods, capabilities={"tools": {}, "resources": {}})
    home.apply(mock.stdio('resources = ["note://*"]', fails="read", errs="read"))
    client = home.run("m", revision=revision)
    failed = client.call("fails")
    assert (failed["isError"], status(failed)) == (True, None)
    with pytest.raises(RpcError, match="no luck") as error:
        client.call("errs")
    assert error.value.code == -32050
    with pytest.raises(RpcError) as error:
        client.request("resources/read", {"uri": "note://gone"})
    assert error.value.code == code
    assert len(mock.calls()) == 2


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_older_servers_subscriptions_become_one_listen(home, transport):
    touch = "for uri in 'note://b', 'note://ab', 'note://a': notify('notifications/resources/updated', {'uri': uri})"
    methods = {"resources/subscribe": "return {}", "resources/unsubscribe": "return {}"}
    capabilities = {"tools": {}, "resources": {"subscribe": True}}
    mock = home.mock("m", tool("touch", touch + "\nreturn ''"), methods=methods, capabilities=capabilities)
    home.apply(launch(home, mock, transport, 'resources = ["note://*"]', touch="read"))
    client = home.run("m", revision=MODERN)
    listen = client.start("subscriptions/listen", {"notifications": {"resourceSubscriptions": ["note://a"]}})
    assert client.notifications.get(timeout=60)["params"]["notifications"] == {"resourceSubscriptions": ["note://a"]}
    until(lambda: mock.received("resources/subscribe"))
    client.call("touch")
    assert client.notifications.get(timeout=60)["params"]["uri"] == "note://a"
    client.notify("notifications/cancelled", {"requestId": listen.id})
    assert until(lambda: mock.received("resources/unsubscribe"))[0]["params"] == {"uri": "note://a"}
    assert client.notifications.empty()


def test_no_resources_update_is_lost_in_a_burst(home):
    touch = "for name in 'a' + 'b' * 3000 + 'c' + 'b' * 3000:\n"
    touch += " sys.stdout.write(json.dumps(UPDATE).replace('NAME', name) + '\\n')\nreturn ''"
    update = {"jsonrpc": "2.0", "method": "notifications/resources/updated", "params": {"uri": "note://NAME"}}
    script = {"methods": {"resources/subscribe": "return {}"}, "capabilities": {"tools": {}, "resources": {}}}
    mock = home.mock("m", tool("touch", touch.replace("UPDATE", repr(update))), **script)
    home.apply(mock.stdio('resources = ["note://*"]', touch="read"))
    client, unheard = home.run("m", revision=MODERN), {"note://a", "note://b", "note://c"}
    listen = client.start("subscriptions/listen", {"notifications": {"resourceSubscriptions": list(unheard)}})
    client.notifications.get(timeout=60)
    client.call("touch")
    while unheard:
        unheard.discard(client.notifications.get(timeout=60)["params"]["uri"])
    client.notify("notifications/cancelled", {"requestId": listen.id})


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_a_subscription_that_the_server_refuses_is_not_acknowledged(home, revision):
    mock = home.mock("m", tool("echo"), revision=revision, capabilities={"tools": {}, "resources": {}})
    home.apply(mock.stdio('resources = ["note://*"]', echo="read"))
    client = home.run("m", revision=MODERN)
    client.start("subscriptions/listen", {"notifications": {"resourceSubscriptions": ["note://a"]}})
    assert client.notifications.get(timeout=60)["params"]["notifications"] == {}
    with pytest.raises(RpcError, match="no subscription"):
        home.run("m").request("resources/subscribe", {"uri": "note://a"})


def test_a_subscription_outlives_a_restart(home):
    capabilities = {"tools": {}, "resources": {"subscribe": True}}
    methods = {"resources/subscribe": "return {}"}
    mock = home.mock("m", tool("crash", "os._exit(1)"), methods=methods, capabilities=capabilities)
    home.apply(mock.stdio('resources = ["note://*"]', crash='{ effect = "read", idempotent = false }'))
    client = home.run("m")
    client.request("resources/subscribe", {"uri": "note://a"})
    until(lambda: mock.received("resources/subscribe"))
    client.call("crash")
    until(lambda: len({message["pid"] for message in mock.received("resources/subscribe")}) == 2)


def test_each_call_gets_logs_at_its_own_level(home):
    log = "for level in 'debug', 'error': notify('notifications/message', {'level': level, 'data': level})\nreturn ''"
    mock = home.mock(
        "m", tool("log", log), methods={"logging/setLevel": "return {}"}, capabilities={"tools": {}, "logging": {}}
    )
    home.apply(mock.stdio(log="read"))
    client = home.run("m", revision=MODERN)
    for level in None, "error", "debug", "warning":
        client.call("log", _meta={"io.modelcontextprotocol/logLevel": level} if level else {})
    logged = [params["data"] for params in drain(client.notifications, "notifications/message")]
    assert logged == ["error", "debug", "error", "error"]
    assert [message["params"]["level"] for message in mock.received("logging/setLevel")] == ["error", "debug"]
