"""Once `revoke` returns, no call begins, wherever it was waiting. Each test asks the server when calls arrived."""

import contextlib
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import MODERN, ROOT, RpcError, status, tool, until
from harness.remote import Proxy, Remote, certify

WRITE = '{ effect = "write", mode = "allow", rate = "1000/min" }'


class Barrier:
    """Holds a server's thread until the test has revoked the agent."""

    def __init__(self, home):
        self.home = home
        self.reached, self.released = threading.Event(), threading.Event()
        home.cleanups.append(self.released.set)

    def hold(self):
        self.reached.set()
        self.released.wait(60)

    def hold_once(self, code):
        """An answer for `note_arrivals`: the first message is held, and then turned away with this HTTP status."""

        def respond(handler, request):
            if self.reached.is_set():
                return False
            self.hold()
            return handler.respond(code, Location=request.path)

        return respond

    def revoke_and_release(self):
        """Returns the time at which `revoke` returned."""
        assert self.reached.wait(60)
        returned = revoke(self.home)
        self.released.set()
        return returned


def revoke(home):
    home.cli("revoke", "bot")
    return time.time()


def connect(home, env=None, **options):
    home.pair("bot", "notes", grants=["notes:write"])
    return home.run("notes", "--agent", "bot", env=env, **options)


def outcomes(home):
    return [call["outcome"] for call in home.log() if call["method"] == "tools/call"]


def is_call(message):
    return message.get("method") == "tools/call"


def note_arrivals(remote, matches, respond=lambda handler, request: False):
    """Returns a list that gets the time of each message that matches. `respond` may answer such a message."""
    arrivals = []

    def intercept(handler, request):
        if not matches(request.message):
            return False
        arrivals.append(time.time())
        return respond(handler, request)

    remote.intercept = intercept
    return arrivals


def late(arrivals, revoked):
    return [arrived - revoked for arrived in arrivals if arrived > revoked]


@pytest.mark.parametrize(("count", "size"), [(100, 100_000), (300, 700)], ids=["large", "batched"])
def test_calls_that_wait_for_a_stdio_server_are_not_sent_after_revoke_returns(home, count, size):
    command = json.dumps([str(ROOT / "tests/harness/pausing_server.py"), str(home.root)])
    launch = f"command = {json.dumps(sys.executable)}\nargs = {command}\nsandbox = false"
    home.apply(f"[servers.notes]\n{launch}\n[servers.notes.tools]\nwrite = {WRITE}")
    client = connect(home)

    (home.root / "pause").touch()
    calls = [client.start_call("write", {"n": n, "body": "x" * size}) for n in range(count)]
    until(lambda: len(home.log("--limit", count, patience=0)) == count)
    revoked = revoke(home)
    (home.root / "pause").unlink()
    statuses = [status(call.result(90)) for call in calls]

    arrivals = [json.loads(line) for line in (home.root / "arrivals.jsonl").read_text().splitlines()]
    assert late([call["arrived"] for call in arrivals], revoked) == []
    received = {call["n"] for call in arrivals}
    assert 0 < len(received) < count
    assert statuses == [None if n in received else "denied" for n in range(count)]

    logged = {call["arguments"]["n"]: call["outcome"] for call in home.log("--limit", count)}
    assert logged == {n: "ok" if n in received else "not_sent" for n in range(count)}


@pytest.mark.parametrize("slow_step", ["tls", "proxy"])
def test_a_call_that_is_still_connecting_is_not_sent_after_revoke_returns(home, slow_step):
    tls, authority = certify(home.root / "tls")
    remote = Remote(home, home.mock("notes", tool("write", n="integer"), revision=MODERN), "json", tls)
    env = {"SSL_CERT_FILE": authority}
    listener = remote
    if slow_step == "proxy":
        listener = Proxy(home, remote.server_port)
        env["HTTPS_PROXY"] = f"http://127.0.0.1:{listener.server_port}"
    home.apply(remote.table(write=WRITE), env=env)
    client = connect(home, env)
    client.tools()

    # A change takes only a connection that has been idle for under a second and a half, so it needs a new one.
    assert status(client.call("write", {"n": 0})) is None
    time.sleep(2)
    barrier, accept = Barrier(home), listener.get_request
    listener.get_request = lambda: barrier.hold() or accept()
    arrivals = note_arrivals(remote, is_call)

    call = client.start_call("write", {"n": 1})
    revoked = barrier.revoke_and_release()
    result = call.result(60)

    assert late(arrivals, revoked) == []
    assert status(result) == "denied" and sorted(outcomes(home)) == ["not_sent", "ok"]


