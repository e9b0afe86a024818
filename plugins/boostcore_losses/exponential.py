"""What all the AdaBoosts share. A row's weight is its exponential loss, taken afresh from the scores."""

import math

import numpy as np

from boostcore.plugin import Fit, Floats, Loss, Trees, log
from boostcore_losses.overrides import outdates_statistics

PERFECT = "a tree made no errors"
AT_CHANCE = "the best tree is no better than chance"

LEAST_EDGE = 1e-10  # an error this near to chance is rounding noise
LEAST_EXACT_ERROR = 1e-9  # below this, the grower's rounded sums are too coarse to set a vote
LARGEST_EXPONENT = 660  # a greater one counts as overflow, safely before `exp` saturates
_LEAST_SHARE = 1e-300


class Exponential(Loss):
    """The classical settings: stumps, whole steps, and neither clipping nor halving."""

    tuning = "off"
    max_leaf_nodes = 2
    learning_rate = 1.0
    min_samples_leaf = 1
    l2_regularization = 0.0
    init = "zero"
    max_step = None
    halves_steps = False
    # A few wrong rows turn the held-out exponential loss upward long before the error.
    stops_on = "eval_error"

    def start(self, fit: Fit) -> Floats:
        for method in ("loss", "derivatives"):
            if outdates_statistics(type(self), method):
                raise ValueError(
                    f"an AdaBoost's round would not follow {method}(): override statistics() too"
                )
        return super().start(fit)


def grow_on_two_classes(fit: Fit, weights: Floats, criterion: str) -> Trees:
    """Fit the labels -1 and +1 under the row weights. Least squares on them is Gini, and quicker."""
    gradient, hessian = fit.buffer("gradient"), fit.buffer("weights")
    hessian[1] = weights
    np.multiply(weights, 1 - 2 * fit.y, out=gradient[1])
    return fit.grow(gradient, hessian, criterion="error" if criterion == "error" else "squares")


def weights_by_sign(trees: Trees) -> Floats:
    """Each leaf's weight of the labels -1 and +1, of shape (trees, leaves, 2)."""
    total, excess = trees.absolute_gradient, trees.gradient
    return np.stack([total + excess, total - excess], axis=-1) / 2


def count_all_rows(
    fit: Fit, leaves: np.ndarray, labels: np.ndarray, weights: Floats, shape: tuple[int, ...]
) -> Floats:
    """Each leaf's weight of each label, of shape (leaves, labels): unrounded, and sampled or not."""
    weights = weights if fit.sample_weight is None else weights * fit.sample_weight
    cells = leaves.astype(np.intp) * shape[1] + labels
    return np.bincount(cells, weights, math.prod(shape)).astype(float).reshape(shape)


def as_shares(weights: Floats, total: Floats | float) -> Floats:
    """No share underflows to zero, which would make a tree look perfect."""
    return np.maximum(weights / total, np.sign(weights) * _LEAST_SHARE)


def log_odds(error: float, n_rows: int) -> float:
    """ln((1 - error) / error), where a perfect tree counts as wrong on half a row."""
    error = error or 1 / (2 * n_rows)
    right, wrong = log([1 - error, error]).tolist()
    return right - wrong


def smoothed_logs(fit: Fit, shares: Floats, total: Floats | float) -> Floats:
    """The logs of leaves' class shares (the last axis), after adding half the mean row's share to each."""
    return log(shares + (1 / (2 * fit.n_rows) + fit.l2_regularization / shares.shape[-1] / total))
