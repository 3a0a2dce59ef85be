"""A client's shell under `work = "contained"`, as an ordinary user with loopback for its only network.

shell = Shell(home)
assert shell.run("echo hi").stdout == "hi\\n"
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from .home import BINARY, until

EVENTS = {"claude": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool", "opencode": "PreToolUse"}
SHELL_TOOLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "opencode": "bash"}

# The first namespace is only for bringing loopback up. The second gives up root.
AS_ORDINARY_USER = """
ip link set lo up && exec unshare --map-user=1000 --map-group=1000 sh -c 'echo ready; exec sleep infinity'
"""


def contained_map(builtin="", more="", wait="0s"):
    """`builtin` goes into [servers.builtin], and `more` holds whole tables."""
    lines = ["[approval]", f'wait = "{wait}"', "[servers.builtin]", 'work = "contained"', builtin, more]
    return "\n".join(lines)


class Shell:
    """Applies a contained map, unless `toml` is None, and then acts as a client with the hook installed."""

    def __init__(self, home, toml=contained_map(), client="claude", session="session-1", agent=None, env=None):  # noqa: B008
        self.home, self.client, self.session, self.agent = home, client, session, agent
        self.env = home.env | {f"{client.upper()}_PROJECT_DIR": str(home.project)} | (env or {})
        if toml is not None:
            home.apply(toml)

        command = ["unshare", "--map-root-user", "--net", "sh", "-c", AS_ORDINARY_USER]
        holder = subprocess.Popen(command, stdout=subprocess.PIPE, env=home.env, text=True)
        home.cleanups.append(lambda: (holder.kill(), holder.wait()))
        assert holder.stdout.readline() == "ready\n"

        # Put this before a command to run it as the same user, on the same loopback, but not contained.
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--preserve-credentials"]
        self.enter = ["nsenter", f"--target={holder.pid}", "--net", *self.enter]
        home.cleanups.append(self.close)

    def outside(self, *command, **options):
        """Starts a command as the user would. It is killed when the test ends."""
        defaults = {"env": self.env, "cwd": self.home.project, "stdin": subprocess.DEVNULL, "text": True}
        defaults |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
        process = subprocess.Popen([*self.enter, *map(str, command)], **defaults | options)
        self.home.cleanups.append(lambda: (process.kill(), process.wait()))
        return process

    def run_outside(self, *command, input=None, **options):
        process = self.outside(*command, stdin=subprocess.PIPE, **options)
        stdout, stderr = process.communicate(input, timeout=240)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def hook(self, tool, arguments, cwd=".", under=(), **fields):
        """The hook's answer to one event. `under` is a command that runs the hook."""
        event = {"hook_event_name": EVENTS[self.client], "session_id": self.session, "tool_name": tool}
        event |= {"tool_input": arguments, "cwd": os.path.normpath(self.home.project / cwd)} | fields
        flags = ["--agent", self.agent] if self.agent else []
        return self.run_outside(*under, BINARY, "hook", "--client", self.client, *flags, input=json.dumps(event))

    def judge(self, line, **options):
        """The hook's answer to a shell line."""
        return self.hook(SHELL_TOOLS[self.client], {"command": line}, **options)

    def rewritten(self, line, **options):
        """What the client is told to run in place of a line that must be contained."""
        answer = self.judge(line, **options)
        assert answer.returncode == 0, answer.stderr
        output = json.loads(answer.stdout)["hookSpecificOutput"]
        arguments = output.get("updatedInput") or output.get("tool_input")
        assert arguments and " exec " in arguments["command"], answer.stdout
        return arguments["command"]

    def start(self, line, cwd=".", **popen):
        """Starts a contained line, and returns the process that the client would have."""
        return self.outside("bash", "-c", self.rewritten(line, cwd=cwd), cwd=self.home.project / cwd, **popen)

    def run(self, line, code=0, cwd=".", **options):
        """Runs a contained line to its end, and checks its exit status unless `code` is None."""
        command = self.rewritten(line, cwd=cwd)
        done = self.run_outside("bash", "-c", command, cwd=self.home.project / cwd, **options)
        assert code in (None, done.returncode), f"{line} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def keepers(self):
        """The process ids of this home's keepers."""
        return keepers_of(self.home)

    def close(self):
        stop_keepers(self.home)


def keepers_of(home):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_keeper = (process / "cmdline").read_bytes().startswith(b"byleave\0__keeper\0")
            if is_keeper and f"BYLEAVE_HOME={home.folder}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


def stop_keepers(home):
    """Ends the keepers that this home's hooks have started, and shows their diagnostics."""
    for keeper in keepers_of(home):
        with contextlib.suppress(ProcessLookupError):
            os.kill(keeper, signal.SIGTERM)
    until(lambda: not keepers_of(home))

    for file in home.folder.glob("keepers/*.log"):
        with home.stderr_file.open("a") as diagnostics:
            diagnostics.write(file.read_text(errors="replace"))
