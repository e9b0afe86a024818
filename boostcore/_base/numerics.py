"""Compiled, threaded array functions that give the same bits on every processor, as NumPy's exp does not.

Scores are class-major, of shape (classes, rows).
"""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostcore._base.threads import current_team
from boostcore._core import arithmetic

Floats = NDArray[np.float64]


def as_floats(values: ArrayLike) -> Floats:
    return np.ascontiguousarray(values, np.float64)


def exp(values: ArrayLike, out: Floats | None = None) -> Floats:
    """exp, with the argument held to -708..709 so that the result is never zero or infinite."""
    values = as_floats(values)
    out = np.empty_like(values) if out is None else out
    if not out.flags.c_contiguous:
        raise ValueError("out must be C-contiguous")
    arithmetic.exp(current_team(), values.reshape(-1), out.reshape(-1))
    return out


def sum_classes(scores: Floats) -> Floats:
    """Add the classes in order. NumPy's sum takes another order for a single row, and so gives other bits."""
    return functools.reduce(np.add, scores)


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
