"""Many calls, and many held at once, leave nothing behind."""

import http.client
import json
import resource
import subprocess
import sys
import time

import pytest

from harness import MODERN, ROOT, status, until
from harness.notes import UNLIMITED, notes_server
from harness.storage import children, descriptors, length, resident_mib

IN_FLIGHT = 50
# Connections to the store open on first use, with a few descriptors each.
SPARE_DESCRIPTORS = 30


def call_many(process, numbers):
    for start in numbers[::IN_FLIGHT]:
        for n in range(start, start + IN_FLIGHT):
            # One tool is called once in a thousand, and so in every part of the log.
            params = f'{{"name":"tool{n % 99 if n % 1000 else 99}","arguments":{{"n":{n}}}}}'
            process.stdin.write(f'{{"jsonrpc":"2.0","id":{n},"method":"tools/call","params":{params}}}\n'.encode())
        process.stdin.flush()
        assert all(b'"done"' in process.stdout.readline() for _ in range(IN_FLIGHT))


def timed(what, work):
    started = time.monotonic()
    result = work()
    print(f"{what}: {time.monotonic() - started:.3f} s")
    return result


@pytest.mark.timeout(length(300, 3600))
def test_many_calls_take_flat_memory_and_stay_searchable(either_home):
    home, calls = either_home, length(5000, 1_000_000)
    launch = (
        f"command = {json.dumps(sys.executable)}\nargs = {json.dumps([str(ROOT / 'tests/harness/echo_server.py')])}"
    )
    rows = [f'tool{n} = {{ effect = "read", {UNLIMITED} }}' for n in range(100)]
    home.apply(f"[servers.echo]\n{launch}\nsandbox = false\n[servers.echo.tools]", *rows)
    process = home.spawn("run", "echo", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "load", "version": "1"}}
    process.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}).encode() + b"\n"
    )
    process.stdin.flush()
    process.stdout.readline()

    call_many(process, range(calls // 5))
    memory, open_files, servers = resident_mib(process), descriptors(process), children(process)
    timed(f"{calls - calls // 5} calls", lambda: call_many(process, range(calls // 5, calls)))
    print(f"MiB {memory:.1f} -> {resident_mib(process):.1f}, descriptors {open_files} -> {descriptors(process)}")
    assert resident_mib(process) < memory + 16
    assert descriptors(process) <= open_files + SPARE_DESCRIPTORS and children(process) == servers
    process.stdin.close()
    assert process.wait() == 0

    middle = home.log("--tool", "tool99")[calls // 2000]["time"]
    for flags, count in [
        (("--tool", "tool99"), calls // 1000),
        (("--agent", "nobody"), 0),
        (("--verdict", "deny", "--person", "dana"), 0),
        (("--outcome", "outcome_unknown"), 0),
        (("--until", middle, "--last", "100"), 100),
        (("--last", "100"), 100),
    ]:
        assert len(timed(" ".join(flags), lambda flags=flags: home.log(*flags, patience=0))) == count
    assert json.loads(timed("verify", lambda: home.cli("log", "verify", "--json")).stdout)["records"] > 2 * calls


@pytest.mark.timeout(length(300, 3600))
def test_many_held_calls_leave_no_memory_or_descriptor_behind(either_home):
    home, count = either_home, length(100, 5000)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    mock = notes_server(home, approval=f'wait = "1h"\nexpires = "1h"\nmax_pending = {count}')
    server = home.serve()
    client = server.client(home.pair("coder", "notes", grants=["notes:send"]), "/mcp/notes", revision=MODERN)
    headers = client.headers | {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "post"}

    def send(n):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        message = client.message("tools/call", {"name": "post", "arguments": {"n": n}})
        connection.request("POST", "/mcp/notes", json.dumps(message), headers)
        return connection

    # With no approver in reach, a call is held when it repeats a pending request.
    requests = [json.load(send(n).getresponse())["result"]["_meta"]["byleave/decision"]["id"] for n in range(count)]
    client.call("read")
    at_rest, peaks = descriptors(server), []
    for first in range(3):
        held = [send(n) for n in range(first, count)]
        until(lambda held=held: descriptors(server) >= len(held))
        assert status(client.call("read")) is None
        home.approve(requests[first])
        assert b"byleave/decision" not in held[0].getresponse().read()
        peaks.append(resident_mib(server))
        for connection in held:
            connection.close()
        until(lambda: descriptors(server) <= at_rest + SPARE_DESCRIPTORS)
    print(f"MiB while held {[round(peak) for peak in peaks]}, descriptors {at_rest} -> {descriptors(server)}")
    assert peaks[2] < peaks[0] * 1.25 + 16 and not children(server)
    assert mock.calls("post") == [{"n": n} for n in range(3)]
    assert "cannot record" not in home.stderr_file.read_text()
