"""The official conformance suite, through `byleave serve`, against a server of either era."""

import json
import re
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from harness import MODERN, PEERS, conformance_server, peer

HANDSHAKE = "2025-11-25"
UNSCORED = {
    MODERN: ["http-header-validation", "http-custom-header-server-validation"],
    HANDSHAKE: ["server-session-lifecycle"],
}
# docs/protocol.md gives the reason for each.
UNBRIDGEABLE = {
    "input-required-result-basic-elicitation",
    "input-required-result-multiple-input-requests",
}
# Both read one `subscriptions/listen` stream, which the suite closes after 800 ms. A busy machine can miss that.
CHECKS_WITHIN_800_MS = {
    "sep-2575-server-sends-subscription-ack",
    "sep-2575-server-tags-subscription-id",
}
MAX_RERUNS = 5


class Relay(socketserver.BaseRequestHandler):
    """Adds the bearer header, for which the suite has no option. Every other byte passes as it is."""

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.gateway_port)) as gateway:
            gateway.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.copy, args=(gateway, self.request, b""), daemon=True).start()
            self.copy(self.request, gateway, f"Authorization: Bearer {self.server.secret}\r\n".encode())

    def copy(self, source, target, header):
        try:
            while data := source.recv(1 << 16):
                target.sendall(data.replace(b" HTTP/1.1\r\n", b" HTTP/1.1\r\n" + header))
            target.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass


def serve_fixture(home, revision):
    rows = "\n".join(f'{name} = {{ effect = "read" }}' for name in conformance_server.TOOLS)
    home.apply(
        f"""
        [servers.fixture]
        command = {json.dumps(sys.executable)}
        args = {json.dumps(["-S", conformance_server.__file__, revision])}
        sandbox = false
        resources = ["test://**"]
        prompts = ["*"]
        may_request = ["sampling", "elicitation", "roots"]
        [servers.fixture.tools]
        """,
        rows,
    )
    secret, gateway = home.pair("suite", "fixture"), home.serve()
    # The fixture's start is then not part of the first scenario's time.
    gateway.client(secret, "/mcp/fixture").call("test_simple_text")
    relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
    relay.daemon_threads, relay.secret, relay.gateway_port = True, secret, gateway.port
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    home.cleanups += [relay.server_close, relay.shutdown]
    return f"http://127.0.0.1:{relay.server_address[1]}/mcp/fixture"


def run_suite(home, url, *selection):
    """For every scenario that ran, the message of each failed check by the check's id."""
    results, failures = Path(tempfile.mkdtemp(dir=home.root)), {}
    command = [peer("conformance"), "server", "--url", url, *selection, "-o", results]
    subprocess.run(command, env=home.env, capture_output=True)
    for file in results.glob("server-*/checks.json"):
        scenario = re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]
        checks = json.loads(file.read_text())
        failures[scenario] = {
            check["id"]: check.get("errorMessage") for check in checks if check["status"] == "FAILURE"
        }
    return failures


def may_only_be_late(failed_checks):
    return bool(failed_checks) and failed_checks.keys() <= CHECKS_WITHIN_800_MS


def scored_scenarios(revision):
    requirements = PEERS / f"node/node_modules/@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    return re.findall(r"^  - (\S+)", requirements.read_text().split("\nserver:")[1].split("\nclient:")[0], re.MULTILINE)


@pytest.mark.parametrize("server", [MODERN, HANDSHAKE])
@pytest.mark.parametrize(("client", "count"), [(MODERN, 37), (HANDSHAKE, 30)])
def test_every_scenario_passes(home, client, count, server):
    url, scored = serve_fixture(home, server), scored_scenarios(client)
    assert len(scored) == count
    expected = UNBRIDGEABLE if (client, server) == (MODERN, HANDSHAKE) else set()

    failures = run_suite(home, url, "--requirements", client)
    for scenario in {*scored, *UNSCORED[client]} - expected:
        for _ in range(MAX_RERUNS):
            if not may_only_be_late(failures[scenario]):
                break
            failures |= run_suite(home, url, "--scenario", scenario, "--spec-version", client)

        assert not failures[scenario], scenario

    assert all(failures[scenario] for scenario in expected)
