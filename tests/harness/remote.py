"""A mock behind each kind of HTTP server, with sessions, streams and TLS, and a proxy to put before it."""

import collections
import contextlib
import json
import queue
import re
import secrets
import select
import socket
import ssl
import subprocess
import sys
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .clients import MODERN
from .mock import SERVER

TRANSPORTS = ["stdio", "json", "stream", "sse"]
Request = collections.namedtuple("Request", "verb path headers message port")


def launch(home, mock, transport, keys="", **rows):
    """The mock's part of a map, on one of TRANSPORTS. Over HTTP, `mock.remote` is its server."""
    if transport == "stdio":
        return mock.stdio(keys, **rows)
    mock.remote = Remote(home, mock, transport)
    return mock.remote.table(keys, **rows)


def raw_reply(line, filler=0):
    """A tool's body that answers with these very bytes. ID stands for the request's id, and FILLER for so many x's."""
    return f"""
requests = [json.loads(json.loads(line)["raw"]) for line in open(FOLDER + "/received.jsonl")]
request_id = [request["id"] for request in requests if request.get("method") == "tools/call"][-1]
sys.stdout.buffer.write({line!r}.replace(b"ID", b"%d" % request_id).replace(b"FILLER", b"x" * {filler}) + b"\\n")
sys.stdout.flush()
time.sleep(600)"""


class Loopback(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, home, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        home.cleanups += [self.server_close, self.shutdown]

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, address)


class Remote(Loopback):
    """Relays a mock's stdio. `style` says how: "json" and "stream" are Streamable HTTP, and "sse" is HTTP+SSE.

    With "json", whatever is not an answer goes on the general stream; with "stream", on the newest call's.
    `general` has each session's queue for that stream, which keeps what is said before the stream is opened.
    `intercept(handler, request)` may answer a request itself, and then returns true.
    """

    def __init__(self, home, mock, style, tls=None):
        super().__init__(home, RemoteHandler, tls)
        self.mock, self.style, self.intercept = mock, style, lambda *_: False
        self.url = f"{'https://localhost' if tls else 'http://127.0.0.1'}:{self.server_port}/mcp"
        self.requests, self.sessions, self.streams, self.waiting = [], set(), [], {}
        self.general, self.writing = {}, threading.Lock()
        self.child = subprocess.Popen(
            [sys.executable, "-S", SERVER, mock.folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1 << 20
        )
        home.cleanups += [self.child.wait, self.child.kill, self.end_streams]
        threading.Thread(target=self.route, daemon=True).start()

    def table(self, keys="", **rows):
        return self.mock.table(f'url = "{self.url}"', keys, rows)

    def posts(self, method):
        return [request for request in self.requests if request.message.get("method") == method]

    def end_streams(self):
        for stream in [*self.streams, *self.waiting.values()]:
            stream.put(None)

    def forward(self, body):
        with self.writing:
            self.child.stdin.write(body.strip() + b"\n")
            self.child.stdin.flush()

    def route(self):
        # The lines may be broken on purpose, so they are searched and not parsed.
        for line in self.child.stdout:
            is_answer = b'"method"' not in line[:80]
            named = re.search(rb'(?:"id|/subscriptionId)": (\d+)', line[:200] + line[-200:])
            if named and self.style != "sse":
                streams = [self.waiting.get(int(named[1]), queue.Queue())]
            elif self.style == "stream" and self.waiting:
                streams = list(self.waiting.values())[-1:]
            else:
                streams = list(self.streams if self.style == "sse" else self.general.values())
            for stream in streams:
                stream.put(line.strip())
                if is_answer and self.style != "sse":
                    stream.put(None)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self, code, body=b"", **headers):
        self.send_response(code)
        for name, value in ({"Content_Type": "application/json", "Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass


class RemoteHandler(Handler):
    def serve(self):
        remote, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        message = json.loads(body or "{}")
        request = Request(self.command, self.path, self.headers, message, self.client_address[1])
        remote.requests.append(request)
        if remote.intercept(self, request):
            return
        if remote.style == "sse":
            return self.serve_old(body)
        opens = message.get("method") == "initialize"
        needs_session = remote.mock.script.get("revision") != MODERN and not opens
        if needs_session and self.headers["Mcp-Session-Id"] not in remote.sessions:
            return self.respond(404 if self.headers["Mcp-Session-Id"] else 400)
        if self.command == "GET":
            return self.listen()
        if "id" not in message or "method" not in message:
            remote.forward(body) if body else remote.sessions.discard(self.headers["Mcp-Session-Id"])
            return self.respond(202)
        headers = {"Mcp-Session-Id": secrets.token_hex(8)} if opens else {}
        for session in headers.values():
            remote.sessions.add(session)
            remote.general[session] = queue.Queue()
        lines = remote.waiting[message["id"]] = queue.Queue()
        remote.forward(body)
        try:
            if remote.style == "json":
                return self.respond(200, lines.get() or b"", **headers)
            self.stream(self.events(lines), headers)
        finally:
            if remote.waiting.get(message["id"]) is lines:
                del remote.waiting[message["id"]]

    do_GET = do_POST = do_DELETE = serve

    def serve_old(self, body):
        if self.command == "GET":
            return self.listen(b"event: endpoint\ndata: /messages?session=1\n\n")
        if self.path != "/messages?session=1":
            return self.respond(405)
        self.server.forward(body)
        self.respond(202, b"Accepted")

    def listen(self, *opening):
        lines = self.server.general.get(self.headers["Mcp-Session-Id"], queue.Queue())
        self.server.streams.append(lines)
        try:
            self.stream(self.events(lines, *opening))
        finally:
            self.server.streams.remove(lines)

    def events(self, lines, *opening):
        """Ends with the lines, or when the client hangs up."""
        yield from opening
        while not select.select([self.connection], [], [], 0)[0]:
            with contextlib.suppress(queue.Empty):
                if (line := lines.get(timeout=0.05)) is None:
                    return
                yield b"event: message\r\ndata: " + line + b"\r\n\r\n"

    def stream(self, events, headers=None):
        self.send_response(200)
        for header in {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked", **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        for event in events:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")
        return True


class Proxy(Loopback):
    """Sends whatever it is asked for to one loopback port. `seen` has each connection's first request."""

    def __init__(self, home, port):
        super().__init__(home, ProxyHandler)
        self.port, self.seen = port, []


class ProxyHandler(Handler):
    rbufsize = 0

    def relay(self):
        self.server.seen.append((self.command, urllib.parse.urlsplit(self.path).netloc or self.path, self.headers))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.port)) as server:
            if self.command == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                head = [self.requestline, *(f"{name}: {value}" for name, value in self.headers.items()), "", ""]
                server.sendall("\r\n".join(head).encode())
            other = {server: self.connection, self.connection: server}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    do_CONNECT = do_GET = do_POST = do_DELETE = relay


def certify(folder, name="localhost"):
    """A server's TLS context for `name`, and the file of the authority that vouches for it."""
    folder.mkdir()
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1"]
    authority = ["-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.pem"]
    server = ["-subj", f"/CN={name}", "-keyout", "key.pem", "-out", "cert.pem", "-CA", "ca.pem", "-CAkey", "ca.key"]
    server += ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE"]
    for arguments in authority, server:
        subprocess.run(new + arguments, cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context, str(folder / "ca.pem")
