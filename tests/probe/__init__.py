"""What the sandbox's tests share: a server that runs shell commands, and a small web site."""

import http.server
import json
import sys
import threading
from pathlib import Path

from harness import BINARY, StdioClient, status, text

PYTHON_PROBE, NODE_PROBE = (Path(__file__).with_name(name) for name in ("probe.py", "probe.js"))

# Each of these runs a command in a user namespace of its own, and changes nothing outside it.
ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
FORBID_NAMESPACES = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
NO_NAMESPACES = ["unshare", "--map-root-user", "sh", "-c", FORBID_NAMESPACES, "sh"]


def strings(*values):
    return json.dumps([str(value) for value in values])


class Probe:
    """Applies a map with one confined server, and connects to it. `under` wraps `byleave run`."""

    def __init__(self, home, keys="", launch=(sys.executable, "-S", PYTHON_PROBE), writes=False, under=(), env=None):
        rows = ['look = { effect = "read", arguments = {} }']
        rows += ['change = { effect = "write", arguments = {} }'] * writes
        command = f'command = "{launch[0]}"\nargs = {strings(*launch[1:])}'
        applied = home.apply("[servers.probe]", command, keys, "[servers.probe.tools]", *rows, env=env)
        assert "cannot read the tools" not in applied.stderr, applied.stderr
        with home.stderr_file.open("a") as stderr:
            popen = {"env": home.env | (env or {}), "cwd": home.project, "stderr": stderr}
            self.client = StdioClient([*under, BINARY, "run", "probe"], **popen).open()
        home.cleanups.append(self.client.close)

    def attempt(self, script, succeeds):
        result = self.client.call("look", {"script": script})
        assert status(result) is None and result["isError"] != succeeds, f"{script}: {text(result)}"
        return text(result)

    def can(self, script):
        return self.attempt(script, True)

    def cannot(self, script):
        return self.attempt(script, False)


class Site:
    """Serves `pages` on loopback and records each path. A page is bytes, or the address to redirect to."""

    def __init__(self, home, pages=None):
        self.pages, self.requests = pages or {"/": b"<html><title>Hello</title><p>hello</p></html>"}, []
        site = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append(self.path)
                page = site.pages.get(self.path)
                body = page if isinstance(page, bytes) else b""
                self.send_response(404 if page is None else 200 if body else 302)
                self.send_header(*(("Location", page) if isinstance(page, str) else ("Content-Type", "text/html")))
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body)

            def do_HEAD(self):
                self.send_error(405)

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        home.cleanups.append(server.shutdown)
        self.port = server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"


def plant(path, content="CANARY"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path
