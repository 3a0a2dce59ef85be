#!/usr/bin/env python3
"""Reports how the ready maps differ from the servers that are installed. It exits 1 if any tool gets a guessed row."""

import argparse
import os
import sys
import tomllib
from pathlib import Path

from drafting import MAPS, ROOT, Table, draft, ready_rows

PEER_FOLDERS = [
    "servers/bin",
    "servers/node/node_modules/.bin",
    "nodejs/bin",
    "node/node_modules/.bin",
    "python/bin",
    "bin",
]


def report(name: str, drafted: Table) -> bool:
    """Prints one map's drift, and returns whether it has a row for all that the server lists."""
    known = ready_rows(name)
    guessed = [tool for tool, row in drafted.items() if row.get("drafted")]
    findings = {
        "new tools": [tool for tool in guessed if tool not in known],
        "changed arguments": [tool for tool in guessed if tool in known],
        "not listed in this launch": [tool for tool in known if tool not in drafted],
    }

    print(f"{name}: {len(drafted) - len(guessed)} of {len(drafted)} tools have a ready row")
    for finding, tools in findings.items():
        if tools:
            print(f"  {finding}: {', '.join(tools)}")
    return not guessed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", help="only these maps")
    parser.add_argument("--launches", type=Path, default=ROOT / "tests/peers/servers/launches.toml")
    options = parser.parse_args()

    launches = tomllib.loads(options.launches.read_text())
    peers = [str((ROOT / ".peers").resolve() / folder) for folder in PEER_FOLDERS]
    search_path = os.pathsep.join([*peers, os.environ["PATH"]])
    names = options.maps or sorted(file.stem for file in MAPS.glob("*.toml") if file.stem != "starter")

    is_current = True
    for name in filter(launches.__contains__, names):
        command, *args = launches[name]["launch"]
        entry = {"command": command, "args": args, "env": launches[name].get("env", {})}
        server = draft({"it": entry}, search_path).get("it")
        if server is None:
            print(f"{name}: did not start")
        is_current &= server is not None and report(name, server["tools"])

    print("No launch, so not compared:", ", ".join(name for name in names if name not in launches) or "none")
    return 0 if is_current else 1


if __name__ == "__main__":
    sys.exit(main())
