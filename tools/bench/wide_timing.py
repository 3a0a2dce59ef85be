"""What a feature is to wide.py, and how it is timed."""

import itertools
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rig import Rig, Target

LEAST_ROUNDS = 3


class Stopwatch:
    """Takes the median of several rounds, by the wall clock or by byleave's CPU time."""

    def __init__(self, seconds: float, by_cpu: bool) -> None:
        self.seconds, self.by_cpu = seconds, by_cpu
        self.times: list[float] = []

    def rounds(self) -> Iterator[int]:
        """Numbers the rounds, so that each can send something new. The first one only warms up."""
        yield 0
        self.times.clear()
        deadline = time.monotonic() + self.seconds
        yield from itertools.takewhile(lambda n: n <= LEAST_ROUNDS or time.monotonic() < deadline, itertools.count(1))

    @contextmanager
    def timing(self, *gateways: Target) -> Iterator[None]:
        """The CPU time is that of these gateways or, with none, of the commands that end inside the block."""
        started = self.now(gateways)
        yield
        self.times.append(self.now(gateways) - started)

    def now(self, gateways: tuple[Target, ...]) -> float:
        if not self.by_cpu:
            return time.perf_counter()
        if gateways:
            # The clock that Linux's clock_getcpuclockid gives for a process. Python does not offer that function.
            return sum(time.clock_gettime(~gateway.pid << 3 | 2) for gateway in gateways if gateway.pid)
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return commands.ru_utime + commands.ru_stime

    def median(self) -> float:
        return statistics.median(self.times)


@dataclass
class Feature:
    """`name` has `{}` where the two sizes go. `measure` is run with `small`, and with ten times that."""

    name: str
    small: int
    measure: Callable[[Rig, int, Stopwatch], None]


def expect(holds: object, reply: object) -> None:
    if not holds:
        raise SystemExit(f"an unexpected reply: {str(reply)[:2000]}")
