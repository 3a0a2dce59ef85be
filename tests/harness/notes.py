"""One small server and map for the tests of the log, replicas and operations."""

import http.server
import json
import threading

from .mock import tool

UNLIMITED = 'rate = "1000000/s"'


def notes_server(home, *more, approval='wait = "0s"'):
    """Applies a map in which `read`, `slow` and `save` run, `post` asks, and `read` of "secret" is denied."""
    slow = tool("slow", "time.sleep(args['seconds'])\nreturn 'done'", n="number", seconds="number")
    mock = home.mock("notes", *(tool(name, n="number", text="string") for name in ("read", "save", "post")), slow)
    rows = {
        "read": f'{{ effect = "read", {UNLIMITED} }}',
        "slow": f'{{ effect = "read", {UNLIMITED} }}',
        "save": f'{{ effect = "write", mode = "allow", {UNLIMITED} }}',
        "post": f'{{ effect = "send", {UNLIMITED} }}',
    }
    rules = """
        [permissions]
        deny = [{ tool = "mcp__notes__read", when = "has(args.text) && args.text == 'secret'" }]
    """
    home.apply('approver = "dana"', mock.http(**rows), rules, f"[approval]\n{approval}", *more)
    return mock


def collector(home):
    """A loopback server that keeps each POST as (path, headers, JSON) in `posts`, and answers with `status`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = json.loads(self.rfile.read(int(self.headers["content-length"]))), server.status
            server.posts.append((self.path, self.headers, body))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.posts, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    home.cleanups.append(server.shutdown)
    return server
