"""An agent and an approver, each on one kept connection to `byleave serve`."""

import http.client
import json
import re
import ssl
from typing import Any
from urllib.parse import urlencode, urlsplit

from rig import PASSPHRASE, Target
from wide_timing import Stopwatch, expect

REVISION = "2026-07-28"

Result = dict[str, Any]


def call_message(tool: str, arguments: object) -> bytes:
    meta = {"io.modelcontextprotocol/protocolVersion": REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return json.dumps(message, ensure_ascii=False).encode()


def result_of(reply: bytes) -> Result:
    message = json.loads(reply)
    expect(message.get("id") == 1 and "result" in message, reply)
    result: Result = message["result"]
    return result


def expect_text(reply: bytes, text: str) -> None:
    result = result_of(reply)
    expect(not result.get("isError") and result["content"] == [{"type": "text", "text": text}], result)


def receipt(note: str) -> str:
    """What the mock's `write_note` answers."""
    return f"saved {len(note.encode())} bytes"


class Agent:
    def __init__(self, gateway: Target, tls: ssl.SSLContext | None = None) -> None:
        self.gateway, self.url = gateway, urlsplit(gateway.url)
        self.connection = (
            http.client.HTTPSConnection(self.url.netloc, timeout=60, context=tls)
            if tls
            else http.client.HTTPConnection(self.url.netloc, timeout=60)
        )
        self.headers = dict(header.split(": ", 1) for header in gateway.headers) | {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": REVISION,
            "Mcp-Method": "tools/call",
        }

    def send(self, tool: str, message: bytes) -> None:
        self.connection.request("POST", self.url.path, message, self.headers | {"Mcp-Name": tool})

    def receive(self) -> bytes:
        """The reply, which in a stream is the last event."""
        response = self.connection.getresponse()
        body = response.read()
        expect(response.status == 200, body)
        return body.rpartition(b"\ndata:")[2].removeprefix(b"data:")

    def call(self, tool: str, arguments: object) -> bytes:
        self.send(tool, call_message(tool, arguments))
        return self.receive()

    def ask(self, tool: str, arguments: object) -> str:
        """Makes a call that must wait for a person, and returns the request's id."""
        result = result_of(self.call(tool, arguments))
        decision = result.get("_meta", {}).get("byleave/decision", {})
        expect(decision.get("status") == "confirmation_required", result)
        return str(decision["id"])

    def time_call(self, watch: Stopwatch, tool: str, text: str, answer: str) -> None:
        message = call_message(tool, {"text": text})
        with watch.timing(self.gateway):
            self.send(tool, message)
            reply = self.receive()
        expect_text(reply, answer)


class Approver:
    """The owner, signed in to the web inbox."""

    def __init__(self, gateway: Target) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(gateway.url).netloc, timeout=60)
        self.headers = {"Content-Type": "application/x-www-form-urlencoded"}
        page = self.fetch("POST", "/sign-in", urlencode({"name": "owner", "passphrase": PASSPHRASE}))
        self.headers["Byleave-Session"] = re.findall(r"byleave_session_[0-9a-f]+", page)[0]

    def fetch(self, method: str, path: str, form: str | None = None) -> str:
        self.connection.request(method, path, form, self.headers)
        response = self.connection.getresponse()
        page = response.read().decode()
        expect(response.status == 200, f"{response.status} {page}")
        return page

    def approve(self, request: str) -> None:
        self.fetch("POST", f"/requests/{request}/approve", "")
