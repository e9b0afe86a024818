"""The rows of the tables. They come in groups: a baseline, and then what is compared with it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from benchmarks.command import print_table
from benchmarks.datasets import Split, take
from benchmarks.speed.timing import Timing

MAX_TEST_ROWS = 60_000  # the peers take longer to predict all of poker's test rows than to train


class Row(NamedTuple):
    """A line of a table. The fields' names make its header."""

    data: str = ""  # named on the first row of a group
    measured: str = ""
    time: str = ""
    runs: str = ""
    speedup: str = ""
    relative_time: str = ""
    peak_memory: str = ""
    relative_memory: str = ""
    test_errors: str = ""
    note: str = ""


def print_rows(rows: Iterable[Row]) -> None:
    """Print the columns that any row fills."""
    columns = zip(Row._fields, zip(*rows, strict=True), strict=False)
    filled = {name.replace("_", " ").capitalize(): cells for name, cells in columns if any(cells)}
    if filled:
        print_table(list(filled), zip(*filled.values(), strict=True))


def timed(timing: Timing, split: Split | None = None, **cells: str) -> Row:
    """With a split, the row also has the test errors of the model that the timed call returned."""
    seconds = timing.seconds
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    if split is not None:
        n_tested = min(len(split.y_test), MAX_TEST_ROWS)
        cells["test_errors"] = f"{count_errors(timing.result, split):,} of {n_tested:,}"
    return Row(
        measured=timing.name, time=f"{seconds * scale:.3g} {unit}", runs=str(len(timing.runs)), **cells
    )


def speedup(timing: Timing, baseline: Timing, split: Split | None = None) -> Row:
    return timed(timing, split, speedup=f"{baseline.seconds / timing.seconds:.2f}")


def relative_time(timing: Timing, baseline: Timing, split: Split | None = None) -> Row:
    return timed(timing, split, relative_time=f"{timing.seconds / baseline.seconds:.2f}")


def relative_times(data: str, baseline: Timing, *others: Timing) -> Iterator[Row]:
    yield timed(baseline, data=data)
    for timing in others:
        yield relative_time(timing, baseline)


def with_shape(name: str, split: Split) -> str:
    return "{} ({:,} x {:,}, {} classes)".format(name, *split.X.shape, split.n_classes)


def count_errors(model: Any, split: Split) -> int:
    rows = slice(MAX_TEST_ROWS)
    return int((model.predict(take(split.X_test, rows)) != split.y_test[rows]).sum())
