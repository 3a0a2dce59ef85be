"""The processes that a benchmark runs: the mock server, nginx and scratch installations of byleave."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("BYLEAVE_BENCH_PROGRAMS", ROOT / "target/release"))
BYLEAVE, LOAD = str(PROGRAMS / "byleave"), str(PROGRAMS / "mcp-load")
PASSPHRASE = "a passphrase for benchmarks"
FILLER_VERBS = ["list", "search", "update", "archive"]
FILLER_NOUNS = ["issues", "invoices", "documents", "contacts", "builds"]

Report = dict[str, Any]


@dataclass
class Target:
    """Something that `mcp-load drive` can be pointed at."""

    url: str
    pid: int | None = None
    headers: Sequence[str] = ()

    def drive(self, *options: object) -> Report:
        headers = [word for header in self.headers for word in ("-H", header)]
        return drive("--url", self.url, *(["--pid", self.pid] if self.pid else []), *headers, *options)


def drive(*options: object, env: dict[str, str] | None = None) -> Report:
    done = subprocess.run([LOAD, "drive", *map(str, options)], capture_output=True, text=True, env=env, check=False)
    if done.returncode != 0:
        raise SystemExit(f"the load run failed: {options}\n{done.stdout}{done.stderr}")
    report: Report = json.loads(done.stdout)
    return report


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def mock_map(connection: str, rules: int = 10, fillers: int = 0) -> str:
    """A map for the mock. Each tool that is called has a rule with a condition to evaluate, and no deny matches."""
    rate = 'rate = "100000000/min"'
    rows = {"echo": "read", "blob": "read", "write_note": "write"}
    rows |= {f"{FILLER_VERBS[n % 4]}_{FILLER_NOUNS[n % 5]}_{n}": "read" for n in range(fillers)}
    conditions = {"echo": "args.text == 'stop'", "blob": "args.bytes > 60000000", "write_note": "args.text == 'stop'"}
    near = [f'{{ tool = "mcp__mock__{tool}", when = "{when}" }}' for tool, when in conditions.items()]
    forms = ['"Read(**/secret_{}/**)"', '"Bash(command_{} *)"', '"WebFetch(domain:host{}.example)"']
    far = [forms[n % 3].format(n) for n in range(rules - len(near) - 1)]
    return "\n".join(
        [
            f'[permissions]\nallow = ["mcp__mock__write_note"]\ndeny = [{", ".join(near + far)}]',
            f"[servers.mock]\n{connection}\n{rate}\n[servers.mock.tools]",
            *(f'{name} = {{ effect = "{effect}" }}' for name, effect in rows.items()),
        ]
    )


class Installation:
    """An owner, an applied map and a paired agent."""

    def __init__(self, folder: Path, map_text: str, env: dict[str, str] | None = None) -> None:
        self.folder, self.project = folder, folder / "project"
        self.project.mkdir(parents=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "BYLEAVE_HOME": str(folder / "byleave"),
            **(env or {}),
        }
        self.cli("person", "add", "owner", "--passphrase-stdin")
        (folder / "byleave/byleave.toml").write_text(map_text)
        self.signed("apply", "--yes")
        self.secret = str(json.loads(self.signed("pair", "bench", "--server", "mock", "--json"))["secret"])
        self.signed("grant", "bench", "mock:write")

    def cli(self, *args: str, stdin: str = PASSPHRASE) -> str:
        done = subprocess.run(
            [BYLEAVE, *args], input=stdin, capture_output=True, text=True, env=self.env, cwd=self.project, check=False
        )
        if done.returncode != 0:
            raise SystemExit(f"byleave {' '.join(args)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def signed(self, *args: str) -> str:
        return self.cli(*args, "--as", "owner", "--passphrase-stdin")


def run_hook(home: Installation) -> None:
    call = {"tool_name": "Bash", "tool_input": {"command": "git status"}}
    event = json.dumps({"hook_event_name": "PreToolUse", "cwd": str(home.project), **call})
    subprocess.run([BYLEAVE, "hook"], input=event.encode(), env=home.env, capture_output=True, check=True)


class Rig:
    """Everything that it starts is stopped, and everything that it writes is removed, when it is closed."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        # Beside the build, because /tmp may be in memory, where syncing is free.
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=PROGRAMS)))

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def listen(self, port: int, command: Sequence[object], **options: Any) -> int:
        """Starts a server, and returns its process id once it accepts connections."""
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return process.pid
            time.sleep(0.01)
        raise SystemExit(f"{command[0]} did not start")

    def mock(self, *options: object, port: int | None = None) -> Target:
        port = port or free_port()
        return Target(
            f"http://127.0.0.1:{port}/mcp", self.listen(port, [LOAD, "serve", "--http", f"127.0.0.1:{port}", *options])
        )

    def nginx(self, behind: Target) -> Target:
        port, folder = free_port(), self.scratch()
        back = behind.url.split(":")[2].split("/")[0]
        template = Path(__file__).with_name("nginx.conf").read_text()
        (folder / "nginx.conf").write_text(template.replace("FRONT", str(port)).replace("BACK", back))
        return Target(
            f"http://127.0.0.1:{port}/mcp",
            self.listen(port, ["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"]),
        )

    def install(self, map_text: str, env: dict[str, str] | None = None) -> Installation:
        return Installation(self.scratch(), map_text, env)

    def serve(self, home: Installation, *options: str) -> Target:
        port = free_port()
        command = [BYLEAVE, "serve", "--listen", f"127.0.0.1:{port}", *options]
        pid = self.listen(port, command, env=home.env, cwd=home.project, stderr=subprocess.DEVNULL)
        return Target(f"http://127.0.0.1:{port}/mcp/mock", pid, [f"Authorization: Bearer {home.secret}"])


@contextmanager
def open_rig() -> Iterator[Rig]:
    if "BYLEAVE_BENCH_PROGRAMS" not in os.environ:
        # One at a time, so that byleave's dependencies have the features that its users get.
        for package in ("byleave", "mcp-load"):
            subprocess.run(["cargo", "build", "--release", "-p", package], cwd=ROOT, check=True)
    with ExitStack() as stack:
        yield Rig(stack)
