"""Whole commands, from their start to their exit."""

import json
import subprocess
from subprocess import PIPE

from rig import BYLEAVE, LOAD, PASSPHRASE, Rig, mock_map
from wide_clients import call_message, expect_text
from wide_services import WORKING_TOOLS, fill, large_map, mock_connection, small_map
from wide_timing import Feature, Stopwatch, expect


def time_sandbox(rig: Rig, watch: Stopwatch, paths: list[str]) -> None:
    connection = f'command = "{LOAD}"\nargs = ["serve"]'
    rules, row = 'permissions.deny = ["Read(**/.env)"]', 'effect = "read", arguments = {}'
    home = rig.install(small_map(connection, rules, f"scope.paths = {json.dumps(paths)}", row))
    command = [BYLEAVE, "run", "mock", "--agent", "bench"]
    for _ in watch.rounds():
        with (
            watch.timing(),
            subprocess.Popen(command, env=home.env, cwd=home.project, stdin=PIPE, stdout=PIPE) as process,
        ):
            assert process.stdin and process.stdout
            process.stdin.write(call_message("echo", {"text": "hello"}) + b"\n")
            process.stdin.flush()
            reply = process.stdout.readline()
            process.communicate()
        expect_text(reply, "hello")


def sandbox_of_files(rig: Rig, size: int, watch: Stopwatch) -> None:
    time_sandbox(rig, watch, [str(fill(rig.scratch(), size))])


def sandbox_of_folders(rig: Rig, size: int, watch: Stopwatch) -> None:
    time_sandbox(rig, watch, [str(rig.scratch()) for _ in range(size)])


def hook(rig: Rig, size: int, watch: Stopwatch) -> None:
    home = rig.install(mock_map(mock_connection(rig), rules=size))
    event = {"hook_event_name": "PreToolUse", "cwd": str(home.project), "tool_name": "Bash"}
    for n in watch.rounds():
        with watch.timing():
            said = home.cli("hook", stdin=json.dumps(event | {"tool_input": {"command": f"git log -{n + 1} | head"}}))
        expect(json.loads(said)["hookSpecificOutput"]["permissionDecision"] == "allow", said)


def init(rig: Rig, size: int, watch: Stopwatch) -> None:
    client = {"mcpServers": {"mock": {"command": LOAD, "args": ["serve", "--tools", str(size - WORKING_TOOLS)]}}}
    for _ in watch.rounds():
        folder = rig.scratch()
        (settings := folder / ".claude.json").write_text(json.dumps(client))
        command = [BYLEAVE, "init", "--from", str(settings), "--yes", "--as", "owner", "--passphrase-stdin"]
        env = {"HOME": str(folder), "BYLEAVE_HOME": str(folder / "byleave")}
        with watch.timing():
            done = subprocess.run(
                command, input=PASSPHRASE, capture_output=True, text=True, env=env, cwd=folder, check=False
            )
        expect(done.returncode == 0 and f"{size} tools" in done.stdout and BYLEAVE in settings.read_text(), done)


def apply(rig: Rig, size: int, watch: Stopwatch) -> None:
    """Each round moves the allow rules to another project."""
    home = rig.install(large_map(rig, size))
    for n in watch.rounds():
        (home.folder / "byleave/byleave.toml").write_text(large_map(rig, size, f"project{n}"))
        with watch.timing():
            said = home.signed("apply", "--yes")
        expect(f"project{n}" in said, said)


def check(rig: Rig, size: int, watch: Stopwatch) -> None:
    home = rig.install(large_map(rig, size))
    for _ in watch.rounds():
        with watch.timing():
            said = home.cli("check")
        expect(f"{size} tools, 0 problems" in said, said)


def verify(rig: Rig, size: int, watch: Stopwatch) -> None:
    home = rig.install(mock_map(mock_connection(rig)))
    rig.serve(home).drive("--count", size, "--warmup", 0, "--connections", 32)
    for _ in watch.rounds():
        with watch.timing():
            said = home.cli("log", "verify", "--json")
        expect(json.loads(said)["records"] > size, said)


COMMANDS = [
    Feature("`run` with the sandbox and one call, {} files in scope", 1000, sandbox_of_files),
    Feature("`run` with the sandbox and one call, {} scope paths", 10, sandbox_of_folders),
    Feature("`hook` with {} rules", 100, hook),
    Feature("`init` with {} tools", 100, init),
    Feature("`apply` with {} tools", 100, apply),
    Feature("`check` with {} tools", 100, check),
    Feature("`log verify` of {} calls", 2000, verify),
]
