#!/usr/bin/env python3
"""Measures what containing a shell line costs: its start beside `codex sandbox`, and real work beside the same bare.

It needs tests/peers/install to have run, and takes its dependencies from the caches that this left.
"""

import argparse
import contextlib
import json
import os
import resource
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import BYLEAVE, PASSPHRASE, ROOT, Rig, open_rig

PEERS = (ROOT / ".peers").resolve()
FILES_PER_FOLDER = 100
MAP = '[servers.builtin]\nwork = "contained"\n'


@dataclass
class Cost:
    """In seconds."""

    cpu: float
    wall: float


class Project:
    """A project with its own installation of byleave, and the user's real toolchains and caches."""

    def __init__(self, rig: Rig) -> None:
        home, real_home = rig.scratch().resolve(), Path.home()
        self.folder = home / "project"
        self.folder.mkdir()
        self.env = {
            "PATH": f"{PEERS}/nodejs/bin:{PEERS}/python/bin:{os.environ['PATH']}",
            "HOME": str(home),
            "BYLEAVE_HOME": str(home / "byleave"),
            "CLAUDE_PROJECT_DIR": str(self.folder),
            "CARGO_HOME": os.environ.get("CARGO_HOME", str(real_home / ".cargo")),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(real_home / ".rustup")),
            "npm_config_cache": str(real_home / ".npm"),
        }

        self.run(BYLEAVE, "person", "add", "owner", "--passphrase-stdin", stdin=PASSPHRASE)
        (home / "byleave/byleave.toml").write_text(MAP)
        self.run(BYLEAVE, "apply", "--yes", "--as", "owner", "--passphrase-stdin", stdin=PASSPHRASE)
        rig.stack.callback(self.stop_keepers)

    def run(self, *command: object, stdin: str = "") -> str:
        words = list(map(str, command))
        done = subprocess.run(
            words, input=stdin, capture_output=True, text=True, env=self.env, cwd=self.folder, check=False
        )
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def bare(self, line: str) -> None:
        self.run("bash", "-c", line)

    def contained(self, line: str) -> None:
        """Does what a client does: it calls the hook, and gives the line that comes back to its shell."""
        event = {"hook_event_name": "PreToolUse", "session_id": "bench", "cwd": str(self.folder)}
        call = {"tool_name": "Bash", "tool_input": {"command": line}}
        answer = self.run(BYLEAVE, "hook", "--client", "claude", stdin=json.dumps(event | call))

        rewritten = json.loads(answer)["hookSpecificOutput"].get("updatedInput")
        if not rewritten:
            raise SystemExit(f"the hook did not contain {line}: {answer}")
        self.bare(rewritten["command"])

    def keepers(self) -> Iterator[Path]:
        own_variable = f"BYLEAVE_HOME={self.env['BYLEAVE_HOME']}".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_keeper = (process / "cmdline").read_bytes().startswith(b"byleave\0__keeper\0")
                if is_keeper and own_variable in (process / "environ").read_bytes().split(b"\0"):
                    yield process

    def stop_keepers(self) -> None:
        for keeper in self.keepers():
            os.kill(int(keeper.name), signal.SIGTERM)
        while any(self.keepers()):
            time.sleep(0.05)

    def cpu_so_far(self) -> float:
        """Of the processes that have been waited for, and of the keepers with all beneath them."""
        waited_for = resource.getrusage(resource.RUSAGE_CHILDREN)
        return waited_for.ru_utime + waited_for.ru_stime + sum(map(cpu_of_tree, self.keepers()))

    def cost(self, action: Callable[[], object], times: int = 1) -> Cost:
        cpu, wall = self.cpu_so_far(), time.perf_counter()
        for _ in range(times):
            action()
        wall = time.perf_counter() - wall
        return Cost((self.cpu_so_far() - cpu) / times, wall / times)


def cpu_of_tree(process: Path) -> float:
    # After the name come the state and ten other fields, and then its own times and its dead children's.
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    for thread in (process / "task").iterdir():
        with contextlib.suppress(FileNotFoundError):
            children = (thread / "children").read_text().split()
            seconds += sum(cpu_of_tree(Path("/proc", child)) for child in children)
    return seconds


