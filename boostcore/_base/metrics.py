"""The metrics that have names. Their values are saved in a model's history, so every sum has a fixed order.

Each formula takes class numbers or values, predictions of shape (outputs, rows), and weights of mean 1.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boostcore._base.checks import suggest
from boostcore._base.numerics import Floats, argmax, log, total

_EPSILON = 2.0**-52  # how near to 0 and 1 scikit-learn's log loss lets a probability come


def weighted_mean(values: np.ndarray, weights: Floats | None) -> float:
    with np.errstate(over="ignore"):
        return total(values if weights is None else values * weights) / len(values)


def error(y: np.ndarray, ranking: Floats, weights: Floats | None) -> float:
    return weighted_mean(argmax(ranking) != y, weights)


def _balanced_accuracy(y: np.ndarray, ranking: Floats, weights: Floats | None) -> float:
    is_right = argmax(ranking) == y
    right, sizes = (
        np.bincount(y, is_right if weights is None else is_right * weights),
        np.bincount(y, weights),
    )
    return weighted_mean(right[sizes > 0] / sizes[sizes > 0], None)


def _log_loss(y: np.ndarray, probabilities: Floats, weights: Floats | None) -> float:
    return -weighted_mean(log(probabilities[y, np.arange(len(y))].clip(_EPSILON, 1 - _EPSILON)), weights)


def _one_vs_rest(
    area: Callable[[Floats, Floats], float], y: np.ndarray, probabilities: Floats, weights: Floats | None
) -> float:
    classes = [1] if len(probabilities) == 2 else np.flatnonzero(np.bincount(y))
    areas = [area(*_positives(y == k, probabilities[k], weights)) for k in classes]
    return weighted_mean(np.array(areas), None)


def _positives(is_member: np.ndarray, probability: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The weight of the true and of the false positives at each distinct threshold, from the highest."""
    # Counts add up alike in any order, so only weights need the slower sort that fixes the order of ties.
    order = np.argsort(-probability, kind=None if weights is None else "stable")
    ends = np.flatnonzero(np.diff(probability[order], append=-np.inf))
    is_member, weight = is_member[order], 1.0 if weights is None else weights[order]
    return np.cumsum(is_member * weight)[ends], np.cumsum(~is_member * weight)[ends]


def _roc_area(true: Floats, false: Floats) -> float:
    recall = np.concatenate([[0], true / true[-1]])
    return total(np.diff(false / false[-1], prepend=0) * (recall[1:] + recall[:-1])) / 2


def _precision_area(true: Floats, false: Floats) -> float:
    return total(np.diff(true / true[-1], prepend=0) * (true / (true + false)))


def _rmse(y: np.ndarray, values: Floats, weights: Floats | None) -> float:
    errors = np.abs(values[0] - y)
    unit = float(errors.max()) or 1.0  # so that no square overflows or vanishes
    return unit * math.sqrt(weighted_mean(np.square(errors / unit), weights))


def _mae(y: np.ndarray, values: Floats, weights: Floats | None) -> float:
    return weighted_mean(np.abs(values[0] - y), weights)


class Formula(NamedTuple):
    compute: Callable[[np.ndarray, Floats, Floats | None], float]
    higher_is_better: bool = False
    is_regression: bool = False
    takes_ranking: bool = False  # it looks only at which class is predicted
    needs_two_classes: bool = False


def over_columns(formula: Formula, y: np.ndarray, values: Floats, weights: Floats | None) -> float:
    """The mean of a regression's formula over the columns of y."""
    columns = zip(np.atleast_2d(y), values, strict=True)
    return weighted_mean(
        np.array([formula.compute(known, found[None], weights) for known, found in columns]), None
    )


def over_labels(formula: Formula, y: np.ndarray, probabilities: Floats, weights: Floats | None) -> float:
    """The mean over the labels, each as two classes. Those that the formula cannot measure are left out."""
    if formula.compute in (_log_loss, error):  # means over the rows, which one pass gives for all labels
        weights = None if weights is None else np.tile(weights, len(probabilities))
        y, probabilities = y.ravel(), probabilities.reshape(1, -1)
    values = [
        formula.compute(label, np.stack([1 - p, p]), weights)
        for label, p in zip(np.atleast_2d(y), probabilities, strict=True)
        if not formula.needs_two_classes or label.min() < label.max()
    ]
    return weighted_mean(np.array(values), None)


FORMULAS = {
    "log_loss": Formula(_log_loss),
    "error": Formula(error, takes_ranking=True),
    "balanced_accuracy": Formula(_balanced_accuracy, higher_is_better=True, takes_ranking=True),
    "auc": Formula(partial(_one_vs_rest, _roc_area), higher_is_better=True, needs_two_classes=True),
    "average_precision": Formula(
        partial(_one_vs_rest, _precision_area), higher_is_better=True, needs_two_classes=True
    ),
    "rmse": Formula(_rmse, is_regression=True),
    "mae": Formula(_mae, is_regression=True),
}

_SPELLINGS = {
    **dict.fromkeys(("logloss", "binary_logloss", "multi_logloss"), "log_loss"),
    **dict.fromkeys(("binary_error", "multi_error"), "error"),
    **{"roc_auc": "auc", "l1": "mae"},
}


def check_metrics(parameter: str, value: Any) -> tuple[Any, ...] | None:
    """The functions and the names, each name once and in our spelling."""
    checked: list[Any] = []
    for item in value if isinstance(value, (list, tuple)) else [value]:
        if callable(item):
            checked.append(item)
        elif not isinstance(item, str):
            raise TypeError(f"{parameter} must be a name, a function or a list of them, not {value!r}")
        elif (name := _SPELLINGS.get(item, str(item))) not in FORMULAS:
            raise ValueError(f"{parameter} has no metric {item!r}. {suggest(item, FORMULAS)}")
        elif name not in checked:
            checked.append(name)
    return tuple(checked) or None
