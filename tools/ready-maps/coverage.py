#!/usr/bin/env python3
"""Counts the entries of clients' configurations to which `init` gives a ready map, with stubs and no network.

Every command is replaced by a stub of the same name, which lists one tool of each ready map. A remote entry is given
to a stub of `mcp-remote`, which is recognised by the same address. Variables and headers are left out.
"""

import argparse
import json
import os
import re
import tempfile
from pathlib import Path

from drafting import MAPS, Table, draft, ready_rows, write_stub


def one_tool_of_each_map() -> Table:
    tools = {}
    for file in MAPS.glob("*.toml"):
        if file.stem != "starter":
            name, row = next(iter(ready_rows(file.stem).items()))
            properties = {argument: {"type": "string"} for argument in row["arguments"] if argument.isidentifier()}
            tools[name] = {"name": name, "inputSchema": {"type": "object", "properties": properties}}
    return {"tools": list(tools.values())}


def stubbed(entry: Table, folder: Path) -> Table:
    url = entry.get("url") or entry.get("serverUrl")
    command, args = ("mcp-remote", [url]) if url else (entry.get("command", "none"), entry.get("args", []))

    program = folder / re.split(r"[/\\]", command)[-1]
    write_stub(program, folder / "listing.json")
    return {"command": str(program), "args": [re.sub(r"\$\{[^}]*\}", "dummy", word) for word in args]}


def has_ready_map(entry: Table) -> bool:
    rows = draft({"it": entry}, os.environ["PATH"]).get("it", {}).get("tools", {})
    return any(not row.get("drafted") for row in rows.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configurations", type=Path, nargs="+", help="JSON files with `mcpServers` or `servers`")
    files = parser.parse_args().configurations

    total = ready = 0
    verdicts: dict[str, bool] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "listing.json").write_text(json.dumps(one_tool_of_each_map()))

        for file in files:
            configuration = json.loads(file.read_text())
            for entry in configuration.get("mcpServers", configuration.get("servers", {})).values():
                launch = stubbed(entry, folder)
                line = " ".join([Path(launch["command"]).name, *launch["args"]])
                if line not in verdicts:
                    verdicts[line] = has_ready_map(launch)
                    print("ready  " if verdicts[line] else "guessed", line, flush=True)

                total += 1
                ready += verdicts[line]

    print(f"{ready} of {total} entries in {len(files)} files get a ready map ({ready / total:.1%})")


if __name__ == "__main__":
    main()
