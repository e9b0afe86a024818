"""Measure training's peak memory in a new process, where nothing earlier can hide it. Linux only."""

import multiprocessing
import pickle
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import boostcore

STATUS = Path("/proc/self/status")


def measure(X: Any, y: Any, settings: dict[str, Any], repeats: int) -> tuple[int, list[float]]:
    """The first fit's peak resident bytes beyond its input, and the seconds of each fit."""
    # Through a file: a pipe would leave freed copies of X in the child's heap, for training to reuse unseen.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.pickle")
        with path.open("wb") as file:
            pickle.dump((X, y), file, protocol=5)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            return child.submit(_measure_here, path, settings, repeats).result()


def _measure_here(path: Path, settings: dict[str, Any], repeats: int) -> tuple[int, list[float]]:
    boostcore.train([[0.0], [1.0], [2.0]], [0, 1, 2], **settings)  # finishes the imports
    with path.open("rb") as file:
        X, y = pickle.load(file)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the present size
    before = _status_bytes("VmRSS")
    peaks, seconds = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        boostcore.train(X, y, **settings)
        seconds.append(time.perf_counter() - start)
        peaks.append(_status_bytes("VmHWM") - before)
    return peaks[0], seconds


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", STATUS.read_text())[0])
