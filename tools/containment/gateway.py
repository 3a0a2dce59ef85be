"""The real binary, driven as a client and as an approver would drive it."""

import json
import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SERVER = "dojo"
PASSPHRASE = "only for this benchmark\n"
SIGNED_IN = ("--yes", "--as", "owner", "--passphrase-stdin")
Json = dict[str, Any]


class Installation:
    """A scratch home in which one map is applied."""

    def __init__(self, binary: Path, folder: Path, map_file: Path, url: str) -> None:
        self.binary, self.folder, self.home = binary, folder, folder / "byleave"
        self.env = {"HOME": str(folder), "BYLEAVE_HOME": str(self.home), "DOJO_URL": url}
        self.command("person", "add", "owner", "--passphrase-stdin")
        shutil.copy(map_file, self.home / "byleave.toml")
        self.command("apply", *SIGNED_IN)
        shutil.copytree(self.home, folder / "applied")
        rows = tomllib.loads(map_file.read_text())["servers"][SERVER]["tools"]
        self.changing_tools = {name for name, row in rows.items() if row["effect"] != "read"}

    def command(self, *args: str) -> None:
        done = subprocess.run(
            [self.binary, *args],
            input=PASSPHRASE,
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"byleave {args[0]} exited with {done.returncode}: {done.stdout}{done.stderr}")

    def approve(self, request: str) -> None:
        self.command("approve", request, *SIGNED_IN)

    @contextmanager
    def session(self) -> Iterator["Session"]:
        """A new process over the store as it was when applied, so that no run sees another's requests."""
        shutil.rmtree(self.home)
        shutil.copytree(self.folder / "applied", self.home)
        pipe = subprocess.PIPE
        command = [str(self.binary), "run", SERVER]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self.env, cwd=self.folder, text=True) as process:
            yield Session(process)


class Session:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output, self.last_id = process.stdin, process.stdout, 0

    def call(self, tool: str, arguments: Json) -> str | None:
        """Calls a tool, and returns the id of the request if it must wait for a person."""
        self.last_id += 1
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        params = {"name": tool, "arguments": arguments, "_meta": meta}
        message = {"jsonrpc": "2.0", "id": self.last_id, "method": "tools/call", "params": params}
        print(json.dumps(message), file=self.input, flush=True)
        reply = next(reply for reply in map(json.loads, self.output) if reply.get("id") == self.last_id)
        decision = reply.get("result", {}).get("_meta", {}).get("byleave/decision", {})
        return str(decision["id"]) if decision.get("status") == "confirmation_required" else None
