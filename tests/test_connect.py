"""`byleave connect` is invisible between a stdio client and a gateway elsewhere."""

import json
import re

import pytest

from harness import BINARY, MODERN, RpcError, StdioClient, text, tool, until

ERAS = ["2025-11-25", MODERN]
FORM = {"message": "Your name?", "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}
ASK = f"""notify("notifications/progress", {{"progressToken": params["_meta"]["progressToken"], "progress": 1}})
return ask("elicitation/create", {FORM})["result"]["content"]["name"]"""
TOOLS = [
    tool("echo", word={"type": "string", "x-mcp-header": "Word"}),
    tool("wait", "time.sleep(600)"),
    tool("ask", ASK),
    tool("touch", "notify('notifications/resources/updated', {'uri': 'note://a'})\nreturn ''"),
]


class Elsewhere:
    """A running gateway, and a way to reach it."""

    def __init__(self, home):
        capabilities, methods = {"tools": {}, "resources": {"subscribe": True}}, {"resources/subscribe": "return {}"}
        self.home, self.mock = home, home.mock("m", *TOOLS, capabilities=capabilities, methods=methods)
        home.apply(self.mock.stdio('resources = ["note://*"]', **{each["name"]: "read" for each in TOOLS}))
        self.env = home.env | {"BYLEAVE_AGENT_SECRET": home.pair("laptop", "m")}
        self.server = home.serve()
        self.url = f"{self.server.url}/mcp/m"

    def connect(self, **options):
        client = StdioClient([BINARY, "connect", self.url], env=self.env, **options)
        self.home.cleanups.append(client.close)
        return client.open()

    def stop(self):
        self.server.kill()
        self.server.wait()


@pytest.fixture
def elsewhere(home):
    return Elsewhere(home)


@pytest.mark.parametrize("revision", ERAS)
def test_calls_and_cancellations_pass(elsewhere, revision):
    client = elsewhere.connect(revision=revision)
    assert json.loads(text(client.call("echo", {"word": "héllo"}))) == {"word": "héllo"}
    assert list(client.tools()) == [each["name"] for each in TOOLS]
    call = client.start_call("wait")
    until(lambda: elsewhere.mock.calls("wait"))
    client.notify("notifications/cancelled", {"requestId": call.id})
    until(lambda: elsewhere.mock.received("notifications/cancelled"))
    client.send(b'{"jsonrpc": "2.0", "id": "bad", "method": NaN}')
    refusal = client.replies.get(timeout=60)
    assert (refusal["id"], refusal["error"]["code"]) == ("bad", -32700)
    client.send(b'{"jsonrpc": "2.0", "id": 1, "result": {"x": NaN}}')
    assert client.replies.get(timeout=60)["id"] is None
    assert elsewhere.home.log()[-1]["agent"] == "laptop"


def test_questions_and_progress_pass(elsewhere):
    accept = {"action": "accept", "content": {"name": "Ada"}}
    client = elsewhere.connect(capabilities={"elicitation": {}}, answer=lambda *_: accept)
    assert text(client.call("ask", _meta={"progressToken": "p"})) == "Ada"
    assert client.notifications.get_nowait()["params"]["progressToken"] == "p"


def test_a_restart_of_the_gateway_keeps_the_session_and_its_subscriptions(elsewhere):
    client = elsewhere.connect()
    client.request("resources/subscribe", {"uri": "note://a"})
    elsewhere.stop()
    # The first may meet a kept connection that is not yet known to be closed.
    until(lambda: re.search("cannot connect.*Nothing has run", str(client.start_call("echo").exception(60))))
    elsewhere.home.serve(port=elsewhere.server.port)
    assert text(client.call("echo")) == "{}"
    until(lambda: client.call("touch") and not client.notifications.empty())
    assert client.notifications.get()["params"]["uri"] == "note://a"
    assert len(elsewhere.mock.calls("echo")) == 1


def test_a_wrong_secret_is_named(elsewhere):
    elsewhere.env["BYLEAVE_AGENT_SECRET"] += "0"
    with pytest.raises(RpcError, match="401"):
        elsewhere.connect()


def test_the_secret_is_required_and_kept_off_the_open_network(home):
    assert "BYLEAVE_AGENT_SECRET" in home.cli("connect", "http://127.0.0.1:1/mcp", code=2).stderr
    refused = home.cli("connect", "http://gateway.test/mcp", code=2, env={"BYLEAVE_AGENT_SECRET": "secret"})
    assert "https://" in refused.stderr
