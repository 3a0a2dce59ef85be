"""Small MCP clients that send exactly what a test gives them."""

import http.client
import itertools
import json
import queue
import subprocess
import threading
import urllib.parse
from concurrent.futures import Future

MODERN = "2026-07-28"
TIMEOUT = 90


class RpcError(Exception):
    def __init__(self, error, http_status=None):
        super().__init__(error)
        self.error, self.code, self.http_status = error, error.get("code"), http_status


def decision(result):
    return result.get("_meta", {}).get("byleave/decision", {})


def status(result):
    """byleave's own status, or None for a result that came from the server."""
    return decision(result).get("status")


def text(result):
    return "\n".join(block.get("text", "") for block in result["content"])


class Client:
    """`answer(method, params)` replies to a server's requests. `notifications` is a queue of whole messages."""

    def __init__(self, revision, capabilities, answer):
        self.revision, self.capabilities, self.answer = revision, capabilities or {}, answer
        self.notifications = queue.Queue()
        self.ids = itertools.count(1)
        self.info = {"name": "byleave-tests", "version": "1"}

    def open(self):
        if self.revision != MODERN:
            params = {"protocolVersion": self.revision, "capabilities": self.capabilities, "clientInfo": self.info}
            self.initialized = self.request("initialize", params)
            self.notify("notifications/initialized")
        return self

    def message(self, method, params=None):
        params = dict(params or {})
        if self.revision == MODERN:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
                "io.modelcontextprotocol/clientInfo": self.info,
                **params.get("_meta", {}),
            }
        return {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}

    def request(self, method, params=None):
        return self.start(method, params).result(TIMEOUT)

    def notify(self, method, params=None):
        self.send({"jsonrpc": "2.0", "method": method, "params": params or {}})

    def call(self, tool, arguments=None, **params):
        return self.start_call(tool, arguments, **params).result(TIMEOUT)

    def start_call(self, tool, arguments=None, **params):
        """A Future of the result; its `id` is the request's."""
        return self.start("tools/call", {"name": tool, "arguments": arguments or {}, **params})

    def resume(self, request_id):
        return self.call("byleave_resume", {"id": request_id})

    def tools(self):
        """The listed tools by name, without byleave's own."""
        return {t["name"]: t for t in self.request("tools/list")["tools"] if not t["name"].startswith("byleave_")}

    def take(self, message, future, http_status=None):
        if "method" not in message:
            if "error" in message:
                future.set_exception(RpcError(message["error"], http_status))
            else:
                future.set_result(message["result"])
        elif "id" not in message:
            self.notifications.put(message)
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
            if self.answer:
                reply = {"result": self.answer(message["method"], message.get("params", {}))}
            self.send({"jsonrpc": "2.0", "id": message["id"], **reply})


class StdioClient(Client):
    """Replies that no `start` waits for, as after `send`, go to the queue `replies`."""

    def __init__(self, command, revision="2025-11-25", capabilities=None, answer=None, **popen):
        super().__init__(revision, capabilities, answer)
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **popen)
        self.waiting, self.replies, self.writing = {}, queue.Queue(), threading.Lock()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        for line in self.process.stdout:
            message = json.loads(line)
            is_reply = isinstance(message, list) or "method" not in message
            future = self.waiting.pop(message.get("id"), None) if is_reply and isinstance(message, dict) else None
            if is_reply and future is None:
                self.replies.put(message)
            else:
                self.take(message, future)
        for future in list(self.waiting.values()):
            future.set_exception(EOFError("the process closed its output"))

    def send(self, message):
        """Takes a message, or the bytes of one."""
        with self.writing:
            self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
            self.process.stdin.flush()

    def start(self, method, params=None):
        message, future = self.message(method, params), Future()
        future.id = message["id"]
        self.waiting[future.id] = future
        self.send(message)
        return future

    def close(self):
        try:
            self.process.stdin.close()
            self.process.wait(10)
        except (OSError, subprocess.TimeoutExpired):
            self.process.kill()
            self.process.wait()


class HttpClient(Client):
    def __init__(self, url, secret, revision="2025-11-25", capabilities=None, answer=None, headers=None):
        super().__init__(revision, capabilities, answer)
        self.url = urllib.parse.urlsplit(url)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.headers |= ({"Authorization": f"Bearer {secret}"} if secret else {}) | (headers or {})

    def post(self, message, headers=None):
        """Posts a message, or the bytes of one, and returns the open response."""
        sent = dict(self.headers)
        if not isinstance(message, bytes):
            if message.get("method") != "initialize":
                sent["MCP-Protocol-Version"] = self.revision
            if self.revision == MODERN and "method" in message:
                sent["Mcp-Method"] = message["method"]
                named = [message["params"][key] for key in ("name", "uri", "taskId") if key in message["params"]]
                sent |= {"Mcp-Name": named[0]} if named else {}
            message = json.dumps(message).encode()
        connection = http.client.HTTPConnection(self.url.netloc, timeout=TIMEOUT)
        target = self.url.path + (f"?{self.url.query}" if self.url.query else "")
        connection.request("POST", target, message, sent | (headers or {}))
        response = connection.getresponse()
        response.connection = connection
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response

    def send(self, message):
        self.post(message).read()

    def start(self, method, params=None):
        message, future = self.message(method, params), Future()
        future.id = message["id"]
        threading.Thread(target=self.exchange, args=(message, future), daemon=True).start()
        return future

    def exchange(self, message, future):
        try:
            response = self.post(message)
            if "event-stream" in response.getheader("Content-Type", ""):
                for line in response:
                    if line.startswith(b"data:") and line[5:].strip():
                        self.take(json.loads(line[5:]), future)
            elif (body := response.read()).startswith(b"{") and "jsonrpc" in (reply := json.loads(body)):
                self.take(reply, future, response.status)
            else:
                raise RpcError({"message": body.decode()}, response.status)
            if not future.done():
                raise EOFError("the stream ended without a reply")
        except Exception as error:
            if not future.done():
                future.set_exception(error)
