"""Peak memory, and how time and memory grow with the data."""

from collections.abc import Iterator
from typing import Any

import scipy.sparse

from benchmarks import generated
from benchmarks.datasets import Split
from benchmarks.speed import probe
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import DEFAULT, SETTINGS
from benchmarks.speed.rows import Row, Target, cost
from benchmarks.speed.timing import Timing

MEMORY_SETS = ("mnist10k", "poker525k", "continuous100k", "binary1m", "sparse100k", "classes200", "wide2k")
BASE_SHAPE = {"n_rows": 50_000, "n_features": 20, "n_classes": 5}
MB = 1e6


def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory

    Peak resident memory beyond the loaded input, in a new process, for a tenth of the rounds of abc-logit.
    The allowance is 1.5 times X as float64 (a sparse X: its stored size), five float64 arrays of rows by
    classes, and 100 MB. The ratio is ours over the allowance.
    """
    if not _can_measure(bench):
        return
    for name, split in bench.splits(*MEMORY_SETS):
        peak, allowed = _measure(bench, split.X, split.y, 1)[0], allowance(split)
        yield Row(name, _show(peak), f"allowance {_show(allowed)}", peak / allowed, Target(1, at_most=True))


def scaling(bench: Bench) -> Iterator[Row]:
    """Ten times the data

    A tenth of the rounds of abc-logit on continuous features, each shape in a new process. The ratio is the
    larger shape's time or peak memory over the smaller's.
    """
    if not _can_measure(bench):
        return
    base = "{n_rows:,} x {n_features}, {n_classes} classes:".format(**BASE_SHAPE)
    base_peak, base_runs = _measure(bench, *generated.continuous(**BASE_SHAPE), 3 * bench.repeats)
    for dimension, size in BASE_SHAPE.items():
        X, y = generated.continuous(**BASE_SHAPE | {dimension: 10 * size})
        peak, runs = _measure(bench, X, y, bench.repeats)
        work = f"Ten times the {dimension.removeprefix('n_')}"
        yield cost(f"{work}, time", Timing(work, runs), Timing(base, base_runs), 12)
        ratio = peak / max(base_peak, 1)
        yield Row(
            f"{work}, memory", _show(peak), f"{base} {_show(base_peak)}", ratio, Target(12, at_most=True)
        )


def allowance(split: Split) -> float:
    X, (n_rows, n_features) = split.X, split.X.shape
    size = X.data.nbytes + X.indices.nbytes if scipy.sparse.issparse(X) else 8 * n_rows * n_features
    return 1.5 * size + 5 * 8 * n_rows * split.n_classes + 100 * MB


def _can_measure(bench: Bench) -> bool:
    if not probe.STATUS.exists():
        bench.notes.append("Skipped: peak memory is read from Linux's /proc.")
    return probe.STATUS.exists()


def _measure(bench: Bench, X: Any, y: Any, repeats: int) -> tuple[int, list[float]]:
    settings = SETTINGS | {"loss": DEFAULT, "n_estimators": bench.few_rounds, "verbose": False}
    return probe.measure(X, y, settings, repeats)


def _show(n_bytes: float) -> str:
    return f"{n_bytes / MB:,.1f} MB"
