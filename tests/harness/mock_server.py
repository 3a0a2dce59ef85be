"""A scripted MCP server that records what it receives: mock_server.py FOLDER [--http]. See mock.py."""

import itertools
import json
import os
import queue
import sys
import threading
import time

FOLDER = sys.argv[1]
MODERN = "2026-07-28"
received = os.open(f"{FOLDER}/received.jsonl", os.O_WRONLY | os.O_APPEND)
state, answers, question_ids = {}, {}, itertools.count(1)


class Error(Exception):
    pass


def read_script():
    with open(f"{FOLDER}/script.json") as file:
        return json.load(file)


def perform(body, params, send):
    def notify(method, notification):
        send({"jsonrpc": "2.0", "method": method, "params": notification})

    def ask(method, question):
        question_id = f"question-{next(question_ids)}"
        answers[question_id] = queue.Queue()
        send({"jsonrpc": "2.0", "id": question_id, "method": method, "params": question})
        return answers[question_id].get()

    names = globals() | {"params": params, "args": params.get("arguments", {}), "notify": notify, "ask": ask}
    exec("def body():\n" + "".join(f" {line}\n" for line in body.splitlines()), names)
    result = names["body"]()
    return {"content": [{"type": "text", "text": result}]} if isinstance(result, str) else result


def answer(script, method, params, send):
    revision, tools = script.get("revision", "2025-11-25"), script["tools"]
    about = {"capabilities": script.get("capabilities", {"tools": {}})}
    about |= {"instructions": script["instructions"]} if "instructions" in script else {}
    if method in script.get("methods", {}):
        return perform(script["methods"][method], params, send)
    if method == "initialize" and revision != MODERN:
        return {"protocolVersion": revision, "serverInfo": {"name": "mock", "version": "1"}, **about}
    if method == "server/discover" and revision == MODERN:
        return {"supportedVersions": [MODERN], **about}
    if method == "tools/list":
        return {"tools": [{key: value for key, value in tool.items() if key != "does"} for tool in tools]}
    if method == "tools/call":
        for tool in tools:
            if tool["name"] == params["name"]:
                return perform(tool.get("does") or "return json.dumps(args)", params, send)
        raise Error(-32602, "No such tool")
    if method == "ping":
        return {}
    raise Error(-32601, "Method not found")


def reply(request, send):
    script = read_script()
    try:
        result = answer(script, request["method"], request.get("params", {}), send)
        if script.get("revision") == MODERN and isinstance(result, dict):
            result = {"resultType": "complete"} | result
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}
    except Error as error:
        return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": error.args[0], "message": error.args[1]}}
    except Exception as error:
        return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32603, "message": repr(error)}}


def receive(raw, **facts):
    """Records a message, and returns it if it is a request."""
    os.write(received, json.dumps({"raw": raw.decode().strip(), "pid": os.getpid(), **facts}).encode() + b"\n")
    message = json.loads(raw)
    if "method" not in message:
        answers[message["id"]].put(message)
    return message if "method" in message and "id" in message else None


def serve_stdio():
    writing = threading.Lock()

    def send(message):
        with writing:
            print(json.dumps(message), flush=True)

    for line in sys.stdin.buffer:
        if request := receive(line):
            threading.Thread(target=lambda request=request: send(reply(request, send)), daemon=True).start()


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = receive(self.rfile.read(int(headers["content-length"])), headers=headers)
            self.streaming = False
            if not request:
                return self.respond(202)
            response = reply(request, self.send_event)
            self.send_event(response) if self.streaming else self.respond(200, json.dumps(response).encode())

        def do_GET(self):
            self.respond(405)

        do_DELETE = do_GET

        def respond(self, code, body=b""):
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def send_event(self, message):
            if not self.streaming:
                self.streaming = True
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Connection", "close")
                self.end_headers()
            self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()


time.sleep(read_script().get("delay", 0))
serve_http() if "--http" in sys.argv else serve_stdio()
