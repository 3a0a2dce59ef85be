"""Failure is an ordinary event: it touches one call, says what is known, and the next call works."""

import os
import select
import signal
import sys
from pathlib import Path

import pytest

from harness import MODERN, status, text, tool, until
from harness.mock import SERVER
from harness.remote import TRANSPORTS, launch, raw_reply
from harness.storage import length

CHANGE = '{ effect = "write", mode = "allow" }'
CRASH_ONCE = "if not os.path.exists(FOLDER + '/crashed'):\n open(FOLDER + '/crashed', 'w')\n os._exit(3)\nreturn 'ok'"
BROKEN = {
    "duplicate_key": b'{"jsonrpc": "2.0", "id": ID, "result": {"content": [], "content": []}}',
    "not_a_number": b'{"result": {"content": [], "x": NaN}, "jsonrpc": "2.0", "id": ID}',
    "not_utf8": b'{"jsonrpc": "2.0", "id": ID, "result": {"content": [], "x": "\xff"}}',
    "cut_off": b'{"jsonrpc": "2.0", "id": ID, "result": {"cont',
    "too_deep": b'{"jsonrpc": "2.0", "id": ID, "result": {"x": ' + b"[" * 999 + b"]" * 999 + b"}}",
    "no_result": b'{"jsonrpc": "2.0", "id": ID}',
    "not_an_object": b'{"jsonrpc": "2.0", "id": ID, "result": 7}',
    "look_alike": b'{"jsonrpc": "2.0", "id": ID, "result": {"content": [], "ResultType": "input_required"}}',
    "content_is_text": b'{"jsonrpc": "2.0", "id": ID, "result": {"content": "hi"}}',
}
TEXT = b'{"result": {"content": [{"type": "text", "text": "FILLER"}]}, "jsonrpc": "2.0", "id": ID}'


def command_of(mock):
    return f"{sys.executable} -S {SERVER} {mock.folder}"


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_malformed_answer_fails_its_own_call(home, transport):
    tools = [tool(name, raw_reply(line)) for name, line in BROKEN.items()]
    mock = home.mock("m", *tools, tool("change", raw_reply(BROKEN["cut_off"])), tool("echo"))
    home.apply(launch(home, mock, transport, **dict.fromkeys([*BROKEN, "echo"], "read"), change=CHANGE))
    client = home.run("m")
    assert {name: status(client.call(name)) for name in BROKEN} == dict.fromkeys(BROKEN, "failed")
    assert status(client.call("change")) == "outcome_unknown"
    assert text(client.call("echo")) == "{}"
    assert len(mock.calls()) == len(BROKEN) + 2


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_32_mib_passes_and_past_the_limit_only_that_call_fails(home, transport):
    tools = tool("large", raw_reply(TEXT, 32 << 20)), tool("huge", raw_reply(TEXT, 128 << 20)), tool("echo")
    mock = home.mock("m", *tools)
    home.apply(launch(home, mock, transport, large="read", huge="read", echo="read"))
    client = home.run("m")
    is_intact = text(client.call("large")) == "x" * (32 << 20)
    assert is_intact
    refused = client.call("huge")
    assert (status(refused), "128 MiB" in text(refused)) == ("failed", True)
    assert text(client.call("echo")) == "{}"


def test_past_the_limit_on_calls_in_flight_only_that_call_fails(home):
    mock = home.mock("m", tool("wait", "time.sleep(600)"))
    home.apply(mock.stdio(wait='{ effect = "read", rate = "9999/min" }'))
    client = home.run("m")
    calls = [client.start_call("wait") for _ in range(1025)]
    (refused,) = until(lambda: [call for call in calls if call.done()])
    assert (status(refused.result()), "1024 calls in flight" in text(refused.result())) == ("failed", True)
    for call in calls:
        client.notify("notifications/cancelled", {"requestId": call.id})
    mock.update(tools=[tool("wait")])
    until(lambda: status(client.call("wait")) is None)


