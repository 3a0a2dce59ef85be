"""A scratch installation of the real binary."""

import contextlib
import glob
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import textwrap
import time
from pathlib import Path

from .clients import HttpClient, StdioClient
from .mock import Mock

ROOT = Path(__file__).resolve().parents[2]
PEERS = (ROOT / ".peers").resolve()
BINARY = os.environ.get("BYLEAVE_BINARY", str(ROOT / "target/debug/byleave"))
EMBEDDED_EXAMPLE = str(ROOT / "target/debug/ledger")
PEER_FOLDERS = [str(PEERS / folder) for folder in ("nodejs/bin", "node/node_modules/.bin", "python/bin", "bin")]
PEER_PATH = os.pathsep.join([*PEER_FOLDERS, os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])
OWNER = "dana"
PASSPHRASE = "correct horse battery staple"

# tiers.py sets this for each test.
in_quick_test = False


def refuse_in_quick_test(program):
    assert not in_quick_test, (
        f"This test is in the quick tier, which has only byleave and Python, but it needs {program}. "
        "Mark it with @pytest.mark.full, or use a mock."
    )


def peer(program):
    """The full path of a real client or server."""
    refuse_in_quick_test(program)
    found = shutil.which(program, path=PEER_PATH)
    assert found, f"{program} is not installed: run tests/peers/install"
    return found


def own_ports():
    """Below the ports of inboxes and of outgoing connections, in a range that no other xdist worker uses."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    for count in itertools.count(random.SystemRandom().randrange(1000)):
        yield 10_000 + worker % 10 * 1000 + count % 1000


PORTS = own_ports()


def free_port():
    """Nothing else takes it while the test gets round to listening there."""
    for port in itertools.islice(PORTS, 1000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def until(condition, seconds=60):
    """Waits for a true value and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Home:
    """`user` is HOME, `project` the working directory, and `folder` is BYLEAVE_HOME."""

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.user = self.root / "home"
        self.project = self.user / "project"
        self.folder = self.user / ".config/byleave"
        self.project.mkdir(parents=True)
        self.map_file = self.folder / "byleave.toml"
        self.stderr_file = self.root / "stderr.txt"
        path = os.environ["PATH"] if in_quick_test else PEER_PATH
        self.env = {"PATH": path, "HOME": str(self.user), "BYLEAVE_HOME": str(self.folder), "LANG": "C.UTF-8"}
        self.cleanups, self.has_owner = [], False

    def cli(self, *args, stdin="", code=0, env=None, cwd=None):
        """Runs a command to its end, and checks its exit status unless `code` is None."""
        options = {"env": self.env | (env or {}), "cwd": cwd or self.project, "timeout": 120}
        done = subprocess.run([BINARY, *map(str, args)], input=stdin, capture_output=True, text=True, **options)
        assert code in (None, done.returncode), f"{args} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def signed(self, *args, person=OWNER, passphrase=PASSPHRASE, more="", **options):
        """As `cli`, signed in. `more` follows the passphrase on stdin."""
        return self.cli(*args, "--as", person, "--passphrase-stdin", stdin=f"{passphrase}\n{more}", **options)

    def add_owner(self):
        if not self.has_owner:
            self.cli("person", "add", OWNER, "--passphrase-stdin", stdin=PASSPHRASE + "\n")
            self.has_owner = True

    def add_person(self, name):
        self.add_owner()
        self.signed("person", "add", name, more=PASSPHRASE + "\n")

    def write_map(self, *parts):
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.map_file.write_text("\n".join(map(textwrap.dedent, parts)))

    def apply(self, *parts, **options):
        """Writes the user's map from these pieces of TOML, if any are given, and applies it as the owner."""
        self.add_owner()
        if parts:
            self.write_map(*parts)
        return self.signed("apply", "--yes", **options)

    def pair(self, agent, *servers, grants=()):
        """Returns the agent's secret."""
        flags = [word for server in servers for word in ("--server", server)]
        secret = json.loads(self.signed("pair", agent, *flags, "--json").stdout)["secret"]
        for capability in grants:
            self.signed("grant", agent, capability)
        return secret

    def pending(self):
        return json.loads(self.cli("pending", "--json").stdout)

    def approve(self, request_id, *flags, **options):
        return self.signed("approve", request_id, "--yes", *flags, **options)

    def log(self, *flags, patience=5):
        """An outcome is committed just after its reply, so a call that has none is given `patience` seconds."""

        def read(*flags):
            return [json.loads(line) for line in self.cli("log", "--json", *flags).stdout.splitlines()]

        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and any(
            call["finished_at"] is None for call in read("--outcome", "outcome_unknown")
        ):
            time.sleep(0.02)
        return read(*flags)

    def mock(self, name, *tools, **script):
        """A recording server: see `Mock`."""
        mock = Mock(self.root / "mocks" / name, name, tools, **script)
        self.cleanups.append(mock.stop)
        return mock

    def run(self, *args, env=None, cwd=None, **options):
        """A client of `byleave run`, past its handshake. Diagnostics go to `stderr_file`."""
        with self.stderr_file.open("a") as stderr:
            popen = {"env": self.env | (env or {}), "cwd": cwd or self.project, "stderr": stderr}
            client = StdioClient([BINARY, "run", *args], **popen, **options)
        self.cleanups.append(client.close)
        return client.open()

    def spawn(self, *args, env=None, **popen):
        """Starts a command that is killed when the test ends."""
        with self.stderr_file.open("a") as stderr:
            options = {
                "env": self.env | (env or {}),
                "cwd": self.project,
                "stderr": stderr,
                "stdin": subprocess.DEVNULL,
            }
            process = subprocess.Popen([BINARY, *map(str, args)], **options | popen)
        self.cleanups.append(lambda: (process.kill(), process.wait()))
        return process

    def serve(self, *args, port=None, env=None):
        """Starts `byleave serve`. The process has `url`, and `client(secret, path, **options)`."""
        port = port or free_port()
        process = self.spawn("serve", "--listen", f"127.0.0.1:{port}", *args, env=env)

        def listening():
            assert process.poll() is None, self.stderr_file.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listening)
        process.port, process.url = port, f"http://127.0.0.1:{port}"
        process.client = lambda secret, path="/mcp", **options: HttpClient(process.url + path, secret, **options).open()
        return process

    def close(self):
        for cleanup in reversed(self.cleanups):
            cleanup()
        if self.stderr_file.exists():
            diagnostics = self.stderr_file.read_text(errors="replace")
            print(diagnostics[-8000:])
            assert "panicked" not in diagnostics
