"""Runs the real `byleave init` on a client's entries, in an empty home and with loopback as its only network."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MAPS = ROOT / "crates/setup/maps"
BINARY = os.environ.get("BYLEAVE_BINARY", str(ROOT / "target/debug/byleave"))

Table = dict[str, Any]


def draft(entries: Table, search_path: str) -> Table:
    """The map's table for each entry that `init` could route. `PROJECT` in an entry stands for an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        project = home / "project"
        project.mkdir()
        config = project / ".mcp.json"
        config.write_text(json.dumps({"mcpServers": entries}).replace("PROJECT", str(project)))

        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        isolation = ["unshare", *as_root, "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        init = [BINARY, "init", "--from", str(config), "--yes", "--as", "owner", "--passphrase-stdin"]
        # Only the rows are wanted, and the sandbox would hide a stub's listing.
        for name in entries:
            init += ["--no-sandbox", name]
        done = subprocess.run(
            [*isolation, *loopback, *init],
            input="a passphrase for one run\n",
            env={"HOME": folder, "BYLEAVE_HOME": f"{folder}/byleave", "PATH": search_path},
            cwd=project,
            capture_output=True,
            text=True,
            check=False,
        )

        map_file = home / "byleave/byleave.toml"
        servers: Table = tomllib.loads(map_file.read_text()).get("servers", {}) if map_file.exists() else {}
        if len(servers) < len(entries):
            print(done.stderr, file=sys.stderr)
        return servers


def ready_rows(name: str) -> Table:
    rows: Table = tomllib.loads((MAPS / f"{name}.toml").read_text())["tools"]
    return rows


def write_stub(program: Path, listing: Path) -> None:
    """Makes a program that lists the tools in `listing`, whatever its arguments are."""
    command = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("stub.py").resolve()), str(listing)])
    program.write_text(f"#!/bin/sh\nexec {command}\n")
    program.chmod(0o755)
