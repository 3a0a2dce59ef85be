"""Three `serve` processes over one store behave as one."""

import collections
import http.client
import re
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import MODERN, OWNER, PASSPHRASE, RpcError, decision, status, until
from harness.notes import notes_server
from harness.storage import length

PUBLIC_URL = "https://byleave.example.com"


class Team:
    def __init__(self, home):
        self.home, self.mock = home, notes_server(home)
        self.secret = home.pair("coder", "notes", grants=["notes:send"])
        self.replicas = [home.serve("--public-url", PUBLIC_URL, env=self.machine(n)) for n in range(3)]
        self.clients = [replica.client(self.secret, "/mcp/notes", revision=MODERN) for replica in self.replicas]
        self.session = ""
        signed_in = self.submit(0, "/sign-in", name=OWNER, passphrase=PASSPHRASE)
        self.session = re.search(r"byleave_session_[0-9a-f]+", signed_in.read().decode())[0]

    def machine(self, n):
        """On PostgreSQL the replicas share nothing but the database."""
        return {"BYLEAVE_HOME": str(self.home.root / f"machine{n}")} if "BYLEAVE_STORE" in self.home.env else {}

    def submit(self, replica, path, **form):
        connection = http.client.HTTPConnection("127.0.0.1", self.replicas[replica % 3].port)
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Byleave-Session": self.session}
        connection.request("POST", path, urllib.parse.urlencode(form), headers)
        return connection.getresponse()

    def approve(self, replica, request):
        assert self.submit(replica, f"/requests/{request}/approve").status == 200


@pytest.fixture
def team(either_home):
    return Team(either_home)


def test_a_request_is_made_on_one_approved_on_a_second_and_resumed_on_a_third(team):
    asked = decision(team.clients[0].call("post", {"n": 1}))
    assert asked["url"].startswith(PUBLIC_URL)
    team.approve(1, asked["id"])
    assert team.mock.calls() == []
    assert status(team.clients[2].resume(asked["id"])) is None
    assert team.mock.calls() == [{"n": 1}]


@pytest.mark.timeout(length(300, 3600))
def test_each_raced_approval_runs_exactly_once(team):
    def race(n):
        request = decision(team.clients[n % 3].call("post", {"n": n}))["id"]
        team.approve(n + 1, request)
        racers = [client.start_call("byleave_resume", {"id": request}) for client in team.clients]
        return [status(racer.result(60)) for racer in racers].count(None)

    approvals = length(40, 10_000)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(race, range(approvals))) == [1] * approvals
    assert collections.Counter(call["n"] for call in team.mock.calls()) == dict.fromkeys(range(approvals), 1)
    for replica in team.replicas:
        replica.terminate()
        replica.wait()
    assert len(team.home.log("--verdict", "ask", "--outcome", "ok")) == approvals
    team.home.cli("log", "verify")


def test_revoking_through_one_stops_all(team):
    def call_until_refused(client):
        with pytest.raises(RpcError):
            while True:
                client.call("read", {"n": -1 if is_revoked else 1})

    is_revoked, request = False, decision(team.clients[0].call("post"))["id"]
    team.approve(0, request)
    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(call_until_refused, client) for client in team.clients]
        until(lambda: len(team.mock.calls()) > 20)
        assert team.submit(1, "/agents/revoke", agent="coder").status == 200
        is_revoked = True
        for caller in callers:
            caller.result(60)
    for client in team.clients:
        assert client.start_call("byleave_resume", {"id": request}).exception().http_status == 401
    assert {call.get("n") for call in team.mock.calls()} == {1}


def test_apply_reaches_every_replica(team):
    assert [status(client.call("read")) for client in team.clients] == [None] * 3
    team.home.apply(team.mock.http(slow="read"))
    for client in team.clients:
        assert client.start_call("read").exception()
        assert list(client.tools()) == ["slow"]
    assert len(team.mock.calls()) == 3


def test_a_session_of_another_replica_gets_the_404_that_makes_a_client_reconnect(team):
    client = team.replicas[0].client(team.secret, "/mcp/notes")
    client.url = urllib.parse.urlsplit(team.replicas[1].url + "/mcp/notes")
    assert client.start_call("read").exception().http_status == 404
    del client.headers["Mcp-Session-Id"]
    assert status(client.open().call("read")) is None
    assert len(team.mock.calls()) == 1
