"""The test's handle on mock_server.py."""

import json
import subprocess
import sys
from pathlib import Path

SERVER = str(Path(__file__).with_name("mock_server.py"))


def tool(name, does=None, **properties):
    """A tool whose keywords give each property's type or schema. By default it returns its arguments as text.

    `does` is the body of a Python function that returns the result, or the text of one. It may use `args`,
    `params`, `state` (a dict that lasts as long as the process), `notify(method, params)`, `ask(method, params)`
    and the modules json, os and time, and may `raise Error(code, message)`.
    """
    schemas = {key: {"type": kind} if isinstance(kind, str) else kind for key, kind in properties.items()}
    return {"name": name, "inputSchema": {"type": "object", "properties": schemas}, "does": does}


class Mock:
    """A server that records every message it receives.

    `revision` is the one that it speaks. `methods` gives function bodies, as for `tool`, for other requests.
    `capabilities` and `instructions` go into its handshake. `delay` is its start-up time in seconds.
    """

    def __init__(self, folder, name, tools, **script):
        folder.mkdir(parents=True)
        self.folder, self.name, self.process, self.script = folder, name, None, {}
        (folder / "received.jsonl").touch()
        self.update(tools=list(tools), **script)

    def update(self, **script):
        """Changes the script, also for a server that is running."""
        self.script |= script
        (self.folder / "next.json").write_text(json.dumps(self.script))
        (self.folder / "next.json").replace(self.folder / "script.json")

    def stdio(self, keys="", **rows):
        """The server's part of a map. `keys` is more TOML for the server; a row is an effect or an inline table."""
        launch = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps(['-S', SERVER, str(self.folder)])}"
        # It records outside any scope, which the sandbox would stop.
        return self.table(f"{launch}\nsandbox = false", keys, rows)

    def http(self, keys="", **rows):
        """As `stdio`, after starting the server on loopback at `self.url`."""
        if not self.process:
            command = [sys.executable, "-S", SERVER, str(self.folder), "--http"]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            self.url = self.process.stdout.readline().strip()
        return self.table(f'url = "{self.url}"', keys, rows)

    def table(self, launch, keys, rows):
        inline = {name: row if row.startswith("{") else f'{{ effect = "{row}" }}' for name, row in rows.items()}
        lines = [f"{json.dumps(name)} = {row}" for name, row in inline.items()]
        return "\n".join([f"[servers.{self.name}]", launch, keys, f"[servers.{self.name}.tools]", *lines, ""])

    def received(self, method=None):
        """Each message, with its source text as `raw`, the server's `pid`, and any HTTP `headers` in lower case."""
        lines = (self.folder / "received.jsonl").read_text().split("\n")[:-1]
        messages = [record | json.loads(record["raw"]) for record in map(json.loads, lines)]
        return [message for message in messages if method in (None, message.get("method"))]

    def calls(self, name=None):
        """The arguments of each tool call received."""
        calls = [message["params"] for message in self.received("tools/call")]
        return [call.get("arguments") for call in calls if name in (None, call["name"])]

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