def measure_start(rig: Rig, files: int, calls: int) -> None:
    project = Project(rig)
    project.run("git", "init", "--quiet")
    for number in range(files):
        folder = project.folder / f"part-{number // FILES_PER_FOLDER}"
        folder.mkdir(exist_ok=True)
        (folder / f"{number}.txt").write_text("text")

    [codex] = PEERS.glob("node/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
    first = project.cost(lambda: project.contained("true"))
    ours = project.cost(lambda: project.contained("true"), calls)
    theirs = project.cost(lambda: project.run(codex, "sandbox", "-P", ":workspace", "--", "true"), calls)

    cells = [f"{cost.cpu * 1000:.1f} ({cost.wall * 1000:.1f})" for cost in (first, ours, theirs)]
    print(f"| {files:,} | {' | '.join(cells)} | {ours.cpu / theirs.cpu:.2f} | 0.5 |", flush=True)


def copy_own_source(folder: Path) -> None:
    archive = subprocess.run(["git", "archive", "HEAD"], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)


def copy_peers_manifest(folder: Path) -> None:
    for name in ("package.json", "package-lock.json"):
        shutil.copy(ROOT / "tests/peers" / name, folder)


def copy_jsonschema(folder: Path) -> None:
    [package] = PEERS.glob("python/lib/*/site-packages/jsonschema")
    shutil.copytree(package, folder / "jsonschema")


@dataclass
class Work:
    name: str
    target: float
    prepare: Callable[[Path], None]
    line: str
    # It is run bare before each measurement.
    reset: str


WORKS = [
    Work("cargo build", 1.15, copy_own_source, "cargo build --offline --package byleave-wire", "rm -rf target"),
    Work("npm ci", 2, copy_peers_manifest, "npm ci --offline --ignore-scripts --omit=optional", "rm -rf node_modules"),
    Work(
        "pytest",
        1.1,
        copy_jsonschema,
        "pytest jsonschema --ignore-glob '*test_exceptions.py' --ignore-glob '*test_suite.py'",
        "find . -name __pycache__ -prune -exec rm -r {} +",
    ),
]


def measure_work(rig: Rig, work: Work, runs: int) -> None:
    project = Project(rig)
    work.prepare(project.folder)

    def one_run(way: Callable[[str], None]) -> Cost:
        project.bare(work.reset)
        return project.cost(lambda: way(work.line))

    # The two ways take turns, so that a drift in the machine's speed touches both. The first round only warms up.
    rounds = [(one_run(project.bare), one_run(project.contained)) for _ in range(runs + 1)][1:]
    bare, contained = (
        Cost(statistics.median(cost.cpu for cost in costs), statistics.median(cost.wall for cost in costs))
        for costs in zip(*rounds, strict=True)
    )

    cells = [f"{cost.wall:.2f} ({cost.cpu:.2f})" for cost in (bare, contained)]
    print(f"| `{work.name}` | {' | '.join(cells)} | {contained.wall / bare.wall:.2f} | {work.target} |", flush=True)


def main() -> None:
    names = ["start", *(work.name.split()[0] for work in WORKS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, nargs="+", default=names, help="what to measure")
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 200_000], help="the sizes of the projects")
    parser.add_argument("--calls", type=int, default=200, help="how many starts each mean is of")
    parser.add_argument("--runs", type=int, default=3, help="how many runs of real work each median is of")
    options = parser.parse_args()

    with open_rig() as rig:
        if "start" in options.only:
            print("Milliseconds of CPU (and of wall time) to run `true`:\n")
            print("| Files | The first line | Each later line | `codex sandbox` | Ratio | Target |")
            print("|--:|--:|--:|--:|--:|--:|")
            for files in options.files:
                measure_start(rig, files, options.calls)

        if works := [work for work in WORKS if work.name.split()[0] in options.only]:
            print("\nSeconds of wall time (and of CPU):\n")
            print("| Work | Bare | Contained | Ratio | Target |\n|---|--:|--:|--:|--:|")
            for work in works:
                measure_work(rig, work, options.runs)


if __name__ == "__main__":
    main()
