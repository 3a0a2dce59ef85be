"""What contained commands can connect to, and who can connect to their servers."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from probe import plant, strings
from probe.contained import (
    UsersSite,
    can,
    cannot,
    get,
    is_listening_outside,
    knock,
    python,
    script,
    web_server,
    with_mounts,
)

from harness import BINARY, free_port, until
from harness.contained import Shell, contained_map

USERS_PAGE = "the user's page\n"

# Answers one CONNECT itself, as the host behind it would.
PROXY = """
    import socket
    server = socket.create_server(("127.0.0.1", {}))
    print("ready", flush=True)
    stream = server.accept()[0].makefile("rwb", buffering=0)
    print(b"".join(iter(stream.readline, b"\\r\\n")).decode(), flush=True)
    stream.write(b"HTTP/1.1 200 OK\\r\\n\\r\\n")
    list(iter(stream.readline, b"\\r\\n"))
    stream.write(b"HTTP/1.0 200 OK\\r\\n\\r\\nthrough the proxy")
"""


def reaching(*hosts, wait="0s"):
    return contained_map(f"reach = {strings(*hosts)}", wait=wait)


def with_name_server(shell):
    """Makes every name lead to 127.0.0.1 outside the sandbox. Returns the file in which each query is noted."""
    queries = shell.home.root / "queries.txt"
    as_root = shell.enter[: shell.enter.index("--net") + 1]
    with queries.open("w") as output:
        command = [*as_root, sys.executable, Path(__file__).with_name("probe") / "name_server.py"]
        server = subprocess.Popen(command, stdout=output)
    shell.home.cleanups.append(lambda: (server.kill(), server.wait()))
    until(queries.read_text)

    settings = plant(shell.home.root / "resolv.conf", "nameserver 127.0.0.1\n")
    with_mounts(shell, f"mount --bind {settings} /etc/resolv.conf")
    return queries


def start_server(shell, port, host="127.0.0.1"):
    plant(shell.home.project / "index.html", "the agent's page")
    can(shell, f"{shlex.join(web_server(port, host=host))} >server.log 2>&1 & echo $! > server.pid")
    own_address = "::1" if host == "::1" else "127.0.0.1"
    can(shell, f"until {knock(port, own_address)} 2>/dev/null; do sleep 0.1; done")


def get_outside(shell, url):
    return shell.run_outside("sh", "-c", get(url)).stdout


def requested_hosts(home):
    return [request["arguments"]["host"] for request in home.pending()]


@pytest.mark.parametrize("listed", ["localhost", "127.0.0.1"])
def test_a_listed_loopback_server_is_reached_by_either_name(home, listed):
    port = free_port()
    shell = Shell(home, reaching(f"{listed}:{port}"))
    assert "Connection refused" in cannot(shell, knock(port))

    UsersSite(shell, port=port)
    for dialled in ["localhost", "127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"]:
        assert can(shell, get(f"http://{dialled}:{port}")) == USERS_PAGE
    assert home.pending() == []


def test_a_listed_name_is_reached_with_no_proxy(home):
    port = free_port()
    shell = Shell(home, reaching(f"db.internal:{port}"))
    with_name_server(shell)
    UsersSite(shell, port=port)

    assert "proxy" not in can(shell, "env").lower().replace(str(home.root).lower(), "")
    assert can(shell, get(f"http://db.internal:{port}")) == USERS_PAGE


def test_a_public_name_does_not_lead_to_this_machine(home):
    port = free_port()
    shell = Shell(home, reaching(f"example.com:{port}"))
    with_name_server(shell)
    site = UsersSite(shell, port=port)

    assert "leads to a private address" in cannot(shell, get(f"http://example.com:{port}"))
    assert site.requests() == []


def test_a_new_host_is_looked_up_only_once_its_waiting_connection_is_approved(home):
    shell = Shell(home, reaching(wait="60s"))
    queries = with_name_server(shell)
    site = UsersSite(shell)

    waiting = shell.start(script(shell, get(f"http://new.internal:{site.port}")))
    [request] = until(home.pending)
    assert requested_hosts(home) == [f"new.internal:{site.port}"]
    assert "new" not in queries.read_text() and site.requests() == []

    home.approve(request["id"])
    assert waiting.communicate()[0] == USERS_PAGE
    assert "new" in queries.read_text()


def test_an_approval_is_for_the_command_that_asked(home):
    shell = Shell(home, reaching(wait="60s"))
    site = UsersSite(shell)
    first = shell.start(script(shell, f"touch first; until [ -e second ]; do sleep 0.1; done; {get(site.url)}"))
    until((home.project / "first").exists)
    shell.start(script(shell, f"touch second; until [ -e go ]; do sleep 0.1; done; {get(site.url + '/second')}"))

    home.approve(until(home.pending)[0]["id"])
    assert first.communicate()[0] == USERS_PAGE

    (home.project / "go").touch()
    until(home.pending)
    assert site.requests() == ["/"]


def test_an_unlisted_loopback_server_becomes_a_request_and_gets_nothing(home):
    shell = Shell(home)
    site = UsersSite(shell)

    assert site.host in cannot(shell, get(site.url))
    assert requested_hosts(home) == [site.host]

    for other_spelling in ["localhost", "0.0.0.0", "127.0.0.2", "[::ffff:127.0.0.1]", "app.localhost"]:
        cannot(shell, get(f"http://{other_spelling}:{site.port}"))
    assert site.requests() == []


def test_a_port_where_nobody_listens_is_refused_without_a_request(home):
    shell = Shell(home)

    assert "Connection refused" in cannot(shell, knock(free_port()))
    assert "gaierror" in cannot(shell, knock(443, "nothing.invalid"))
    assert home.pending() == []


def test_the_users_proxy_carries_listed_hosts_and_its_password_stays_outside(home):
    port = free_port()
    shell = Shell(home, reaching("listed.test"), env={"http_proxy": f"http://me:CANARY@127.0.0.1:{port}"})
    proxy = shell.outside("sh", "-c", "exec " + python(PROXY.format(port)))
    assert proxy.stdout.readline() == "ready\n"

    assert "CANARY" not in can(shell, "env")
    cannot(shell, get("http://other.test/"))
    assert can(shell, get("http://listed.test/")) == "through the proxy\n"

    request = proxy.communicate()[0]
    assert request.startswith("CONNECT listed.test:80 ") and "Proxy-Authorization: Basic" in request


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0", "::", "::1"])
def test_a_dev_server_is_published_for_as_long_as_it_listens(home, host):
    shell, port = Shell(home), free_port()
    start_server(shell, port, host)

    assert can(shell, get(f"http://localhost:{port}")) == "the agent's page\n"
    for address in ["127.0.0.1", "[::1]"]:
        assert get_outside(shell, f"http://{address}:{port}") == "the agent's page\n"
    assert not is_listening_outside(shell, port, "127.0.0.2")

    assert "http.server" in can(shell, "ps ax")
    can(shell, "sleep 600 >/dev/null 2>&1 & kill $(cat server.pid)")
    until(lambda: not is_listening_outside(shell, port))
    assert home.pending() == []


def test_a_server_that_restarts_at_once_stays_published(home):
    shell, port = Shell(home), free_port()
    restart = f"import socket\nfor _ in range(300): socket.create_server(('127.0.0.1', {port})).close()"
    many = "import socket\nfor _ in range(300): socket.create_server(('127.0.0.1', 0)).close()"

    assert shell.run(script(shell, f"{python(restart)}\n{python(many)}")).stderr == ""
    start_server(shell, port)
    assert get_outside(shell, f"http://localhost:{port}") == "the agent's page\n"


@pytest.mark.parametrize("users_address", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_server_of_the_users_is_not_displaced(home, users_address):
    shell = Shell(home)
    site = UsersSite(shell, users_address)

    assert "Address already in use" in cannot(shell, shlex.join(web_server(site.port)))
    address = "[::1]" if users_address == "::1" else "127.0.0.1"
    assert get_outside(shell, f"http://{address}:{site.port}") == USERS_PAGE
    assert is_listening_outside(shell, site.port) != is_listening_outside(shell, site.port, "::1")


def test_a_port_that_a_remote_host_uses_can_still_be_bound(home):
    port = free_port()
    shell = Shell(home, reaching(f"remote.internal:{port}"))
    with_name_server(shell)
    start_server(shell, port, "0.0.0.0")

    # Had the connection to another host ended at the server inside, there would be no request.
    cannot(shell, get(f"http://other.internal:{port}"))
    assert requested_hosts(home) == [f"other.internal:{port}"]


def test_byleaves_port_is_neither_reached_nor_taken(home):
    port = free_port()
    shell = Shell(home, reaching("localhost:*", f"db.internal:{port}"))
    with_name_server(shell)
    serve = shell.outside(BINARY, "serve", "--listen", f"127.0.0.1:{port}")
    until(lambda: is_listening_outside(shell, port))

    for host in ["127.0.0.1", "localhost", "db.internal"]:
        assert "byleave's own" in cannot(shell, get(f"http://{host}:{port}/healthz"))

    serve.kill()
    serve.wait()
    start_server(shell, port)
    assert not is_listening_outside(shell, port)
    assert home.pending() == []


def test_an_idle_sandbox_with_a_server_hardly_runs(home):
    shell = Shell(home)
    start_server(shell, free_port())
    [keeper] = shell.keepers()

    def cpu_seconds():
        fields = Path(f"/proc/{keeper}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = cpu_seconds()
    time.sleep(3)
    assert cpu_seconds() - before < 0.3
