"""Sample weights and class weights."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore._base.numerics import total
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


def class_weights(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return each row's sample weight times the weight of its class. Rows of code -1 get 0."""
    weights = np.where(codes < 0, 0.0, 1.0 if weights is None else weights)
    if class_weight is None:
        return weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = _balance(len(classes), codes, weights)
    elif isinstance(class_weight, Mapping):
        factors = _look_up(class_weight, classes)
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
    totals = np.bincount(np.maximum(codes, 0), weights, n_classes)
    present = totals > 0
    factors = np.zeros(n_classes)
    factors[present] = total(totals) / (present.sum() * totals[present])
    return factors


def _look_up(class_weight: Mapping[Any, Any], classes: np.ndarray) -> np.ndarray:
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    factors = np.ones(len(classes))
    for label, factor in class_weight.items():
        if label not in code_of:
            raise ValueError(f"class_weight has the key {label!r}, which is not one of the classes {classes}")
        if not isinstance(factor, numbers.Real) or not 0 <= float(factor) < math.inf:
            raise ValueError(f"class_weight[{label!r}] must be a finite number from 0 up, not {factor!r}")
        factors[code_of[label]] = factor
    return factors
