#!/usr/bin/env python3
"""Rewrites crates/byleave/layout.txt from what a release build runs. It needs perf, valgrind and nm."""

import itertools
import os
import re
import subprocess
from collections import Counter

from rig import BYLEAVE, ROOT, Rig, open_rig
from training import train

LAYOUT = ROOT / "crates/byleave/layout.txt"
HEADER = "# Patterns for the names of functions, written by tools/bench/layout.py. One that fits none does no harm."
# A function that is sampled this often runs in calls, and not only at start-up.
LEAST_SAMPLES = 12
SMALL_FUNCTION = 4096
HASH = re.compile(r"17h[0-9a-f]*(E.*)?$")


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def sampled(rig: Rig) -> set[str]:
    """The functions in which calls spend their time."""
    folder, numbers = rig.scratch(), itertools.count()
    record = ["perf", "record", "--quiet", "--no-buildid", "--freq=20000", "--event=cpu-clock:u"]
    train(rig, 10_000, lambda: [*record, f"--output={folder}/{next(numbers)}", "--"])
    scripts = (output_of("perf", "script", "--no-demangle", "--fields=ip,sym", "-i", it) for it in folder.iterdir())
    samples = Counter(line.split()[-1] for script in scripts for line in script.splitlines())
    return {function for function, count in samples.items() if count >= LEAST_SAMPLES}


def traced(rig: Rig) -> set[str]:
    """Every function that runs at all. Under valgrind, byleave cannot start a server."""
    folder = rig.scratch()
    options = ["--demangle=no", "--compress-strings=no", "--separate-recs=1", f"--callgrind-out-file={folder}/%p"]
    train(rig, 100, lambda: ["valgrind", "--quiet", "--tool=callgrind", *options], may_start_servers=False)
    return {name for costs in folder.iterdir() for name in re.findall(r"^fn=(.*)", costs.read_text(), re.MULTILINE)}


def sizes_of_functions() -> dict[str, int]:
    symbols = (line.split() for line in output_of("nm", "--print-size", BYLEAVE).splitlines())
    sizes = {symbol[3]: int(symbol[1], 16) for symbol in symbols if len(symbol) == 4 and symbol[2] in "tT"}
    # The sections of cold functions have this before their names, so no pattern may fit it.
    return sizes | {"unlikely.": sum(sizes.values())}


def patterns(wanted: set[str], sizes: dict[str, int], waste: float, start: int = 0) -> list[str]:
    """Prefixes of the wanted names. The shorter they are, the longer they fit as the code changes.

    All names agree up to `start`. A prefix may take in other functions, of `waste` times the wanted ones' size.
    """
    chosen = [name for name in sizes if name in wanted]
    if not chosen:
        return []
    used = sum(sizes[name] for name in chosen)
    if sum(sizes.values()) - used <= waste * (used + SMALL_FUNCTION):
        shared = os.path.commonprefix(list(sizes))
        return [shared[: max(start, len(HASH.sub("", shared)))] + "*"]
    groups = itertools.groupby(sorted(sizes), lambda name: name[start : start + 1])
    parts = ((letter, {name: sizes[name] for name in names}) for letter, names in groups)
    return [
        pattern
        for letter, part in parts
        for pattern in (patterns(wanted, part, waste, start + 1) if letter else wanted & part.keys())
    ]


if __name__ == "__main__":
    with open_rig() as rig:
        sizes, in_calls, at_all = sizes_of_functions(), sampled(rig), traced(rig)
    others = {name: size for name, size in sizes.items() if name not in in_calls}
    first, later = patterns(in_calls, sizes, 0.2), patterns(at_all, others, 0.6)
    LAYOUT.write_text("\n".join([HEADER, "", "# In calls", *first, "", "# At start-up", *later, ""]))
