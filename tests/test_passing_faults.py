"""A fault that comes and goes during a reload refuses calls at worst, and loses no mask or rule."""

import contextlib
import json
import resource
import socket
import socketserver
import threading

import pytest

from harness import RpcError, status, text, tool, until

CANARY, MASK = "CANARY-OUT-7d1e55b0", "[masked by byleave]"
# The kind under which the store keeps secrets, after its length, as PostgreSQL's protocol sends a parameter.
SECRETS_PARAMETER = b"\0\0\0\6secret"


@pytest.fixture
def mock(home):
    return home.mock("wiki", tool("leak", f"return '{CANARY}'"), tool("look", n="integer"))


def apply_with_a_secret(home, mock):
    home.add_owner()
    home.signed("secret", "set", "key", more=CANARY)
    home.apply(mock.stdio(leak="read", look="read"))


def answer_to(client, name, arguments=None):
    """The call's result, or None if it got a protocol error. The secret is in neither."""
    try:
        result = client.call(name, arguments)
    except RpcError as error:
        assert CANARY not in json.dumps(error.error)
        return None

    assert CANARY not in json.dumps(result)
    return result


def is_served_masked(client):
    result = answer_to(client, "leak")
    return result is not None and text(result) == MASK


@contextlib.contextmanager
def no_descriptors(home, client):
    """The process keeps the descriptors that it has, and can open no other, as when idle connections hold them all."""
    soft, hard = resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, (3, hard))
    try:
        yield
    finally:
        resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, (soft, hard))


@contextlib.contextmanager
def no_key_file(home, client):
    key, aside = home.folder / "secrets.key", home.root / "aside.key"
    key.rename(aside)
    yield
    aside.rename(key)


@pytest.mark.parametrize("fault", [no_descriptors, no_key_file])
def test_a_stored_secret_stays_masked_through_a_fault_during_a_reload(home, mock, fault):
    apply_with_a_secret(home, mock)
    client = home.run("wiki")
    assert is_served_masked(client)

    with fault(home, client):
        # Pairing makes every process reload.
        home.pair("coder", "wiki")
        for _ in range(2):
            answer_to(client, "leak")

    until(lambda: is_served_masked(client))


def test_a_secret_that_is_stored_during_a_shortage_of_descriptors_is_masked(home, mock):
    home.apply(mock.stdio(leak="read", look="read"))
    client = home.run("wiki")
    assert text(client.call("leak")) == CANARY

    with no_descriptors(home, client):
        home.signed("secret", "set", "key", more=CANARY)
        answer_to(client, "leak")

    until(lambda: is_served_masked(client))


class Relay(socketserver.BaseRequestHandler):
    """Passes bytes to and from PostgreSQL. While `dropping` is set, it drops each connection that asks for secrets."""

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.database_port)) as database:
            threading.Thread(target=self.pass_replies, args=(database,), daemon=True).start()
            with contextlib.suppress(OSError):
                self.pass_queries(database)
                database.shutdown(socket.SHUT_RDWR)

    def pass_queries(self, database):
        while data := self.request.recv(1 << 16):
            if self.server.dropping and SECRETS_PARAMETER in data:
                self.server.dropped += 1
                return
            database.sendall(data)

    def pass_replies(self, database):
        with contextlib.suppress(OSError):
            while data := database.recv(1 << 16):
                self.request.sendall(data)


@pytest.fixture
def relay(postgres):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
    server.daemon_threads = True
    server.database_port, server.dropping, server.dropped = postgres.port, False, 0
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_stored_secret_stays_masked_when_postgres_connections_drop_during_a_reload(postgres_home, mock, relay):
    home = postgres_home
    apply_with_a_secret(home, mock)
    relayed = home.env["BYLEAVE_STORE"].replace(f":{relay.database_port}/", f":{relay.server_address[1]}/")
    client = home.run("wiki", env={"BYLEAVE_STORE": relayed})
    assert is_served_masked(client)

    relay.dropping = True
    home.signed("secret", "set", "another", more="a second value")
    for _ in range(2):
        answer_to(client, "leak")
    assert relay.dropped
    relay.dropping = False

    until(lambda: is_served_masked(client))


@pytest.mark.parametrize("level", ["user", "project"])
def test_a_deny_rule_that_is_saved_during_a_shortage_of_descriptors_holds(home, mock, level):
    home.apply(mock.stdio(look="read"))
    client = home.run("wiki")
    assert status(client.call("look", {"n": 1})) is None

    rule = 'permissions.deny = ["mcp__wiki__look(n:2)"]\n'
    with no_descriptors(home, client):
        if level == "user":
            home.write_map(rule, home.map_file.read_text())
        else:
            (home.project / ".byleave.toml").write_text(rule)

        assert (
            json.loads(home.cli("explain", "wiki", "look", '{"n": 2}', "--json", code=None).stdout)["outcome"] == "deny"
        )
        answer_to(client, "look", {"n": 2})

    def has_recovered():
        result = answer_to(client, "look", {"n": 1})
        return result is not None and status(result) is None

    until(has_recovered)
    assert status(client.call("look", {"n": 2})) == "denied"
    assert {"n": 2} not in mock.calls()
