"""For tests of `byleave init`: a server that tells how it was started, and a person at a terminal."""

import contextlib
import json
import os
import pty
import re
import select
import sys
import termios

from .clients import StdioClient, decision, status, text
from .home import PASSPHRASE, until
from .oauth import fetch

# Its answer is in hex, so that no secret in it is masked. Paths are backwards, so that no draft opens them.
SERVER = """
import json, os, sys
page = {"uri": "ui://stub/page", "name": "page", "mimeType": "text/html;profile=mcp-app"}
names = ["get_launch", "get_prose"] + [f"get_{number}" for number in range(int(os.environ.get("MORE_TOOLS", 0)))]
if not os.path.exists(os.environ.get("HIDES_A_TOOL_WITHOUT", "/")[::-1]):
    names.pop()
if "MUST_WRITE" in os.environ:
    open(os.environ["MUST_WRITE"][::-1], "a")
tools = [{"name": name, "description": f"About {name}.", "inputSchema": {"type": "object"}} for name in names]
capabilities = {"tools": {}}
if "HAS_APP" in os.environ:
    capabilities |= {"prompts": {}, "resources": {}}
    tools[0]["_meta"] = {"ui": {"resourceUri": page["uri"]}}
texts = {
    "get_launch": json.dumps({"args": sys.argv[1:], "env": dict(os.environ)}).encode().hex(),
    "get_prose": bytes.fromhex(os.environ.get("PROSE_ID", "")).decode(),
}
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": {"name": "stub"}},
    "tools/list": {"tools": tools},
    "prompts/list": {"prompts": [{"name": "greet"}]},
    "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "hello"}}]},
    "resources/list": {"resources": [page]},
    "resources/templates/list": {"resourceTemplates": []},
    "resources/read": {"contents": [{"uri": page["uri"], "mimeType": page["mimeType"], "text": "<p>app</p>"}]},
}
for request in map(json.loads, sys.stdin):
    if request.get("method") == "tools/call":
        results["tools/call"] = {"content": [{"type": "text", "text": texts[request["params"]["name"]]}]}
    if "id" in request:
        known = request["method"] in results
        answer = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def write(path, content):
    """Saves text, or anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return path


def stub(home, *args, **env):
    """A client's entry for the server above."""
    script = write(home.root / "stub/server.py", SERVER)
    return {"command": sys.executable, "args": ["-S", str(script), *args], "env": env}


def start_entry(home, entry, **shell):
    """A client of a routed entry, whose shell has these variables."""
    env = {"PATH": home.env["PATH"], "HOME": str(home.user), **shell, **entry.get("env", {})}
    client = StdioClient([entry["command"], *entry["args"]], env=env, cwd=home.project)
    home.cleanups.append(client.close)
    return client.open()


def answer_of(home, client, tool):
    """Its rows are guessed, so the call may ask first."""
    result = client.call(tool)
    if status(result) == "confirmation_required":
        home.approve(decision(result)["id"])
        result = client.call(tool)
    return text(result)


def launch_of(home, entry, **shell):
    """The `args` and `env` that the server behind a routed entry gets."""
    return json.loads(bytes.fromhex(answer_of(home, start_entry(home, entry, **shell), "get_launch")))


class Conversation:
    """Runs a command at a terminal. `answer` gets each question that ends in [y/N], and returns what to type.

    `shown` is all that the screen held, and `questions` each line at which the command waited for the keyboard.
    """

    def __init__(self, home, *args, answer=lambda question: "y", signs_in=True, env=None):
        self.keyboard, screen = pty.openpty()
        process = home.spawn(*args, stdin=screen, stdout=screen, stderr=screen, env=env)
        os.close(screen)
        self.shown, self.questions, self.answer, self.signs_in = "", [], answer, signs_in

        answered = 0
        with contextlib.closing(open(self.keyboard, "r+b", buffering=0)) as terminal:
            while more := self.read(terminal):
                self.shown = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", self.shown + more)
                if self.reply(self.shown[answered:]):
                    answered = len(self.shown)
        self.code = process.wait(120)

    def read(self, terminal):
        assert select.select([terminal], [], [], 120)[0], self.shown
        with contextlib.suppress(OSError):
            return terminal.read(65536).decode(errors="replace")

    def reply(self, new):
        line = new.rpartition("\n")[2]

        if new.endswith("fails to load afterwards.\n"):
            if self.signs_in:
                fetch(fetch(re.search(r"^  (http\S+)", new, re.MULTILINE)[1]).onward)
                return True
            typed = ""
        elif line.endswith("[y/N] "):
            typed = self.answer(line)
        elif re.search(r"([Pp]assphrase of \S+|The same again): $", line):
            # What is typed before the echo is off is thrown away.
            until(lambda: not termios.tcgetattr(self.keyboard)[3] & termios.ECHO)
            typed = PASSPHRASE
        else:
            return False

        self.questions.append(line)
        os.write(self.keyboard, f"{typed}\n".encode())
        return True
