"""Running `serve` for a team: metrics, traces, stopping, TLS and a user of its own."""

import configparser
import http.client
import json
import os
import shlex
import shutil
import signal
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BINARY, MODERN, OWNER, PASSPHRASE, ROOT, decision, free_port, status, text, until
from harness.notes import collector, notes_server
from harness.postgres import Postgres

TRACE, SPAN = "4bf92f3577b34da6a3ce929d8e0e4736", "00f067aa0ba902b7"


def get(port, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def coder(home, server):
    return server.client(home.pair("coder", "notes", grants=["notes:send"]), "/mcp/notes", revision=MODERN)


def test_metrics_count_calls_for_whoever_has_the_token(home):
    notes_server(home)
    assert get(home.serve().port, "/metrics")[0] == 404
    server = home.serve(env={"BYLEAVE_METRICS_TOKEN": "scraper"})
    client = coder(home, server)
    for tool, arguments in [("read", {}), ("read", {}), ("read", {"text": "secret"}), ("post", {})]:
        client.call(tool, arguments)
    assert client.start_call("invented").exception()

    assert get(server.port, "/metrics") == get(server.port, "/metrics", Authorization="Bearer other") == (401, "")
    metrics = get(server.port, "/metrics", Authorization="Bearer scraper")[1]
    read = 'byleave_calls_total{method="tools/call",server="notes",tool="read"'
    assert {
        f'{read},verdict="allow",outcome="ok"}} 2',
        f'{read},verdict="deny",outcome="denied"}} 1',
        "byleave_pending_requests 1",
        "byleave_store_up 1",
    } <= set(metrics.splitlines())
    assert 'byleave_call_duration_seconds_count{server="notes"}' in metrics and "invented" not in metrics


def test_a_span_continues_the_callers_trace(home):
    mock, traces = notes_server(home), collector(home)
    settings = {"EXPORTER_OTLP_ENDPOINT": traces.url, "EXPORTER_OTLP_HEADERS": "x-key=a%20b", "SERVICE_NAME": "gate"}
    client = home.run("notes", env={f"OTEL_{name}": value for name, value in settings.items()})
    client.call("read", {"text": "CANARY"}, _meta={"traceparent": f"00-{TRACE}-{SPAN}-01"})
    client.call("read", _meta={"traceparent": f"00-{TRACE}-{SPAN}-00"})
    client.call("post", _meta={"traceparent": "nonsense"})
    client.close()

    batches = [batch for _, _, body in traces.posts for batch in body["resourceSpans"]]
    continued, fresh = [span for batch in batches for span in batch["scopeSpans"][0]["spans"]]
    assert (traces.posts[0][0], traces.posts[0][1]["x-key"]) == ("/v1/traces", "a b")
    assert {"key": "service.name", "value": {"stringValue": "gate"}} in batches[0]["resource"]["attributes"]
    assert (continued["traceId"], continued["parentSpanId"], continued["name"]) == (TRACE, SPAN, "tools/call read")
    assert int(continued["startTimeUnixNano"]) < int(continued["endTimeUnixNano"])
    assert fresh["traceId"] != TRACE and "parentSpanId" not in fresh
    assert {"key": "byleave.verdict", "value": {"stringValue": "ask"}} in fresh["attributes"]
    assert "CANARY" not in json.dumps(batches)
    assert TRACE in mock.received("tools/call")[0]["params"]["_meta"]["traceparent"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_finishes_running_calls_releases_held_ones_and_signs_the_log(home, stop):
    mock = notes_server(home, approval='wait = "1h"')
    server = home.serve()
    client = coder(home, server)
    request = decision(client.call("post"))["id"]
    held = client.start_call("post", _meta={"progressToken": "held"})
    assert client.notifications.get(timeout=60)["params"]["progressToken"] == "held"
    running = client.start_call("slow", {"seconds": 1})
    until(mock.calls)
    server.send_signal(stop)

    assert text(running.result(60)) == "done"
    assert decision(held.result(60))["id"] == request and status(held.result()) == "confirmation_required"
    assert server.wait(60) == 0
    assert [call["outcome"] for call in home.log("--tool", "slow")] == ["ok"]
    report = json.loads(home.cli("log", "verify", "--json").stdout)
    assert report["signed_through"] == report["records"]


def certificate_for_localhost(folder):
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    extensions = "-addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*f"{command} {extensions}".split(), "-out", certificate, "-keyout", key], check=True)
    return certificate, key


def test_serve_speaks_tls(home):
    notes_server(home)
    certificate, key = certificate_for_localhost(home.root)
    server = home.serve("--tls-certificate", certificate, "--tls-key", key)
    trust = ssl.create_default_context(cafile=certificate)
    connection = http.client.HTTPSConnection("localhost", server.port, context=trust)
    connection.request("GET", "/readyz")
    assert connection.getresponse().read() == b"ready\n"


def test_postgres_over_tls_must_prove_its_name(home):
    postgres = Postgres()
    home.cleanups.append(postgres.close)
    postgres.stop()
    certificate, key = certificate_for_localhost(postgres.folder)
    os.chown(key, postgres.data.stat().st_uid, -1)
    postgres.settings |= {"ssl": "on", "ssl_cert_file": certificate, "ssl_key_file": key}
    postgres.start()
    by_address = postgres.database() + "?sslmode=require"
    by_name, trusting = by_address.replace("127.0.0.1", "localhost"), {"SSL_CERT_FILE": str(certificate)}
    home.cli("log", "verify", env=trusting | {"BYLEAVE_STORE": by_name})
    for env in ({"BYLEAVE_STORE": by_name}, trusting | {"BYLEAVE_STORE": by_address}):
        assert "certificate" in home.cli("log", "verify", env=env, code=2).stderr


def test_under_the_systemd_unit_the_agents_user_cannot_reach_the_store(home):
    """Runs the unit's command as systemd would: its user, folder, mode, umask and environment."""
    unit = configparser.ConfigParser()
    unit.read(ROOT / "deploy/byleave.service")
    service, port = unit["Service"], free_port()
    assert service["User"] == "byleave"
    # Anyone but root borrows two users from /etc/subuid.
    as_root = [] if os.geteuid() == 0 else ["unshare", "--map-auto", "--map-root-user"]
    as_service, as_agent = ([*as_root, "setpriv", f"--reuid={n}", f"--regid={n}", "--clear-groups"] for n in (901, 902))

    machine = Path(tempfile.mkdtemp(prefix="byleave-unit-"))
    home.cleanups.append(lambda: subprocess.run([*as_root, "rm", "-rf", machine], check=True))
    machine.chmod(0o755)
    binary, state = shutil.copy(BINARY, machine), machine / "state"
    subprocess.run([*as_root, "install", "-d", "-o901", f"-m{service['StateDirectoryMode']}", state], check=True)
    settings = service["Environment"].replace(f"/var/lib/{service['StateDirectory']}", str(state))
    env = dict(setting.split("=") for setting in settings.split()) | {"PATH": os.environ["PATH"]}
    options = {"env": env, "cwd": "/", "umask": int(service["UMask"], 8)}

    store, signed = env["BYLEAVE_HOME"], ["--as", OWNER, "--passphrase-stdin"]
    for step, stdin in [
        ([binary, "person", "add", OWNER, "--passphrase-stdin"], PASSPHRASE),
        (["tee", f"{store}/byleave.toml"], f'approver = "{OWNER}"'),
        ([binary, "apply", "--yes", *signed], PASSPHRASE),
    ]:
        subprocess.run([*as_service, *step], input=stdin, text=True, check=True, **options)
    command = [*as_service, binary, *shlex.split(service["ExecStart"])[1:], "--listen", f"127.0.0.1:{port}"]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, **options)
    home.cleanups.append(lambda: (subprocess.run([*as_root, "kill", str(server.pid)]), server.wait()))
    assert str(port).encode() in server.stderr.readline()
    assert get(port, "/readyz")[0] == 200

    for attempt in [
        ["cat", f"{store}/byleave.db"],
        ["tee", "-a", f"{store}/byleave.db"],
        ["touch", f"{store}/byleave.toml"],
        ["cat", f"/proc/{server.pid}/environ"],
        [binary, "log"],
    ]:
        tried = subprocess.run([*as_agent, *attempt], input="", capture_output=True, text=True, **options)
        assert tried.returncode != 0 and "Permission denied" in tried.stderr, attempt
    subprocess.run([*as_service, binary, "log", "verify"], check=True, **options)
