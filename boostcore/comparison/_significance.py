"""Whether a difference between two results is real.

Every P-value is one-sided: it is small if the second result is better than the first.
"""

import math

import numpy as np

from boostcore._base.numerics import Floats


def binomial_p_value(errors: float, other_errors: float, n_rows: float) -> float:
    """Li's test: a normal approximation with each error rate's own binomial variance."""
    rate, other_rate = errors / n_rows, other_errors / n_rows
    variance = (rate * (1 - rate) + other_rate * (1 - other_rate)) / n_rows
    if variance <= 0:
        return float(rate <= other_rate)
    return math.erfc((rate - other_rate) / math.sqrt(2 * variance)) / 2


def mcnemar_p_value(only_first_wrong: int, only_second_wrong: int) -> float:
    """McNemar's exact test: the chance that a fair coin splits the disagreements at least this unevenly."""
    from scipy.special import betainc

    return float(betainc(only_first_wrong, only_second_wrong + 1, 0.5)) if only_first_wrong else 1.0


def paired_p_value(
    first: np.ndarray, second: np.ndarray, weights: Floats | None, groups: np.ndarray | None = None
) -> float:
    """From each row's mistake (booleans) or squared error. Only unweighted mistakes have an exact test."""
    if groups is not None:  # their rows are not independent, so each counts once
        differences, sizes = (
            np.subtract(first, second, dtype=float),
            np.bincount(groups, weights).astype(float),
        )
        return _t_test(np.bincount(groups, differences * (1 if weights is None else weights)) / sizes, sizes)
    if first.dtype == bool and weights is None:
        return mcnemar_p_value(int((first & ~second).sum()), int((second & ~first).sum()))
    return _t_test(np.subtract(first, second, dtype=float), weights)


def effective_rows(n_rows: int, weights: Floats | None) -> float:
    """How many unweighted rows would give a mean as precise as the weighted one."""
    return n_rows if weights is None else float(weights.sum() ** 2 / np.square(weights).sum())


def _t_test(differences: Floats, weights: Floats | None) -> float:
    from scipy.special import stdtr

    n_rows = effective_rows(len(differences), weights)
    if n_rows < 2 or not differences.any():
        return 1.0
    differences = differences / np.abs(differences).max()  # so that their squares cannot overflow
    shares = 1 / n_rows if weights is None else weights / weights.sum()
    mean = np.sum(shares * differences)
    variance = np.square(shares * (differences - mean)).sum() * n_rows / (n_rows - 1)
    return float(stdtr(n_rows - 1, -mean / math.sqrt(variance)) if variance else mean <= 0)