def test_noise_is_skipped_and_stderr_is_drained(home):
    noisy = """print('warming up\\n{"level": "info", "id": 3}\\n[1]', flush=True)
print('x' * 999999, 'last words', sep='\\n', file=sys.stderr, flush=True)
return 'ok'"""
    home.apply(home.mock("m", tool("noisy", noisy)).stdio(noisy="read"))
    assert text(home.run("m").call("noisy")) == "ok"
    until(lambda: all(words in home.stderr_file.read_text() for words in ("warming up", "last words")))


def test_a_timeout_cancels_and_is_not_retried(home):
    mock = home.mock("m", tool("read", "time.sleep(600)"), tool("change", "time.sleep(600)"))
    read, change = '{ effect = "read", timeout = "1s" }', '{ effect = "write", mode = "allow", timeout = "1s" }'
    home.apply(mock.stdio(read=read, change=change))
    client = home.run("m")
    calls = [client.start_call(name) for name in ("read", "change")]
    assert [status(call.result(60)) for call in calls] == ["failed", "outcome_unknown"]
    until(lambda: len(mock.received("notifications/cancelled")) == 2)
    assert len(mock.calls()) == 2


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_a_read_that_loses_its_server_is_sent_once_more(home, revision):
    mock = home.mock("m", tool("flaky", CRASH_ONCE), tool("fatal", "os._exit(3)"), revision=revision)
    home.apply(mock.stdio(flaky="read", fatal="read"))
    client = home.run("m")
    assert text(client.call("flaky")) == "ok"
    assert status(client.call("fatal")) == "failed"
    assert (len(mock.calls("flaky")), len(mock.calls("fatal"))) == (2, 2)
    assert text(client.call("flaky")) == "ok"


def test_a_change_that_loses_its_server_is_never_sent_again(home):
    mock = home.mock("m", tool("change", CRASH_ONCE, n="integer"))
    home.apply('approval = { wait = "0s" }', mock.stdio(change=CHANGE))
    client = home.run("m")
    assert status(client.call("change", {"n": 1})) == "outcome_unknown"
    assert status(client.call("change", {"n": 1})) == "confirmation_required"
    assert text(client.call("change", {"n": 2})) == "ok"
    assert mock.calls() == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("comes_back", [{"delay": 600}, {"tools": [tool("read", other="string")]}], ids=str)
def test_a_read_is_not_sent_again_to_a_server_that_is_slow_or_changed(home, comes_back):
    mock = home.mock("m", tool("read", "while not os.path.exists(FOLDER + '/go'): time.sleep(0.01)\nos._exit(3)"))
    home.apply(mock.stdio(read="read"))
    call = home.run("m").start_call("read")
    until(mock.calls)
    mock.update(**comes_back)
    (mock.folder / "go").touch()
    assert status(call.result(60)) == "failed"
    assert len(mock.calls()) == 1


def test_a_dead_or_slow_server_does_not_hold_up_the_others(home):
    good, slow, gone = (home.mock(name, tool("echo")) for name in ("good", "slow", "gone"))
    program = home.root / "program"
    program.write_text(f"#!/bin/sh\nexec {command_of(gone)}\n")
    program.chmod(0o700)
    missing = gone.table(f'command = "{program}"\nsandbox = false', "", {"echo": "read"})
    home.apply(good.stdio(echo="read"), slow.stdio(echo="read"), missing)
    program.unlink()
    slow.update(delay=600)
    client = home.run()
    stuck = client.start_call("slow__echo")
    assert text(client.call("good__echo")) == "{}"
    for _ in range(8):
        broken = client.call("gone__echo")
        assert (status(broken), "gone" in text(broken), str(program) in text(broken)) == ("failed", True, True)
    assert not stuck.done()
    client.notify("notifications/cancelled", {"requestId": stuck.id})


def test_a_server_that_cannot_start_is_not_started_for_every_call(home):
    mock = home.mock("m", tool("echo"))
    home.apply(mock.stdio(echo="read"))
    mock.update(methods={"initialize": "print('no licence', file=sys.stderr, flush=True)\nos._exit(4)"})
    client = home.run("m")
    assert {status(client.call("echo")) for _ in range(30)} == {"failed"}
    assert len(mock.received("initialize")) < 20
    until(lambda: "no licence" in home.stderr_file.read_text())
    mock.update(methods={})
    until(lambda: status(client.call("echo")) is None)


