#!/usr/bin/env python3
"""Builds target/guided/byleave: the `dist` build, optimised by a profile of typical work.

It builds twice. It needs Linux, and the llvm-profdata of rustc's LLVM, which `rustup component add llvm-tools` installs.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from rig import ROOT

GUIDED = ROOT / "target/guided"
COUNTS = GUIDED / "counts"


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False).stdout.strip()


def find_profdata() -> str:
    """Another version would fail only after the first build."""
    wanted = re.findall(r"LLVM version: (\d+)", output_of("rustc", "-vV"))[0]
    for folder in [Path(output_of("rustc", "--print", "target-libdir")).with_name("bin"), *os.get_exec_path()]:
        found = shutil.which("llvm-profdata", path=str(folder))
        if found and f"LLVM version {wanted}." in output_of(found, "--version"):
            return found
    raise SystemExit(f"llvm-profdata {wanted} is missing: run `rustup component add llvm-tools`")


def build(package: str, target: str, flag: str = "") -> None:
    """With a target named, the flag does not reach build scripts."""
    command = ["cargo", "build", "--profile", "dist", "--locked", "-p", package]
    command += ["--target", target, "--target-dir", str(GUIDED)]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"CARGO_ENCODED_RUSTFLAGS": flag}, check=True)
    shutil.copy(GUIDED / target / "dist" / package, GUIDED)


def main(target: str) -> None:
    profdata = find_profdata()
    build("mcp-load", target)
    build("byleave", target, f"-Cprofile-generate={COUNTS}")
    shutil.rmtree(COUNTS, ignore_errors=True)
    training = [sys.executable, Path(__file__).with_name("training.py")]
    subprocess.run(list(map(str, training)), env=os.environ | {"BYLEAVE_BENCH_PROGRAMS": str(GUIDED)}, check=True)
    # Under an old name, cargo would not build the dependencies again.
    profile = COUNTS.with_name(f"{time.time_ns()}.profdata")
    subprocess.run([profdata, "merge", "--output", profile, COUNTS], check=True)
    build("byleave", target, f"-Cprofile-use={profile}")
    print(GUIDED / "byleave")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--target", default=output_of("rustc", "--print", "host-tuple"), help="one whose programs run on this machine"
    )
    main(parser.parse_args().target)
