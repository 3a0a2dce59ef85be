"""Typical work, from which the compiler learns what runs."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from rig import BYLEAVE, LOAD, Report, Rig, drive, mock_map, open_rig, run_hook

CHILD = f'command = "{LOAD}"\nargs = ["serve"]'


def scoped_map(connection: str) -> str:
    """The benchmark's map, but that a write's text is judged as a path."""
    scoped = mock_map(f'{connection}\nscope.paths = ["~/project"]\nrelative_to = "~/project"')
    scoped = scoped.replace('"read" }', '"read", arguments = {} }')
    return scoped.replace('"write" }', '"write", arguments = { text = "path" } }')


def call_in_each_way(run: Callable[..., Report], calls: int) -> None:
    for revision in ("2025-11-25", "2026-07-28"):
        in_era = partial(run, "--revision", revision, "--warmup", 0)
        in_era("--count", calls)
        in_era("--count", calls, "--connections", 16)
        in_era("--count", calls // 2, "--connections", 16, "--tool", "write_note")
        in_era("--count", 5, "--tool", "blob", "--size", 100_000)
        in_era("--count", 5, "--workload", "list")


def train(rig: Rig, calls: int) -> None:
    """Calls through `serve`, `run` and `hook`. Every byleave process has ended when this returns."""
    remote = f'url = "{rig.mock().url}"'
    with ExitStack() as stack:
        call_in_each_way(Rig(stack).serve(rig.install(scoped_map(remote))).drive, calls)
    home = rig.install(scoped_map(CHILD))

    def over_stdio(*load: object) -> Report:
        return drive(*load, "--", BYLEAVE, "run", "mock", "--agent", "bench", env=home.env)

    call_in_each_way(over_stdio, calls)
    run_hook(home)


if __name__ == "__main__":
    with open_rig() as rig:
        train(rig, 10_000)
