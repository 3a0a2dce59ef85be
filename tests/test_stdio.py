"""`byleave run`: framing, limits, and what happens when input ends."""

import json
import os
import pty
import signal
import socket
import subprocess
import tty

import pytest

from harness import BINARY, MODERN, decision, status, text, tool, until

META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}


@pytest.fixture
def server(home):
    slow = tool("slow", "time.sleep(0.3)\nreturn 'late'")
    large = tool("large", "return 'x' * args['size'] + 'é\\n'", size="integer")
    server = home.mock("s", tool("view", note="string", data={}), tool("save"), tool("purge"), slow, large)
    home.apply(server.stdio(view="read", save="write", slow="read", large="read"), '[approval]\nwait = "5m"')
    return server


def call(request_id, name, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": {"name": name, **params}}


def test_each_reply_carries_its_own_id_as_it_was_typed(home, server):
    client = home.run("s")
    client.send(call("700", "slow"))
    client.send(call(700, "view"))
    replies = [client.replies.get(timeout=60) for _ in range(2)]
    assert {reply["id"]: text(reply["result"]) for reply in replies} == {700: "{}", "700": "late"}


def test_a_message_with_two_readings_or_none_is_refused_and_logged(home, server):
    client = home.run("s")
    start = b'{"jsonrpc":"2.0","method":"tools/call","params":'
    refused = [
        (start + b'{"name":"view","name":"purge"},"id":"a"}', "a"),
        (start + b'{"name":"view","NAME":"purge"},"id":"a"}', "a"),
        (start + b'{"name":"view"},"Params":{"name":"purge"},"id":"a"}', "a"),
        (start + b'{"name":"view","arguments":{"note":"\xff"}},"id":"a"}', "a"),
        (start + b'{"name":"view","arguments":{"data":' + b"[" * 100_000 + b"]" * 100_000 + b'}},"id":"a"}', "a"),
        (start + b'{"name":"view","arguments":{"note":"' + b"x" * (129 << 20) + b'"}},"id":"a"}', "a"),
        (start + b'{"name":"view"}}', None),
        (b"[" + start + b'{"name":"view"},"id":"a"}]', None),
        (b"warming up", None),
    ]
    for message, expected_id in refused:
        client.send(message)
        reply = client.replies.get(timeout=60)
        assert reply["id"] == expected_id and "error" in reply, message[:100]
    assert server.calls() == []
    assert [entry["verdict"] for entry in home.log()] == ["deny"] * len(refused)
    assert json.loads(text(client.call("view", {"data": {"a": 1, "A": 2}}))) == {"data": {"a": 1, "A": 2}}


def test_each_member_of_a_batch_is_judged_and_logged(home, server):
    client = home.run("s", revision="2025-03-26")
    client.send([call("a", "view"), call("b", "purge"), {"jsonrpc": "2.0", "method": "notifications/x"}, 7])
    allowed, hidden, garbled = client.replies.get(timeout=60)
    assert (allowed["id"], text(allowed["result"])) == ("a", "{}")
    assert (hidden["id"], hidden["error"]["code"], garbled["error"]["code"]) == ("b", -32602, -32600)
    assert [message["params"]["name"] for message in server.received("tools/call")] == ["view"]
    assert {("view", "allow"), ("purge", "deny")} <= {(entry["tool"], entry["verdict"]) for entry in home.log()}


def test_large_messages_pass_intact(home, server):
    client = home.run("s")
    assert text(client.call("large", {"size": 6 << 20})) == "x" * (6 << 20) + "é\n"
    client.call("view", {"note": "x" * (2 << 20)})
    assert server.calls("view") == [{"note": "x" * (2 << 20)}]


@pytest.mark.parametrize("through", ["pipe", "file"])
def test_replies_are_written_after_input_ends(home, server, through):
    lines = [json.dumps(call(name, name, _meta=META)) for name in ["slow", "save"]]
    requests = ("\ufeff" + "\r\n\r\n".join(lines)).encode()
    (home.root / "in").write_bytes(requests)
    with (home.root / "in").open() as source, (home.root / "out").open("w+b") as target:
        streams = {"stdin": source, "stdout": target} if through == "file" else {"input": requests, "stdout": -1}
        done = subprocess.run([BINARY, "run", "s"], env=home.env, cwd=home.project, timeout=60, check=True, **streams)
    output = done.stdout or (home.root / "out").read_bytes()
    results = {reply["id"]: reply["result"] for reply in map(json.loads, output.splitlines())}
    assert (text(results["slow"]), status(results["save"])) == ("late", "confirmation_required")


@pytest.mark.parametrize("kind", ["socket", "terminal"])
def test_a_socket_or_a_terminal_serves_and_keeps_its_flags(home, server, kind):
    ours, theirs = pty.openpty() if kind == "terminal" else [end.detach() for end in socket.socketpair()]
    if kind == "terminal":
        tty.setraw(theirs)
    process = home.spawn("run", "s", stdin=theirs, stdout=theirs)
    with open(ours, "r+b", buffering=0) as stream, open(theirs, "rb"):
        stream.write(b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
        assert json.loads(stream.readline()) == {"jsonrpc": "2.0", "id": 1, "result": {}}
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert os.get_blocking(theirs)


@pytest.mark.parametrize("leaving", ["cancel", "end of input"])
def test_a_held_call_never_runs_after_its_caller_has_left(home, server, leaving):
    client = home.run("s")
    request = decision(client.call("save"))["id"]
    held = client.start_call("save", _meta={"progressToken": "p"})
    assert client.notifications.get(timeout=60)["params"]["progressToken"] == "p"
    if leaving == "cancel":
        client.notify("notifications/cancelled", {"requestId": held.id})
    else:
        client.process.stdin.close()
        assert status(held.result(60)) == "confirmation_required"
    home.approve(request, code=None)
    client.close()
    assert server.calls() == []


@pytest.mark.full
def test_5000_calls_are_held_at_once_and_one_runs(home, server):
    client = home.run("s")
    request = decision(client.call("save"))["id"]
    held = [client.start_call("save", _meta={"progressToken": number}) for number in range(5000)]
    waiting = set()
    while len(waiting) < len(held):
        waiting.add(client.notifications.get(timeout=60)["params"]["progressToken"])
    assert text(client.call("view")) == "{}"
    home.approve(request)
    assert [status(future.result(90)) for future in held].count(None) == 1
    assert server.calls("save") == [{}]


def test_a_client_that_does_not_read_loses_progress_and_keeps_its_result(home):
    report = "{'progressToken': params['_meta']['progressToken'], 'progress': step, 'message': 'x' * 50_000}"
    server = home.mock(
        "s", tool("work", f"for step in range(100): notify('notifications/progress', {report})\nreturn 'ok'")
    )
    home.apply(server.stdio(work="read"))
    process = home.spawn("run", "s", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(json.dumps(call(1, "work", _meta=META | {"progressToken": 1})).encode() + b"\n")
    process.stdin.flush()
    until(lambda: [entry["outcome"] for entry in home.log()] == ["ok"])
    *progress, reply = map(json.loads, process.communicate(timeout=60)[0].splitlines())
    assert 0 < len(progress) < 50 and text(reply["result"]) == "ok"


def test_a_signal_after_the_end_of_input_cancels_what_is_running(home, server):
    server.update(methods={"tools/call": "time.sleep(600)"})
    client = home.run("s")
    client.start_call("view")
    client.call("save")
    held = client.start_call("save", _meta={"progressToken": "p"})
    client.notifications.get(timeout=60)
    until(server.calls)
    client.process.stdin.close()
    # Its release shows that the end of input has been seen.
    held.result(60)
    assert client.process.poll() is None
    client.process.terminate()
    assert client.process.wait(9) == 0
    assert [entry["outcome"] for entry in home.log() if entry["tool"] == "view"] == ["cancelled"]


def test_it_exits_when_nobody_reads_its_output(home, server):
    process = home.spawn("run", "s", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.close()
    process.stdin.write(json.dumps(call(1, "view", _meta=META)).encode() + b"\n")
    process.stdin.flush()
    assert process.wait(60) == 0
