"""Servers over HTTP: sessions, streams, connections, headers, TLS and proxies."""

import base64
import json

import pytest

from harness import MODERN, RpcError, status, text, tool, until
from harness.remote import Proxy, Remote, certify

CHANGE = '{ effect = "write", mode = "allow" }'


def connected(home, style="json", keys="", **script):
    """A server with the tools `read` and `change`, and a client whose first call is behind it."""
    remote = Remote(home, home.mock("m", tool("read"), tool("change", n="integer"), **script), style)
    home.apply(remote.table(keys, read="read", change=CHANGE))
    remote.requests.clear()
    client = home.run("m")
    assert text(client.call("read")) == "{}"
    return remote, client


def on_calls(action):
    return lambda handler, request: request.message.get("method") == "tools/call" and action(handler)


def hang_up(handler):
    handler.close_connection = True
    return True


@pytest.mark.parametrize("style", ["json", "stream"])
def test_a_session_is_kept_on_few_connections_and_ended(home, style):
    remote, client = connected(home, style, revision="2025-06-18")
    for _ in range(30):
        client.call("read")
    calls = remote.posts("tools/call")
    assert len({call.port for call in calls}) < len(calls) / 2
    assert {call.headers["MCP-Protocol-Version"] for call in calls} == {"2025-06-18"}
    client.close()
    until(lambda: calls[0].headers["Mcp-Session-Id"] not in remote.sessions)


def test_an_expired_session_is_renewed_and_even_a_change_runs_once(home):
    remote, client = connected(home)
    remote.sessions.clear()
    assert text(client.call("change", {"n": 1})) == '{"n": 1}'
    assert remote.mock.calls("change") == [{"n": 1}]
    assert len(remote.posts("initialize")) == 2


@pytest.mark.parametrize("code", [404, 405])
def test_a_server_without_a_general_stream_is_ordinary(home, code):
    remote = Remote(home, home.mock("m", tool("read")), "json")
    remote.intercept = lambda handler, request: request.verb == "GET" and handler.respond(code)
    home.apply(remote.table(read="read"))
    client = home.run("m")
    client.call("read")

    def sessions(requests):
        return [request.headers["Mcp-Session-Id"] for request in requests]

    def streams():
        return sessions(request for request in remote.requests if request.verb == "GET").count(session)

    [session] = sessions(remote.posts("tools/call"))
    until(streams)
    assert [text(client.call("read")) for _ in range(5)] == ["{}"] * 5
    assert (sessions(remote.posts("tools/call")), streams()) == ([session] * 6, 1)


def test_the_general_stream_keeps_its_place_until_the_server_refuses_that(home):
    remote, _ = connected(home)
    replies = iter([[b"id: e1\n\n"], 429, [b": no id\n\n"], 400])
    places, earlier = [], set(remote.general)

    def falter(handler, request):
        if request.verb != "GET" or request.headers["Mcp-Session-Id"] in earlier:
            return False
        places.append(request.headers["Last-Event-ID"])
        reply = next(replies, None)
        return reply and (handler.respond(reply) if isinstance(reply, int) else handler.stream(reply))

    remote.intercept = falter
    home.run("m").call("read")
    until(lambda: len(places) == 5)
    assert places == [None, "e1", "e1", "e1", None]


def test_the_old_transport_reconnects(home):
    remote, client = connected(home, "sse", revision="2024-11-05")
    remote.end_streams()
    until(lambda: not remote.streams)
    assert text(client.call("read")) == "{}"
    assert len(remote.posts("notifications/initialized")) == 2


def test_a_revision_that_is_refused_yet_listed_is_tried_again(home):
    remote, _ = connected(home, revision=MODERN)
    remote.requests.clear()
    error = {"code": -32022, "message": "Unsupported", "data": {"supported": [MODERN]}}
    refusal = json.dumps({"jsonrpc": "2.0", "id": 1, "error": error}).encode()
    remote.intercept = lambda handler, _: len(remote.requests) == 1 and handler.respond(400, refusal)
    assert text(home.run("m").call("read")) == "{}"
    assert (len(remote.posts("server/discover")), remote.posts("initialize")) == (2, [])


@pytest.mark.parametrize(
    ("action", "outcome"),
    [
        (hang_up, "outcome_unknown"),
        (lambda handler: handler.respond(502), "outcome_unknown"),
        (lambda handler: handler.stream([b": nothing\n\n"]), "outcome_unknown"),
        (lambda handler: handler.respond(200, b"<html>"), "outcome_unknown"),
        (lambda handler: handler.respond(200, b'{"jsonrpc": "2.0", "id": 999, "result": {}}'), "outcome_unknown"),
        (lambda handler: handler.respond(429), "failed"),
        (lambda handler: handler.respond(401), "failed"),
    ],
    ids=["hangs_up", "502", "empty_stream", "html", "other_id", "429", "401"],
)
def test_a_change_is_posted_once_whatever_happens(home, action, outcome):
    remote, client = connected(home)
    remote.intercept = on_calls(action)
    assert status(client.call("change")) == outcome
    assert len(remote.posts("tools/call")) == 2
    assert status(client.call("read")) == "failed"
    remote.intercept = lambda *_: False
    assert text(client.call("read")) == "{}"


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_the_first_call_after_an_outage_works(home, revision):
    remote, _ = connected(home, revision=revision)
    remote.intercept = lambda handler, _: handler.respond(503)
    client = home.run("m")
    assert {status(client.call("change")) for _ in range(7)} == {"failed"}
    remote.intercept = lambda *_: False
    assert text(client.call("change")) == "{}"


