"""The rows of the table, and whether each meets its target."""

from typing import Any, NamedTuple

from benchmarks.datasets import Split, take
from benchmarks.speed.timing import Timing

HEADER = ("Work", "Ours", "Against", "Ratio", "Target", "Result", "Test errors, ours / theirs")
MAX_TEST_ROWS = 60_000  # the peers take longer to predict all of poker's test rows than to train


class Target(NamedTuple):
    """A bound on a ratio."""

    bound: float
    at_most: bool = False


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    ratio: float
    target: Target | None
    errors: str = ""

    def cells(self) -> tuple[str, ...]:
        target = result = ""
        if self.target is not None:
            bound, at_most = self.target
            target = f"{'≤' if at_most else '≥'} {bound:.3g}"
            result = "met" if (self.ratio <= bound if at_most else self.ratio >= bound) else "**missed**"
        return self.work, self.ours, self.against, f"{self.ratio:.2f}", target, result, self.errors


def speedup(work: str, ours: Timing, theirs: Timing, at_least: float | None, errors: str = "") -> Row:
    """The ratio is their time over ours."""
    target = None if at_least is None else Target(at_least)
    return Row(
        work, show(ours), f"{theirs.name} {show(theirs)}", theirs.seconds / ours.seconds, target, errors
    )


def cost(work: str, ours: Timing, base: Timing, at_most: float | None, errors: str = "") -> Row:
    """The ratio is our time over the baseline's."""
    target = None if at_most is None else Target(at_most, at_most=True)
    return Row(work, show(ours), f"{base.name} {show(base)}", ours.seconds / base.seconds, target, errors)


def show(timing: Timing) -> str:
    seconds = timing.seconds
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit} [{len(timing.runs)}]"


def count_errors(model: Any, split: Split) -> int:
    rows = slice(MAX_TEST_ROWS)
    return int((model.predict(take(split.X_test, rows)) != split.y_test[rows]).sum())


def errors_of(split: Split, ours: Timing, theirs: Timing) -> str:
    counts = (f"{count_errors(timing.result, split):,}" for timing in (ours, theirs))
    return f"{' / '.join(counts)} of {min(len(split.y_test), MAX_TEST_ROWS):,}"
