"""The rows of the tables."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from benchmarks.command import print_table
from benchmarks.datasets import Split, take
from benchmarks.speed.contenders import is_regression
from benchmarks.speed.timing import Timing

MAX_TEST_ROWS = 60_000  # the peers take longer to predict all of poker's test rows than to train


class Result(NamedTuple):
    """A line that sets boostcore beside a peer. The fields' names make the table's header."""

    work: str = ""
    time: str = ""
    error: str = ""
    peer: str = ""
    its_time: str = ""
    its_error: str = ""
    speedup: str = ""
    target: str = ""
    note: str = ""


class Row(NamedTuple):
    """A line of any other table. They come in groups: a baseline, and then what is compared with it."""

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


def print_rows(rows: Iterator[Row] | Iterator[Result]) -> None:
    """Print each result as it comes. Other rows wait, so that only the columns that they fill are printed."""
    first = next(rows, None)
    if isinstance(first, Result):
        print_table(_titles(Result._fields), chain([first], rows))
    elif first:
        columns = zip(Row._fields, zip(first, *rows, strict=True), strict=True)
        filled = {name: cells for name, cells in columns if any(cells)}
        print_table(_titles(filled), zip(*filled.values(), strict=True))


def _titles(fields: Iterable[str]) -> list[str]:
    return [name.replace("_", " ").capitalize() for name in fields]


def against(ours: Timing, peer: Timing, target: float | None, is_first: bool = True) -> Result:
    """Only the first peer's line repeats our side, and is held to the target."""
    ratio = peer.seconds / ours.seconds
    line = Result(peer=peer.name, its_time=f"{_duration(peer)} ({len(peer.runs)})", speedup=f"{ratio:.2f}")
    if not is_first:
        return line
    met = verdict(target, ratio >= target) if target else ""
    return line._replace(work=ours.name, time=f"{_duration(ours)} ({len(ours.runs)})", target=met)


def verdict(target: object, is_met: bool) -> str:
    return f"{target}, {'met' if is_met else '**missed**'}"


def timed(timing: Timing, split: Split | None = None, **cells: str) -> Row:
    """With a split, the row also has the test errors of the model that the timed call returned."""
    if split is not None:
        cells["test_errors"] = describe_error(timing.result, split)
    return Row(measured=timing.name, time=_duration(timing), runs=str(len(timing.runs)), **cells)


def _duration(timing: Timing) -> str:
    seconds = timing.seconds
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def speedup(timing: Timing, baseline: Timing, split: Split | None = None) -> Row:
    return timed(timing, split, speedup=f"{baseline.seconds / timing.seconds:.2f}")


def relative_time(timing: Timing, baseline: Timing, split: Split | None = None) -> Row:
    return timed(timing, split, relative_time=f"{timing.seconds / baseline.seconds:.2f}")


def relative_times(data: str, baseline: Timing, *others: Timing) -> Iterator[Row]:
    yield timed(baseline, data=data)
    for timing in others:
        yield relative_time(timing, baseline)


def with_shape(name: str, split: Split) -> str:
    classes = "" if is_regression(split) else f", {split.n_classes} classes"
    return "{} ({:,} x {:,}{})".format(name, *split.X.shape, classes)


def describe_error(model: Any, split: Split) -> str:
    if is_regression(split):
        return f"RMSE {np.sqrt(np.square(model.predict(split.X_test) - split.y_test).mean()):.4g}"
    return f"{count_errors(model, split):,} of {min(len(split.y_test), MAX_TEST_ROWS):,}"


def count_errors(model: Any, split: Split) -> int:
    rows = slice(MAX_TEST_ROWS)
    return int((np.ravel(model.predict(take(split.X_test, rows))) != split.y_test[rows]).sum())
