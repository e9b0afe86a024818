"""Compiled array functions that give the same bits on every processor and with every version of NumPy.

NumPy's exp, log, sums and random draws do not, and neither do those of the C library.

Scores are class-major, of shape (outputs, rows).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostcore._base.threads import current_team
from boostcore._core import arithmetic

Floats = NDArray[np.float64]


def as_floats(values: ArrayLike) -> Floats:
    return np.ascontiguousarray(values, np.float64)


def exp(values: ArrayLike, out: Floats | None = None) -> Floats:
    """exp, with the argument held to -708..709 so that the result is never zero or infinite."""
    return _map(arithmetic.exp, values, out)


def log(values: ArrayLike, out: Floats | None = None) -> Floats:
    """log, with the argument held to the positive normal floats so that the result is never infinite."""
    return _map(arithmetic.log, values, out)


def sigmoid(values: ArrayLike) -> Floats:
    return 1 / (1 + exp(np.negative(values)))


def _map(kernel: Callable[..., None], values: ArrayLike, out: Floats | None) -> Floats:
    values = np.asarray(values, np.float64, order="C")
    out = np.empty_like(values) if out is None else out
    if not out.flags.c_contiguous:
        raise ValueError("out must be C-contiguous")
    kernel(current_team(), values.reshape(-1), out.reshape(-1))
    return out


def total(values: ArrayLike, keep: int = 0) -> Any:
    """Sum over all axes but the first `keep`. The sum of everything is a float."""
    values = as_floats(values)
    if not keep:
        return arithmetic.sum_all(current_team(), values.ravel())
    shape = values.shape[:keep]
    sums = np.empty(math.prod(shape))
    arithmetic.sum_rows(values.reshape(len(sums), math.prod(values.shape[keep:])), sums)
    return sums.reshape(shape)


def random_words(seed: int, stream: int, count: int) -> NDArray[np.uint64]:
    """Distinct 64-bit numbers. Each depends on the seed, the stream and its own position alone."""
    words = np.empty(count, np.uint64)
    arithmetic.hash_counters(seed, stream % 2**64, words)
    return words


def random_shares(seed: int, stream: int, count: int) -> Floats:
    """`random_words` as numbers between 0 and 1."""
    return ((random_words(seed, stream, count) >> 12) + 0.5) * 2.0**-52


def sum_classes(scores: Floats) -> Floats:
    """Add the classes in order. NumPy's sum takes another order for a single row, and so gives other bits."""
    sums = scores[0].copy()
    for addend in scores[1:]:
        sums += addend
    return sums


def softmax(scores: ArrayLike) -> Floats:
    scores = as_floats(scores)
    probabilities = np.empty_like(scores)
    arithmetic.softmax(current_team(), scores, probabilities=probabilities)
    return probabilities


def argmax(scores: ArrayLike) -> NDArray[np.int32]:
    """Each row's first class with the largest score."""
    scores = as_floats(scores)
    classes = np.empty(scores.shape[1], np.int32)
    arithmetic.argmax(current_team(), scores, classes)
    return classes


def cross_entropy(
    y: ArrayLike,
    scores: ArrayLike,
    *,
    gradient: Floats | None = None,
    hessian: Floats | None = None,
    probabilities: Floats | None = None,
) -> Floats:
    """Return -log p[y] for each row, with p = softmax(scores), and in the same pass fill the arrays given.

    The gradient is p less the one-hot label and the hessian p(1 - p); they come together. All keep their
    relative precision however near p is to 1.
    """
    scores = as_floats(scores)
    losses = np.empty(scores.shape[1])
    labels = np.ascontiguousarray(y, np.int32)
    arithmetic.softmax(current_team(), scores, labels, losses, probabilities, gradient, hessian)
    return losses