@pytest.mark.parametrize("probed", ["os._exit(1)", "time.sleep(600)"], ids=["dies", "is_silent"])
def test_an_older_server_that_mishandles_discovery_works(home, probed):
    mock = home.mock("m", tool("echo"))
    home.apply(mock.stdio(echo="read"))
    mock.update(methods={"server/discover": probed})
    assert text(home.run("m").call("echo")) == "{}"
    assert not mock.received("notifications/cancelled")


def slow_to_start(home, first, handshake):
    """A stateless server that answers nothing until `initialize` has come too, and then the method `first` first."""
    bodies = {
        "server/discover": f"return {{'supportedVersions': ['{MODERN}'], 'capabilities': {{'tools': {{}}}}}}",
        "initialize": handshake,
    }
    wait = "state[{0!r}] = threading.current_thread()\nwhile len(state) < 2: time.sleep(0.01)\n"
    wait += "if {0!r} != {1!r}: state[{1!r}].join()\n"
    mock = home.mock("m", tool("echo"), revision=MODERN)
    home.apply(mock.stdio(echo="read"))
    mock.update(methods={method: wait.format(method, first) + body for method, body in bodies.items()})
    assert text(home.run("m").call("echo")) == "{}"
    (call,) = mock.received("tools/call")
    assert MODERN in call["raw"]
    return call, mock.received("initialize")[-1]


def test_a_slow_start_does_not_change_a_servers_revision(home):
    agrees = "return {'protocolVersion': '2025-11-25', 'capabilities': {'tools': {}}}"
    call, shaken = slow_to_start(home, "server/discover", agrees)
    assert call["pid"] != shaken["pid"]


def test_a_slow_servers_refusal_of_the_handshake_is_no_failure(home):
    call, shaken = slow_to_start(home, "initialize", "raise Error(-32022, 'Stateless only')")
    assert call["pid"] == shaken["pid"] and "initialize failed" not in home.stderr_file.read_text()


def test_check_says_once_that_a_server_did_not_start(home):
    mock = home.mock("m", tool("echo"))
    home.apply(mock.stdio(echo="read"))
    mock.update(methods={"initialize": "os._exit(4)"})
    assert home.cli("check", code=1).stdout.count("did not start") == 1


def test_a_call_cancelled_before_the_server_reads_it_never_arrives(home):
    mock = home.mock("m", tool("echo", word="string"))
    home.apply(mock.stdio(echo="read"))
    client = home.run("m")
    client.call("echo")
    pid = mock.received()[-1]["pid"]
    os.kill(pid, signal.SIGSTOP)
    blocking = client.start_call("echo", {"word": "x" * (2 << 20)})
    with open(f"/proc/{pid}/fd/0", "rb") as unread:
        assert select.select([unread], [], [], 60)[0]
    queued = client.start_call("echo", {"word": "withdrawn"})
    until(lambda: len([line for line in home.log() if line.get("tool")]) == 3)
    client.notify("notifications/cancelled", {"requestId": queued.id})
    until(lambda: home.log()[-1]["outcome"] == "cancelled")
    os.kill(pid, signal.SIGCONT)
    blocking.result(60)
    client.call("echo", {"word": "last"})
    assert [call.get("word", "")[:4] for call in mock.calls()] == ["", "xxxx", "last"]


def test_leaving_or_being_killed_ends_the_whole_process_tree(home):
    mock, pids = home.mock("m", tool("echo")), home.root / "pids"
    wrapper = home.root / "wrapper.sh"
    wrapper.write_text(f"trap '' TERM\nsleep 600 &\necho $$ $! >> {pids}\n{command_of(mock)}\nwait\n")
    home.apply(mock.table(f'command = "sh"\nargs = ["{wrapper}"]\nsandbox = false', "", {"echo": "read"}))
    rounds = length(4, 50)
    for round_number in range(rounds):
        client = home.run("m")
        client.call("echo")
        client.process.kill() if round_number % 2 else client.process.stdin.close()
    started = {*pids.read_text().split(), *(message["pid"] for message in mock.received())}
    # `apply` starts it once too.
    assert len(started) == 3 * (rounds + 1)
    until(lambda: not any(map(is_alive, started)))
