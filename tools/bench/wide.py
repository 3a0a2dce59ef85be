#!/usr/bin/env python3
"""Times each feature as its users call it, at one size and at ten times that, and prints the table.

Every reply is verified. Needs Linux, openssl and PostgreSQL. The times of `init` and `apply` include hashing a
passphrase.
"""

import argparse
import sys
from contextlib import ExitStack

from rig import Rig, open_rig
from wide_approvals import APPROVALS
from wide_calls import CALLS
from wide_commands import COMMANDS
from wide_timing import Feature, Stopwatch


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="measure only the rows whose name holds this text")
    parser.add_argument("--seconds", type=float, default=0.25, help="how long to repeat each measurement")
    parser.add_argument("--scale", type=int, default=1, help="multiply every size by this")
    parser.add_argument("--cpu", action="store_true", help="report byleave's CPU time, for use on a busy machine")
    return parser.parse_args()


def measure(feature: Feature, sizes: tuple[int, int], options: argparse.Namespace) -> list[float]:
    """On a rig of its own, so that nothing left by another feature runs meanwhile."""
    watches = [Stopwatch(options.seconds, options.cpu) for _ in sizes]
    with ExitStack() as stack:
        rig = Rig(stack)
        for size, watch in zip(sizes, watches, strict=True):
            feature.measure(rig, size, watch)
    return [watch.median() * 1000 for watch in watches]


def main(options: argparse.Namespace) -> int:
    print("| Feature | Small | Large | Ratio |\n|---|--:|--:|--:|", flush=True)
    status = 0
    for feature in [*CALLS, *APPROVALS, *COMMANDS]:
        sizes = (feature.small * options.scale, feature.small * options.scale * 10)
        name = feature.name.format("{:,} and {:,}".format(*sizes))
        if options.only.lower() not in name.lower():
            continue
        try:
            small, large = measure(feature, sizes, options)
            print(f"| {name} | {small:,.2f} ms | {large:,.2f} ms | {large / small:.1f} |", flush=True)
        # The rig reports a failure by SystemExit. One failure must not cost the other rows.
        except (SystemExit, OSError) as failure:
            print(f"| {name} | failed | | |", flush=True)
            print(failure, file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    options = arguments()
    with open_rig():
        sys.exit(main(options))