@pytest.mark.parametrize("style", ["json", "sse"])
@pytest.mark.parametrize("code", [307, 404], ids=["redirect", "expired session"])
def test_a_call_that_was_turned_away_is_not_sent_again_after_revoke_returns(home, style, code):
    remote = Remote(home, home.mock("notes", tool("write")), style)
    home.apply(remote.table(write=WRITE))
    client, barrier = connect(home), Barrier(home)

    arrivals = note_arrivals(remote, is_call, barrier.hold_once(code))
    call = client.start_call("write")
    revoked = barrier.revoke_and_release()
    result = call.result(60)

    assert len(arrivals) == 1 and late(arrivals, revoked) == []
    assert status(result) == "denied" and outcomes(home) == ["not_sent"]


def test_an_answer_does_not_continue_a_waiting_call_after_revoke_returns(home):
    question = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
    notes = home.mock("notes", tool("write", f"return json.dumps(ask('elicitation/create', {question}))"))
    remote = Remote(home, notes, "stream")
    home.apply(remote.table('may_request = ["elicitation"]', write=WRITE))
    client = connect(home, capabilities={"elicitation": {}}, answer=lambda *_: {"action": "accept", "content": {}})
    barrier = Barrier(home)

    arrivals = note_arrivals(remote, lambda message: "result" in message, barrier.hold_once(307))
    call = client.start_call("write")
    revoked = barrier.revoke_and_release()
    result = call.result(60)

    assert len(arrivals) == 1 and late(arrivals, revoked) == []
    assert status(result) == "denied" and sorted(outcomes(home)) == ["input_required", "not_sent"]
    until(lambda: notes.received("notifications/cancelled"))


def test_a_call_that_outwaits_its_lease_is_sent_if_nothing_was_revoked(home):
    remote = Remote(home, home.mock("notes", tool("write")), "json")
    home.apply(remote.table(write=WRITE))
    client, barrier = connect(home), Barrier(home)
    home.pair("other", "notes")

    note_arrivals(remote, is_call, barrier.hold_once(307))
    call = client.start_call("write")
    assert barrier.reached.wait(60)
    home.cli("revoke", "other")
    barrier.released.set()

    assert status(call.result(60)) is None and remote.mock.calls() == [{}]


def test_under_load_no_call_reaches_a_server_after_revoke_returns(home):
    remote = Remote(home, home.mock("notes", tool("look"), revision=MODERN), "json")
    home.apply(remote.table(look='{ effect = "read", rate = "1000000/min" }'))
    secret = home.pair("bot", "notes")
    clients = [home.run("notes", "--agent", "bot") for _ in range(2)]
    clients += [gateway.client(secret, "/mcp/notes", revision=MODERN) for gateway in (home.serve(), home.serve())] * 2
    # The server answers here, since the ids of several processes would collide in one mock.
    empty = {"resultType": "complete", "content": []}

    def answer(handler, request):
        return handler.respond(
            200, json.dumps({"jsonrpc": "2.0", "id": request.message["id"], "result": empty}).encode()
        )

    arrivals = note_arrivals(remote, is_call, answer)
    for client in clients:
        assert status(client.call("look")) is None
    has_returned = threading.Event()

    def hammer(client):
        """Ends after a call that the client made once `revoke` had returned."""
        is_last = False
        while not is_last:
            is_last = has_returned.is_set()
            with contextlib.suppress(RpcError, EOFError, OSError):
                client.call("look")

    with ThreadPoolExecutor(len(clients)) as pool:
        hammering = pool.map(hammer, clients)
        try:
            until(lambda: len(arrivals) > 100)
            revoked = revoke(home)
        finally:
            has_returned.set()
        list(hammering)

    assert late(arrivals, revoked) == []
