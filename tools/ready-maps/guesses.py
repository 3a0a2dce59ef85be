#!/usr/bin/env python3
"""Scores the effects that `init` guesses for servers that it does not know.

Each listing is a result of `tools/list`, as NAME.json. The labels are a TOML file with a table for each NAME, whose
keys `read`, `change` and `grave` list its tools. `change` is write or execute, and `grave` is any other effect.
"""

import argparse
import os
import tempfile
import tomllib
from pathlib import Path

from drafting import Table, draft, write_stub

TIERS = {"read": "read", "write": "change", "execute": "change"}


def guessed_rows(listing: Path) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "unknown-server"
        write_stub(program, listing.resolve())
        rows: Table = draft({"it": {"command": str(program)}}, os.environ["PATH"])["it"]["tools"]
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("listings", type=Path, help="the folder of the listings")
    options = parser.parse_args()

    total = right = passing_for_reads = 0
    for name, labels in tomllib.loads(options.labels.read_text()).items():
        for tool, row in guessed_rows(options.listings / f"{name}.json").items():
            (label,) = [tier for tier, tools in labels.items() if tool in tools]
            guess = TIERS.get(row["effect"], "grave")

            total += 1
            right += guess == label
            passing_for_reads += guess == "read" and label != "read"
            if guess != label:
                print(f"{name} {tool}: guessed {row['effect']}, labelled {label}")

    print(f"{right} of {total} in the right tier ({right / total:.1%}); {passing_for_reads} changes pass for reads")


if __name__ == "__main__":
    main()
