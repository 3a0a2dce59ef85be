#!/usr/bin/env python3
"""Measures byleave beside nginx, and optionally beside another gateway, and prints the table of ratios."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from rig import BYLEAVE, LOAD, Installation, Report, Rig, Target, drive, mock_map, open_rig, run_hook

FILLERS = 997
MANY = ("--connections", 32)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="the length of one run")
    parser.add_argument("--runs", type=int, default=3, help="how many runs each median is of")
    parser.add_argument("--only", default="", help="measure only the rows whose name holds this text")
    parser.add_argument("--mock-port", type=int, help="where the mock listens, for --other to forward to")
    parser.add_argument("--other", metavar="URL", help="another gateway on loopback, in front of the mock")
    parser.add_argument("--other-header", action="append", default=[], metavar="'NAME: VALUE'")
    parser.add_argument("--other-pid", type=int, help="its process, for the row on CPU")
    return parser.parse_args()


class Table:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        other = " Other | Its ratio |" if options.other else ""
        print(f"| Work | Ratio to | That | byleave | Ratio | Target |{other}")
        print("|---|---|--:|--:|--:|--:|" + ("--:|--:|" if other else ""), flush=True)

    def wants(self, work: str) -> bool:
        return self.options.only.lower() in work.lower()

    def medians(self, runs: Sequence[Callable[..., Report]], field: str, *load: object) -> list[float]:
        """The runs take turns, so that a drift in the machine's speed touches all alike."""
        rounds = [
            [run("--duration", self.options.seconds, *load)[field] for run in runs] for _ in range(self.options.runs)
        ]
        return [statistics.median(column) for column in zip(*rounds, strict=True)]

    def row(self, work: str, base: str, target: str, unit: str, values: Sequence[float]) -> None:
        floor, *gateways = values
        ours, *others = [f"{value:,.0f}{unit} | {value / floor:.2f}" for value in gateways]
        print("| " + " | ".join([work, base, f"{floor:,.0f}{unit}", ours, target, *others]) + " |", flush=True)

    def limit(self, work: str, target: str, value: str) -> None:
        print(f"| {work} | | | {value} | | {target} |", flush=True)


def over_http(table: Table, rig: Rig) -> None:
    options = table.options
    mock = rig.mock("--tools", FILLERS, port=options.mock_port)
    connection = f'url = "{mock.url}"'
    home = rig.install(mock_map(connection, fillers=FILLERS))
    nginx, ours = rig.nginx(mock), rig.serve(home)
    others = [Target(options.other, options.other_pid, options.other_header)] if options.other else []
    runs = [target.drive for target in (nginx, ours, *others)]

    if table.wants(work := "Added p50 latency, 1 connection"):
        direct, *through = table.medians([mock.drive, *runs], "p50_us")
        table.row(work, "nginx's added", "≤ 2.5", " µs", [latency - direct for latency in through])
    rows: list[tuple[str, str, str, str, Sequence[object]]] = [
        ("CPU a call, 32 connections", "≤ 2.5", " µs", "cpu_us_per_call", MANY),
        ("Reads a second, 32 connections, 2025-11-25", "≥ 0.55", "", "calls_per_s", MANY),
        (
            "Reads a second, 32 connections, 2026-07-28",
            "≥ 0.55",
            "",
            "calls_per_s",
            (*MANY, "--revision", "2026-07-28"),
        ),
        ("Allowed writes a second, each synced first", "≥ 0.4", "", "calls_per_s", (*MANY, "--tool", "write_note")),
        ("1 MiB result, p50", "≤ 3", " µs", "p50_us", ("--tool", "blob", "--size", 1 << 20)),
        ("Listing 1,000 tools, p50", "≤ 1.5", " µs", "p50_us", ("--workload", "list", "--tools", FILLERS)),
    ]
    for work, target, unit, field, load in rows:
        if table.wants(work):
            measurable = runs if options.other_pid or field != "cpu_us_per_call" else runs[:2]
            table.row(work, "nginx", target, unit, table.medians(measurable, field, *load))
    if table.wants(work := "CPU a call with 1,000 rules"):
        ruled = rig.serve(rig.install(mock_map(connection, rules=1000, fillers=FILLERS)))
        table.row(
            work, "itself with 10", "≤ 1.1", " µs", table.medians([ours.drive, ruled.drive], "cpu_us_per_call", *MANY)
        )
    if table.wants(work := "Memory when idle"):
        small = rig.mock()
        idle = rig.serve(rig.install(mock_map(f'url = "{small.url}"')))
        idle.drive("--count", 10, "--warmup", 0)
        time.sleep(1)
        resident = next(
            line for line in Path(f"/proc/{idle.pid}/status").read_text().splitlines() if line.startswith("VmRSS")
        )
        table.limit(work, "≤ 20 MiB", f"{int(resident.split()[1]) / 1024:.1f} MiB")


def over_stdio(table: Table, rig: Rig) -> None:
    home = rig.install(mock_map(f'command = "{LOAD}"\nargs = ["serve"]'))

    def through_pipes(*load: object) -> Report:
        return drive(*load, "--", "sh", "-c", 'cat | "$0" serve | cat', LOAD)

    def through_byleave(*load: object) -> Report:
        return drive(*load, "--", BYLEAVE, "run", "mock", "--agent", "bench", env=home.env)

    if table.wants(work := "stdio to stdio, p50"):
        table.row(
            work, r"`cat \| server \| cat`", "≤ 3", " µs", table.medians([through_pipes, through_byleave], "p50_us")
        )
    if table.wants(work := "From spawn to the first tool list"):
        times = [through_byleave("--count", 1, "--warmup", 0)["spawn_to_list_ms"] for _ in range(21)]
        table.limit(work, "≤ 20 ms", f"{statistics.median(times):.1f} ms")
    if table.wants(work := "A whole `byleave hook` process"):
        table.limit(work, "≤ 10 ms", f"{statistics.median(hook_seconds(home) for _ in range(101)) * 1000:.1f} ms")


def hook_seconds(home: Installation) -> float:
    started = time.perf_counter()
    run_hook(home)
    return time.perf_counter() - started


if __name__ == "__main__":
    options = arguments()
    with open_rig() as rig:
        table = Table(options)
        over_http(table, rig)
        over_stdio(table, rig)
