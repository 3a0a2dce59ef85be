"""Uses one real server directly, and then through `init` and byleave. It prints what each gave, as JSON.

Run it with `isolated`, as `python -m harness.real_server NAME WAY FOLDER`. NAME is a table of `launches.toml`, and
WAY is `installed` or `fetched`.
"""

import json
import shutil
import sqlite3
import ssl
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from . import registry
from .clients import StdioClient, decision
from .home import BINARY, OWNER, PASSPHRASE, PEERS, ROOT, Home, peer

LAUNCHES = ROOT / "tests/peers/servers/launches.toml"
PROJECT_FILES = {
    "notes.txt": "remember the milk",
    "graph.jsonl": '{"type": "entity", "name": "Ada", "entityType": "mathematician", "observations": []}',
    "package.json": '{"dependencies": {"next": "15.1.0"}}',
    "tsconfig.json": '{"compilerOptions": {"baseUrl": ".", "paths": {"@/*": ["./*"]}}}',
    "components.json": json.dumps(
        {
            "style": "new-york",
            "tailwind": {"css": "app.css", "baseColor": "zinc"},
            "aliases": {"components": "@/components", "utils": "@/utils"},
            "registries": {"@acme": "https://ui.example.com/{name}.json"},
        }
    ),
    "kubeconfig": json.dumps(
        {
            "current-context": "a",
            "clusters": [{"name": "a", "cluster": {"server": "http://127.0.0.1:6443"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        }
    ),
}


def fill_project(project):
    for name, content in PROJECT_FILES.items():
        (project / name).write_text(content)
    subprocess.run(["git", "init", "--quiet", project], check=True)

    database = sqlite3.connect(project / "shop.db")
    database.executescript("CREATE TABLE fruit (name text); INSERT INTO fruit VALUES ('quince')")
    database.close()


def stand_in_for(api, folder):
    """Serves the answers on loopback under their hosts' names, and returns the variables that a server needs."""
    hosts = sorted({place.split("/")[0] for place in api})
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    names = ["-subj", "/CN=stand-in", "-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)]
    subprocess.run([*request, *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)

    # `isolated` gives this process mounts of its own.
    (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(hosts)}\n")
    subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked = self.headers["Host"] + self.path
            answer = next((answer for place, answer in api.items() if asked.startswith(place)), None)
            body = (answer if isinstance(answer, str) else json.dumps(answer)).encode()

            self.send_response(404 if answer is None else 200)
            self.send_header("Content-Type", "text/html" if isinstance(answer, str) else "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ThreadingHTTPServer(("127.0.0.1", 443), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    # The sandbox lets a public name lead to loopback only if the launch names that address too.
    trust = dict.fromkeys(["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], str(certificate))
    return trust | {"STAND_IN": "https://127.0.0.1"}


def use(client, case, home):
    """The names of the tools, and the answer to the case's call. A call that asks is approved."""
    seen = {"tools": sorted(client.tools())}
    if "call" not in case:
        return seen

    result = client.call(*case["call"])
    seen["asked"] = decision(result).get("status") == "confirmation_required"
    if seen["asked"]:
        home.approve(decision(result)["id"])
        result = client.resume(decision(result)["id"])

    seen["answer"] = {key: result.get(key) for key in ("content", "structuredContent")}
    seen["failed"] = bool(result.get("isError"))
    return seen


def compare(name, way, folder):
    home = Home(folder)
    fill_project(home.project)

    launches = LAUNCHES.read_text().replace("PROJECT", str(home.project)).replace("CHROMIUM", peer("chromium"))
    case = tomllib.loads(launches)[name]
    env = case.get("env", {}) | (stand_in_for(case["api"], home.root) if "api" in case else {})
    capabilities = case.get("capabilities")

    launch = case["launch"]
    installed = f"{PEERS}/servers/bin:{PEERS}/servers/node/node_modules/.bin:{home.env['PATH']}"
    if way == "installed":
        home.env["PATH"] = installed
    else:
        runner = case["fetched"].split()
        home.env |= registry.serve(runner[0], Path(shutil.which(launch[0], path=installed)))
        launch = runner + launch[1:]

    client = StdioClient(launch, capabilities=capabilities, env=home.env | env, cwd=home.project).open()
    direct = use(client, case, home)
    client.close()

    entry = {"command": launch[0], "args": launch[1:], "env": env}
    config = home.user / ".cursor/mcp.json"
    config.parent.mkdir()
    config.write_text(json.dumps({"mcpServers": {"it": entry}}))
    # Fetching a large server can take longer than `home.cli` waits.
    init = [BINARY, "init", "--yes", "--as", OWNER, "--passphrase-stdin"]
    options = {"env": home.env, "cwd": home.project, "stdout": subprocess.DEVNULL}
    subprocess.run(init, input=PASSPHRASE + "\n", text=True, check=True, **options)

    routed = use(home.run("it", capabilities=capabilities), case, home)
    keys = tomllib.loads(home.map_file.read_text())["servers"]["it"]
    print(home.stderr_file.read_text()[-4000:], file=sys.stderr)
    return {"direct": direct, "routed": routed, "keys": keys}


if __name__ == "__main__":
    print(json.dumps(compare(*sys.argv[1:])))
