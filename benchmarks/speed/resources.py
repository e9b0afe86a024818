"""Peak memory, and how time and memory grow with the data."""

from collections.abc import Iterator
from typing import Any

from benchmarks import generated
from benchmarks.speed import probe
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import DEFAULT, SETTINGS
from benchmarks.speed.rows import Row, relative_time, timed, with_shape
from benchmarks.speed.timing import Timing

MEMORY_SETS = ("mnist10k", "poker525k", "continuous100k", "binary1m", "sparse100k", "classes200", "wide2k")
BASE_SHAPE = {"n_rows": 50_000, "n_features": 20, "n_classes": 5}
MB = 1e6


def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory

    This is the most resident memory that training adds to that of its loaded input. Each set is trained in a
    new process, with abc-logit and a tenth of the usual rounds.
    """
    if not _can_measure(bench):
        return
    for name, split in bench.splits(*MEMORY_SETS):
        yield Row(with_shape(name, split), peak_memory=_show(_measure(bench, split.X, split.y, 1)[0]))


def scaling(bench: Bench) -> Iterator[Row]:
    """Ten times the data

    Each shape has continuous features and is trained in a new process, with abc-logit and a tenth of the
    usual rounds. Relative memory is the row's peak memory divided by the baseline's.
    """
    if not _can_measure(bench):
        return
    shape = "{n_rows:,} x {n_features}, {n_classes} classes".format(**BASE_SHAPE)
    base_peak, base_runs = _measure(bench, *generated.continuous(**BASE_SHAPE), 3 * bench.repeats)
    base = Timing("this shape", base_runs)
    yield timed(base, data=shape, peak_memory=_show(base_peak))
    for dimension, size in BASE_SHAPE.items():
        X, y = generated.continuous(**BASE_SHAPE | {dimension: 10 * size})
        peak, runs = _measure(bench, X, y, bench.repeats)
        row = relative_time(Timing(f"ten times the {dimension.removeprefix('n_')}", runs), base)
        yield row._replace(peak_memory=_show(peak), relative_memory=f"{peak / max(base_peak, 1):.2f}")


def _can_measure(bench: Bench) -> bool:
    if not probe.STATUS.exists():
        bench.notes.append("Skipped: peak memory is read from Linux's /proc.")
    return probe.STATUS.exists()


def _measure(bench: Bench, X: Any, y: Any, repeats: int) -> tuple[int, list[float]]:
    settings = SETTINGS | {"loss": DEFAULT, "n_estimators": bench.few_rounds, "verbose": False}
    return probe.measure(X, y, settings, repeats)


def _show(n_bytes: float) -> str:
    return f"{n_bytes / MB:,.1f} MB"
