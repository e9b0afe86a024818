"""Measure a fit's peak memory in a new process, where nothing earlier can hide it. Linux only."""

import multiprocessing
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks import generated
from benchmarks.datasets import Split
from benchmarks.speed.contenders import SETTINGS
from benchmarks.speed.rows import describe_error
from benchmarks.speed.timing import Timing

Fit = Callable[[Split], Any]
STATUS = Path("/proc/self/status")


class Measured(NamedTuple):
    peak: int  # the first fit's resident bytes beyond its input
    runs: list[float]
    error: str


def measure(split: Split, fits: Iterable[Fit], repeats: int = 1) -> list[Measured]:
    """Each fit gets a process of its own."""
    # Through a file: a pipe would leave freed copies of X in the child's heap, for training to reuse unseen.
    with tempfile.TemporaryDirectory() as folder:
        path, measured = Path(folder, "rows.pickle"), []
        with path.open("wb") as file:
            pickle.dump(split, file, protocol=5)
        for fit in fits:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                measured.append(child.submit(_measure_here, path, fit, repeats).result())
        return measured


def _measure_here(path: Path, fit: Fit, repeats: int) -> Measured:
    fit(Split(*generated.continuous(60, 2, 3) * 2))  # finishes the imports
    with path.open("rb") as file:
        split = pickle.load(file)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the present size
    before, timing, peaks = _status_bytes("VmRSS"), Timing(""), []
    with threadpool_limits(SETTINGS["n_jobs"], "openmp"):
        for _ in range(repeats):
            timing.run(partial(fit, split))
            peaks.append(_status_bytes("VmHWM") - before)
    return Measured(peaks[0], timing.runs, describe_error(timing.result, split))


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", STATUS.read_text())[0])
