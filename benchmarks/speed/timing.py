"""Time calls in turn, so that a change in the machine's load falls on all of them."""

import gc
import math
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

Calls = Mapping[str, Callable[[], Any]]
SETTLE_SECONDS = 0.03  # OpenMP's threads spin for a while after a call, and would slow the next contender
QUICK_SECONDS = 0.5  # until it has used this much, a contender gets up to three times the repeats


class Seconds(float):
    """Returned by a call that times itself, to be counted in place of its duration."""


@dataclass(eq=False)
class Timing:
    name: str
    runs: list[float] = field(default_factory=list)
    spent: float = 0.0
    result: Any = None  # of the last run

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)

    def run(self, call: Callable[[], Any]) -> "Timing":
        self.result = None
        gc.collect(1)
        time.sleep(SETTLE_SECONDS)
        start = time.perf_counter()
        self.result = call()
        elapsed = time.perf_counter() - start
        self.spent += elapsed
        self.runs.append(self.result if isinstance(self.result, Seconds) else elapsed)
        return self

    def per(self, count: float) -> "Timing":
        """The time of one of `count` equal parts of the work."""
        return Timing(self.name, [run / count for run in self.runs], self.spent, self.result)


def race(
    calls: Calls, repeats: int, budgets: Mapping[str, float], begun: Iterable[Timing] = ()
) -> dict[str, Timing]:
    """Run the calls in turn. One that has spent its budget of seconds, if it has any, drops out.

    The runs of the timings that are `begun` count as their first turns.
    """
    timings = {name: Timing(name) for name in calls} | {timing.name: timing for timing in begun}
    for turn in range(3 * repeats):
        for name, timing in timings.items():
            budget = budgets.get(name, math.inf) if turn < repeats else QUICK_SECONDS
            if len(timing.runs) <= turn and (turn == 0 or timing.spent < budget):
                timing.run(calls[name])
    return timings


def project(fit: Callable[[int], Any], few: int, rounds: int) -> Seconds:
    """Estimate the time of `fit(rounds)` from fits of one and of `few` rounds, counting set-up once."""
    one, several = (Timing("").run(partial(fit, n)).seconds for n in (1, few))
    per_round = (several - one) / (few - 1) if several > one else several / few
    return Seconds(several + per_round * (rounds - few))


def fastest(timings: Iterable[Timing]) -> Timing:
    return min(timings, key=lambda timing: timing.seconds)