def test_a_reply_that_breaks_off_is_resumed_and_not_sent_again(home):
    remote, client = connected(home)

    def poll(handler, request):
        if request.headers["Last-Event-ID"] == "e1":
            reply = {"jsonrpc": "2.0", "id": remote.posts("tools/call")[-1].message["id"], "result": {"content": []}}
            return handler.stream([b"id: e2\ndata: %b\n\n" % json.dumps(reply).encode()])
        return on_calls(lambda _: handler.stream([b"id: e1\nretry: 10\ndata:\n\n"]))(handler, request)

    remote.intercept = poll
    assert client.call("change") == {"content": []}
    assert len(remote.posts("tools/call")) == 2


def test_credentials_follow_a_redirect_only_within_their_origin(home):
    remote, client = connected(home, keys='headers = { X-Key = "CANARY-OUT-0123" }')
    remote.intercept = lambda handler, request: request.path == "/mcp" and handler.respond(307, Location="/mcp/")
    assert text(client.call("read")) == "{}"
    assert remote.posts("tools/call")[-1].headers["X-Key"] == "CANARY-OUT-0123"
    elsewhere = Remote(home, remote.mock, "json")
    remote.intercept = on_calls(lambda handler: handler.respond(307, Location=elsewhere.url))
    refused = client.call("change")
    assert (status(refused), elsewhere.requests) == ("failed", [])
    assert "CANARY" not in text(refused) + home.stderr_file.read_text()


def test_the_old_transport_posts_only_within_its_origin(home):
    remote, _ = connected(home, "sse")
    elsewhere = Remote(home, remote.mock, "sse")
    endpoint = f"event: endpoint\ndata: {elsewhere.url}\n\n".encode()
    remote.intercept = lambda handler, request: request.verb == "GET" and handler.stream([endpoint])
    assert "another origin" in text(home.run("m").call("read"))
    assert elsewhere.requests == []


def test_stateless_headers_repeat_the_body(home):
    query = tool("query", region={"type": "string", "x-mcp-header": "Region"})
    invalid = tool("invalid", ratio={"type": "number", "x-mcp-header": "Ratio"})
    remote = Remote(home, home.mock("m", query, invalid, revision=MODERN), "json")
    home.apply(remote.table(query="read"))
    home.run().call("m__query", {"region": "Zürich"})
    until(lambda: 'left out the tool "invalid"' in home.stderr_file.read_text())
    headers = remote.posts("tools/call")[0].headers
    sent = [headers[name] for name in ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name", "Mcp-Param-Region")]
    assert sent == [MODERN, "tools/call", "query", "=?base64?WsO8cmljaA==?="]


@pytest.mark.parametrize(("revision", "style"), [("2025-11-25", "json"), (MODERN, "stream")])
def test_a_change_of_definition_is_heard_between_calls(home, revision, style):
    listen = """meta = {'_meta': {'io.modelcontextprotocol/subscriptionId': 2}} if 'notifications' in params else {}
while not os.path.exists(FOLDER + '/changed'): time.sleep(0.01)
notify('notifications/tools/list_changed', meta)
time.sleep(600)"""
    script = {"capabilities": {"tools": {"listChanged": True}}, "methods": {"subscriptions/listen": listen}}
    remote, client = connected(home, style, revision=revision, **script)
    remote.mock.update(tools=[tool("read", other="string"), tool("change", n="integer")])
    (remote.mock.folder / "changed").touch()
    for stream in remote.general.values():
        stream.put(b'{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}')
    # Sooner than the definitions would be fetched anyway.
    until(lambda: status(client.call("read")) == "suspended", seconds=25)
    assert status(client.call("change")) is None


def test_a_header_mismatch_has_the_definitions_fetched_again(home):
    remote, client = connected(home, revision=MODERN)
    remote.mock.update(methods={"tools/call": "raise Error(-32020, 'Header mismatch')"})
    with pytest.raises(RpcError, match="-32020"):
        client.call("read")
    remote.mock.update(tools=[tool("read", region={"type": "string", "x-mcp-header": "Region"})])
    assert status(client.call("read")) == "suspended"


def test_tls_trusts_the_systems_roots_and_no_others(home):
    context, authority = certify(home.root / "trusted")
    remote = Remote(home, home.mock("m", tool("read")), "json", tls=context)
    home.env["SSL_CERT_FILE"] = authority
    home.apply(remote.table(read="read"))
    assert text(home.run("m").call("read")) == "{}"
    refused = home.run("m", env={"SSL_CERT_FILE": certify(home.root / "other")[1]}).call("read")
    assert (status(refused), "certificate" in text(refused)) == ("failed", True)
    assert len(remote.mock.calls()) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_proxy_variables_are_followed(home, scheme):
    context, home.env["SSL_CERT_FILE"] = certify(home.root / "tls")
    remote = Remote(home, home.mock("m", tool("read")), "json", tls=context if scheme == "https" else None)
    proxy = Proxy(home, remote.server_port)
    home.apply(remote.table(read="read"))
    env = {f"{scheme.upper()}_PROXY": f"http://user:word@127.0.0.1:{proxy.server_port}"}
    assert text(home.run("m", env=env | {"NO_PROXY": "localhost,127.0.0.1"}).call("read")) == "{}"
    assert proxy.seen == []
    assert text(home.run("m", env=env).call("read")) == "{}"
    verb, authority, headers = proxy.seen[0]
    assert (verb, authority) == ("CONNECT" if scheme == "https" else "POST", remote.url.split("/")[2])
    assert headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"user:word").decode()
    assert scheme == "http" or not any("Proxy-Authorization" in request.headers for request in remote.requests)
