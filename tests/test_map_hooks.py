"""The map's PreToolUse hooks, and rate limits."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import decision, free_port, status, text, tool, until


def says(verdict=None, **more):
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": verdict, **more}})


@pytest.fixture
def mock(home):
    return home.mock("s", *(tool(name, n="integer") for name in ("look", "save", "pay", "unhooked")))


def connect(home, mock, hook):
    rules = 'permissions = { deny = ["mcp__s(n:13)"], ask = ["mcp__s(n:14)"] }\napproval.wait = "0s"'
    server = mock.stdio(look="read", save="write", pay="pay", unhooked="read")
    home.apply(rules, server, f'[[hooks]]\nmatcher = "mcp__s__(look|save|pay)"\n{hook}')
    return home.run("s")


@pytest.fixture
def hooked(home, mock):
    """Calls a tool while the hook runs the given lines of shell."""
    client = connect(home, mock, 'command = ["sh", "./hook.sh"]\ntimeout = "50s"')

    def call(script, name="save", n=1):
        (home.folder / "hook.sh").write_text(script)
        return client.call(name, {"n": n})

    return call


def test_an_allow_is_worth_one_allow_rule(home, mock, hooked):
    allow = f"cat > input.json; echo '{says('allow')}'"
    assert status(hooked(allow, n=13)) == "denied"
    assert status(hooked(allow, n=14)) == "confirmation_required"
    assert status(hooked(allow, "pay")) == "confirmation_required"
    assert status(hooked("")) == "confirmation_required"
    assert not hooked(allow, n=1234567890123456789).get("isError")
    assert mock.calls() == [{"n": 1234567890123456789}]
    given = json.loads((home.folder / "input.json").read_text())
    assert (given["hook_event_name"], given["tool_name"]) == ("PreToolUse", "mcp__s__save")
    assert given["tool_input"] == {"n": 1234567890123456789}


def test_deny_ask_and_defer_bind_a_read(mock, hooked):
    denied = hooked(f"echo '{says('deny', permissionDecisionReason='not on Fridays')}'", "look")
    assert status(denied) == "denied" and "not on Fridays" in text(denied)
    blocked = hooked(f"echo '{says('allow')}'; echo 'stop there' >&2; exit 2", "look")
    assert status(blocked) == "denied" and "stop there" in text(blocked)
    for verdict in ("ask", "defer"):
        assert status(hooked(f"echo '{says(verdict)}'", "look")) == "confirmation_required"
    assert mock.calls() == []
    assert not hooked("exit 2", "unhooked").get("isError")


def test_updated_input_is_validated_and_judged_afresh(mock, hooked):
    def rewritten(to):
        return hooked(f"echo '{says('allow', updatedInput=to)}'")

    assert status(rewritten({"n": 13})) == "denied"
    assert status(rewritten({"n": "one"})) in ("invalid", "denied")
    assert not rewritten({"n": 2}).get("isError")
    assert mock.calls() == [{"n": 2}]


def test_any_failure_denies(home, mock, hooked):
    failures = ["exit 1", f"echo '{says('allow')}'; exit 1", "echo fine", f"echo '{says('maybe')}'", "echo []"]
    for script in failures:
        assert status(hooked(script, "look")) == "denied", script
    hung = connect(home, mock, 'command = ["sleep", "600"]\ntimeout = "1s"').call("look")
    assert status(hung) == "denied" and "timed out" in text(hung)
    assert status(connect(home, mock, 'command = ["./missing"]').call("look")) == "denied"
    assert mock.calls() == []
    assert [call["verdict"] for call in home.log()] == ["deny"] * 7


def test_an_answer_in_other_words_is_never_taken_for_no_opinion(mock, hooked):
    rewrite = {"decision": "allow", "hookSpecificOutput": {"tool_input": {"n": 2}}}
    for answer in [{"permission": "deny"}, {"hookSpecificOutput": {"permission_decision": "deny"}}, rewrite]:
        refused = hooked(f"echo '{json.dumps(answer)}'", "look")
        assert status(refused) == "denied" and "unknown key" in text(refused)
    assert mock.calls() == []
    assert not hooked(f"printf '\ufeff%s\r\n' '{says('allow', additionalContext='fine')}'").get("isError")


def test_a_hook_is_told_the_project_as_claude_code_tells_it(home, hooked):
    assert text(hooked('echo "<$CLAUDE_PROJECT_DIR>" >&2; exit 2')).count(f"<{home.project}>") == 1


def test_a_hook_over_http_decides_and_fails_closed(home, mock):
    answers, received = [], []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            received.append((self.headers["x-key"], json.loads(body)["tool_input"]))
            code, answer = answers.pop()
            self.send_response(code)
            self.send_header("location", "/elsewhere")
            self.end_headers()
            self.wfile.write(answer.encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    client = connect(home, mock, f'url = "http://127.0.0.1:{server.server_port}/"\nheaders.x-key = "k"')
    for answer in [(200, says("deny")), (500, says("allow")), (307, says("allow")), (200, "<html>")]:
        answers.append(answer)
        assert status(client.call("look")) == "denied", answer
    answers.append((200, says("allow")))
    assert not client.call("save", {"n": 5}).get("isError")
    server.shutdown()
    server.server_close()
    assert status(client.call("look")) == "denied"
    assert mock.calls() == [{"n": 5}] and received[-1] == ("k", {"n": 5})


def test_a_rate_limits_each_agent_and_tool_and_says_when_to_retry(home, mock):
    rows = {"look": '{ effect = "read", rate = "2/h" }', "unhooked": '{ effect = "read", rate = "1/s" }'}
    home.apply(mock.stdio(**rows))
    first, second = home.pair("first", "s"), home.pair("second", "s")
    gateway = home.serve()
    client = gateway.client(first, "/mcp/s")
    assert not any(client.call("look").get("isError") for _ in range(2))
    limited = gateway.client(first, "/mcp/s").call("look")
    assert status(limited) == "rate_limited"
    assert 3000 < decision(limited)["retry_after_ms"] // 1000 <= 3600
    assert not gateway.client(second, "/mcp/s").call("look").get("isError")
    assert len(mock.calls("look")) == 3

    assert not client.call("unhooked").get("isError")
    until(lambda: not client.call("unhooked").get("isError"))
    assert len(mock.calls("unhooked")) == 2


def test_a_hook_on_this_machine_is_never_sent_to_a_proxy(home):
    server, proxy = home.mock("notes", tool("get")), home.mock("proxy")
    proxy.http()
    home.apply(server.stdio(get="read"), f'[[hooks]]\nmatcher = ".*"\nurl = "http://127.0.0.1:{free_port()}/"')
    reply = home.run("notes", env={"HTTP_PROXY": proxy.url.removesuffix("/mcp")}).call("get")
    assert status(reply) == "denied" and proxy.received() == [] and server.calls() == []
