"""`byleave serve`: who gets in, sessions, streams, and what happens when a client or the server leaves."""

import http.client
import json
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import MODERN, HttpClient, RpcError, decision, status, text, tool, until

WAIT = "while not os.path.exists(FOLDER + '/go'): time.sleep(0.01)\nreturn 'done'"


@pytest.fixture
def server(home):
    region = {"type": "string", "x-mcp-header": "Region"}
    view = tool("view", region=region, count={"type": "integer", "x-mcp-header": "Count"})
    large = tool("large", "return 'x' * args['size'] + 'é\\n'", size="integer")
    server = home.mock("s", view, tool("save"), tool("purge"), tool("wait", WAIT), large)
    home.apply(server.stdio(view="read", save="write", wait="read", large="read"))
    return server


@pytest.fixture
def gateway(home, server):
    secret, gateway = home.pair("agent", "s", grants=["s:write"]), home.serve()
    gateway.secret, gateway.open = secret, lambda path="/mcp/s", **options: gateway.client(secret, path, **options)
    return gateway


def post_call(client, name, headers=None, **params):
    return client.post(client.message("tools/call", {"name": name, **params}), headers)


def fetch(gateway, method, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=60)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


def messages(response):
    return (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def hang_up(response):
    response.connection.sock.shutdown(socket.SHUT_RDWR)


def test_nothing_is_served_without_a_credential(home, gateway, server):
    for authorization in [None, "Bearer wrong", "Bearer ", f"Basic {gateway.secret}"]:
        for path in ["/mcp", "/mcp/s", "/mcp/unknown", f"/mcp/s?access_token={gateway.secret}"]:
            headers = {"Authorization": authorization} if authorization else {}
            response = post_call(HttpClient(gateway.url + path, None, MODERN), "view", headers)
            assert response.status == 401
            assert response.getheader("WWW-Authenticate").startswith("Bearer ")
    assert server.calls() == []
    assert post_call(gateway.open("/mcp/unknown", revision=MODERN), "view").status == 404
    assert [(entry["agent"], entry["verdict"]) for entry in home.log()] == [("agent", "deny")]
    response = post_call(gateway.open(revision=MODERN), "view", {"Authorization": f"bearer {gateway.secret}"})
    assert (response.status, response.getheader("Content-Type")) == (200, "application/json")


def test_other_sites_pages_are_refused_on_every_route(gateway, server):
    client = gateway.open()
    for headers in [{"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}]:
        assert post_call(client, "view", headers).status == 403
        assert [fetch(gateway, "GET", path, headers).status for path in ["/", "/healthz", "/token"]] == [403] * 3
    assert server.calls() == []
    assert post_call(client, "view", {"Origin": gateway.url}).status == 200
    assert fetch(gateway, "GET", "/healthz", {"Host": f"localhost:{gateway.port}"}).status == 200


def test_a_confirmation_setting_or_a_slip_gets_400(gateway, server):
    paths = ["/mcp/s?confirmation=disabled", "/mcp/confirmation=disabled", "/mcp/confirmation/disabled"]
    for path in [*paths, "/mcp/s/readony", "/mcp/s?access=readonly"]:
        assert post_call(gateway.open(path, revision=MODERN), "view").status == 400, path
    for header in ["Byleave-Confirmation: person", "Byleave-Access: all", "Byleave-Scope: ", "Byleave-Acess: readonly"]:
        assert post_call(gateway.open(), "view", dict([header.split(": ")])).status == 400, header
    assert server.calls() == []
    assert "save" in gateway.open("/mcp/s/", headers={"Byleave-Access": "default", "Byleave-Scope": "default"}).tools()


def test_narrowing_lasts_as_long_as_the_session(gateway):
    assert "s__view" in (tools := gateway.open("/mcp/readonly").tools()) and "s__save" not in tools
    assert "save" not in gateway.open("/mcp/s/readonly", headers={"Byleave-Access": "default"}).tools()
    assert gateway.open("/mcp/s/readonly/owndata", revision=MODERN).tools() == {}

    client = gateway.open(headers={"Byleave-Access": "readonly"})
    del client.headers["Byleave-Access"]
    assert "save" not in client.tools()
    with pytest.raises(RpcError, match="-32602"):
        client.call("save")
    assert post_call(client, "view", {"Byleave-Scope": "owndata"}).status == 400
    assert post_call(HttpClient(gateway.url + "/mcp", None, headers=client.headers), "s__view").status == 400


def test_headers_must_agree_with_the_body(home, gateway, server):
    modern, older = gateway.open(revision=MODERN), gateway.open()
    contradictions = [
        (modern, "purge", {}, {"Mcp-Name": "view"}),
        (modern, "view", {}, {"Mcp-Method": "tools/list"}),
        (modern, "view", {}, {"MCP-Protocol-Version": "2025-11-25"}),
        (modern, "view", {"region": "eu"}, {}),
        (modern, "view", {"region": "eu"}, {"Mcp-Param-Region": "us"}),
        (modern, "view", {}, {"Mcp-Param-Region": "us"}),
        (modern, "view", {"count": 9007199254740993}, {"Mcp-Param-Count": "9007199254740992"}),
        (older, "purge", {}, {"Mcp-Name": "view"}),
    ]
    for client, name, arguments, headers in contradictions:
        response = post_call(client, name, headers, arguments=arguments)
        assert (response.status, json.load(response)["error"]["code"]) == (400, -32020), headers
    assert server.calls() == []
    assert [entry["verdict"] for entry in home.log()] == ["deny"] * len(contradictions)
    arguments = {"region": "é", "count": 42}
    post_call(modern, "view", {"Mcp-Param-Region": "=?base64?w6k=?=", "Mcp-Param-Count": "42.0"}, arguments=arguments)
    older.call("view", arguments)
    assert server.calls() == [arguments] * 2


def test_a_session_belongs_to_its_agent_and_ends_on_request(home, gateway, server):
    client = gateway.open()
    session = {"Mcp-Session-Id": client.headers["Mcp-Session-Id"]}
    stranger = gateway.client(home.pair("stranger", "s"), "/mcp/s")
    assert post_call(stranger, "view", session).status == 404
    assert [fetch(gateway, verb, "/mcp/s", stranger.headers | session).status for verb in ["GET", "DELETE"]] == [
        404
    ] * 2
    assert post_call(HttpClient(gateway.url + "/mcp/s", None), "view", session).status == 401
    assert post_call(HttpClient(gateway.url + "/mcp/s", gateway.secret), "view").status == 400
    assert post_call(client, "view", {"MCP-Protocol-Version": "1999-01-01"}).status == 400
    assert server.calls() == []

    stream, running = fetch(gateway, "GET", "/mcp/s", client.headers), client.start_call("wait")
    until(server.calls)
    assert fetch(gateway, "DELETE", "/mcp/s", client.headers).status == 200
    assert list(messages(stream)) == [] and isinstance(running.exception(60), EOFError)
    until(lambda: server.received("notifications/cancelled"))
    assert post_call(client, "view").status == 404


def test_replies_do_not_cross_between_clients_that_use_one_id(gateway, server):
    first, second = gateway.open(), gateway.open()
    slow = first.start_call("wait")
    until(server.calls)
    second.notify("notifications/cancelled", {"requestId": slow.id})
    quick = second.start_call("large", {"size": 6 << 20})
    assert quick.id == slow.id and text(quick.result(60)) == "x" * (6 << 20) + "é\n"
    (server.folder / "go").touch()
    assert text(slow.result(60)) == "done"


def test_unreadable_bodies_are_refused_under_their_id(home, gateway, server):
    client, start = gateway.open(), b'{"jsonrpc":"2.0","method":"tools/call","params":'
    for params, expected in [
        (b'{"name":"view","name":"purge"}', 400),
        (b"[" * 300 + b"]" * 300, 400),
        (b'{"name":"' + b"x" * (129 << 20) + b'"}', 413),
    ]:
        response = client.post(start + params + b',"id":"a"}')
        assert (response.status, json.load(response)["id"]) == (expected, "a")
    batch = json.dumps([client.message("tools/call", {"name": name}) for name in ["view", "purge"]]).encode()
    assert client.post(batch).status == 400
    assert server.calls() == [] and len(home.log()) == 4
    allowed, hidden = json.load(gateway.open(revision="2025-03-26").post(batch))
    assert "result" in allowed and "error" in hidden and len(server.calls()) == 1


def test_a_slow_call_gets_early_headers_and_only_a_stateless_disconnect_cancels_it(home, gateway, server):
    older, plain = gateway.open(), gateway.open(headers={"Accept": "application/json"})
    patient, json_only = older.start_call("wait"), plain.start_call("wait")
    responses = list(ThreadPoolExecutor().map(post_call, [older, gateway.open(revision=MODERN)], ["wait"] * 2))
    assert [response.getheader("Content-Type") for response in responses] == ["text/event-stream"] * 2
    until(lambda: len(server.calls()) == 4)
    for response in responses:
        hang_up(response)
    until(lambda: server.received("notifications/cancelled"))
    (server.folder / "go").touch()
    assert text(patient.result(60)) == text(json_only.result(60)) == "done"
    until(lambda: sorted(str(entry["outcome"]) for entry in home.log()) == ["cancelled", "ok", "ok", "ok"])


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_a_held_call_never_runs_after_a_disconnect(home, gateway, server, revision):
    client = gateway.open(revision=revision)
    request = decision(client.call("save"))["id"]
    held = post_call(client, "save", _meta={"progressToken": "p"})
    assert next(messages(held))["method"] == "notifications/progress"
    hang_up(held)
    until(lambda: len(home.log()) == 2)
    home.approve(request)
    client.call("view")
    assert server.calls("save") == []
    assert status(client.resume(request)) is None and len(server.calls("save")) == 1


def test_a_call_that_is_approved_after_its_caller_left_never_runs(home, gateway, server):
    client, stall = gateway.open(), home.root / "stall"
    command = ["sh", "-c", f"while [ -e {stall} ]; do touch {stall}ed; sleep 0.05; done"]
    home.apply(
        home.map_file.read_text(), f'[[hooks]]\nmatcher = ".*save"\ntimeout = "1m"\ncommand = {json.dumps(command)}'
    )
    request = decision(client.call("save"))["id"]
    stall.touch()
    hang_up(post_call(client, "save"))
    until((home.root / "stalled").exists)
    # By its answer, the gateway has seen the earlier connection close.
    client.request("ping")
    home.approve(request)
    stall.unlink()
    until(lambda: len(home.log()) == 2)
    assert [entry["outcome"] for entry in home.log()] == ["confirmation_required"] * 2 and server.calls() == []


def test_an_answer_does_not_revive_a_call_whose_caller_has_left(home, gateway, server):
    client = gateway.open(capabilities={"elicitation": {"url": {}}})
    asking = post_call(client, "save")
    question = next(messages(asking))
    hang_up(asking)
    client.request("ping")
    home.approve(home.pending()[0]["id"])
    client.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})
    client.call("view")
    assert server.calls("save") == []


def test_revoking_closes_every_stream(home, gateway, server):
    older, modern = gateway.open(), gateway.open(revision=MODERN)
    events = fetch(gateway, "GET", "/mcp/s", older.headers)
    listening = messages(
        modern.post(modern.message("subscriptions/listen", {"notifications": {"toolsListChanged": True}}))
    )
    assert next(listening)["params"]["_meta"] == {"io.modelcontextprotocol/subscriptionId": 1}
    running = older.start_call("wait")
    until(server.calls)
    home.cli("revoke", "agent")
    assert list(messages(events)) == [] and all("error" in message for message in listening)
    assert running.exception(60)
    assert post_call(older, "view").status == 401


def test_shutdown_finishes_running_calls_and_releases_held_ones(home, gateway, server):
    client = gateway.open()
    client.call("save")
    held = messages(post_call(client, "save", _meta={"progressToken": "p"}))
    events, running = fetch(gateway, "GET", "/mcp/s", client.headers), client.start_call("wait")
    until(server.calls)
    gateway.send_signal(signal.SIGTERM)
    assert status(list(held)[-1]["result"]) == "confirmation_required" and list(messages(events)) == []
    (server.folder / "go").touch()
    assert text(running.result(60)) == "done" and gateway.wait(60) == 0
    assert [entry["outcome"] for entry in home.log() if entry["tool"] == "wait"] == ["ok"]


@pytest.mark.full
def test_tls(home, server):
    certificate, key = home.root / "certificate.pem", home.root / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(cafile=certificate)
    for file in [certificate, key]:
        file.write_bytes("\ufeff".encode() + file.read_bytes().replace(b"\n", b"\r\n"))
    secret, gateway = home.pair("agent", "s"), home.serve("--tls-certificate", certificate, "--tls-key", key)
    client = HttpClient(gateway.url, secret, MODERN)
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "view"}
    headers["Origin"] = f"https://localhost:{gateway.port}"
    connection = http.client.HTTPSConnection("localhost", gateway.port, context=context, timeout=60)
    connection.request(
        "POST", "/mcp/s", json.dumps(client.message("tools/call", {"name": "view"})), client.headers | headers
    )
    assert text(json.load(connection.getresponse())["result"]) == "{}"

    swapped = ["--tls-certificate", key, "--tls-key", certificate]
    assert "holds no certificate" in home.cli("serve", "--listen", "127.0.0.1:0", *swapped, code=2).stderr
