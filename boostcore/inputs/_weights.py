"""Sample weights and class weights."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore._base.numerics import total
from boostcore.inputs._labels import list_labels
from boostcore.inputs._rows import count_rows
from boostcore.inputs._vectors import read_finite


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Return the weights as a new float64 array, or None if there are none."""
    if sample_weight is None:
        return None
    weights = read_finite(sample_weight, n_rows, "sample_weight")
    if (weights < 0).any():
        row = int(weights.argmin())
        raise ValueError(f"sample_weight must not be negative, but row {row} has {weights[row]}")
    if not weights.any():
        raise ValueError("every sample_weight is zero: at least one must be positive")
    return weights


def check_class_keys(
    class_weight: Mapping[Any, Any], y: Any, weights: np.ndarray | None, classes: Any = ()
) -> None:
    """Refuse a key that is no label and none of `classes`, if some label lacks a key.

    Together these look like a typo. If every label has its key, the rows merely lack a class, as a fold may.
    """
    labels, codes = list_labels(y, count_rows(y))
    used = np.unique(codes if weights is None else codes[weights > 0]).tolist()
    known = {*labels, *classes}
    strays = [key for key in class_weight if key not in known]
    if strays and (unweighted := [labels[code] for code in used if labels[code] not in class_weight]):
        raise ValueError(
            f"class_weight has the key {strays[0]!r}, which is not one of the classes, "
            f"and no key for the class {unweighted[0]!r}"
        )


def class_weights(class_weight: Any, y: Any, n_rows: int, weights: np.ndarray | None) -> np.ndarray | None:
    """Return each row's sample weight times the weight of its label."""
    if class_weight is None:
        return weights
    labels, codes = list_labels(y, n_rows)
    weights = np.ones(n_rows) if weights is None else weights.copy()
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = _balance(len(labels), codes, weights)
    elif isinstance(class_weight, Mapping):
        factors = _look_up(class_weight, labels)
    else:
        raise ValueError(f'class_weight must be "balanced" or a dict by label, not {class_weight!r}')
    with np.errstate(over="ignore"):
        weights *= factors[codes]
    if not np.isfinite(weights).all():
        raise ValueError("class_weight times sample_weight is too large for float64")
    if not weights.any():
        raise ValueError("class_weight leaves every row with weight zero")
    return weights


def _balance(n_classes: int, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give every class that has any weight the same total, and keep the sum."""
    totals = np.bincount(codes, weights, n_classes)
    present = totals > 0
    factors = np.zeros(n_classes)
    factors[present] = total(totals) / (present.sum() * totals[present])
    return factors


def _look_up(class_weight: Mapping[Any, Any], labels: list[Any]) -> np.ndarray:
    for label, factor in class_weight.items():
        if not isinstance(factor, numbers.Real) or not 0 <= float(factor) < math.inf:
            raise ValueError(f"class_weight[{label!r}] must be a finite number from 0 up, not {factor!r}")
    return np.array([class_weight.get(label, 1) for label in labels], float)
