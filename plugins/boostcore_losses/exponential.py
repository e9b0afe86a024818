"""What all the AdaBoosts share. A row's weight w is its exponential loss, taken afresh from the scores."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostcore.plugin import Fit, Floats, Loss, Trees, exp, log, total
from boostcore_losses.overrides import outdates_statistics

PERFECT = "a tree made no errors"
AT_CHANCE = "the best tree is no better than chance"

_LEAST_EDGE = 1e-10  # an error this near to chance is rounding noise
_LEAST_EXACT_ERROR = 1e-9  # below this, the grower's rounded sums are too coarse to set a vote
_LEAST_SHARE = 1e-300  # a share that underflowed to zero would make a tree look perfect
_LARGEST_LOSS = float(exp(660))  # safely before `exp` saturates


class Exponential(Loss):
    """The classical settings: stumps, whole steps, and neither clipping nor halving."""

    criterion = "gini"
    tuning = "off"
    max_leaf_nodes = 2
    learning_rate = 1.0
    min_samples_leaf = 1
    l2_regularization = 0.0
    init = "zero"
    max_step = None
    halves_steps = False
    stops_on = "eval_error"  # a few wrong rows turn the held-out loss upward long before the error

    def start(self, fit: Fit) -> Floats:
        for method in ("loss", "derivatives"):
            if outdates_statistics(type(self), method):
                raise ValueError(
                    f"an AdaBoost's round would not follow {method}(): override statistics() too"
                )
        return super().start(fit)


class Leaves(NamedTuple):
    """How some trees part the row weight."""

    W: Floats  # (trees, leaves, labels): each leaf's weight of each label, as a share of its tree's
    weight: Floats  # (trees,): the summed row weight, of which those are shares


def weigh_leaves(fit: Fit, trees: Trees, W: Floats, rows: Callable[[int], tuple[Floats, Floats]]) -> Leaves:
    """Where the grower's sums W are sampled or too coarse, count anew from `rows(output)`: labels and w."""
    is_coarse = minority(W) <= _LEAST_EXACT_ERROR * total(W, keep=1)
    for tree in np.flatnonzero(is_coarse | (fit.in_sample is not None)).tolist():
        labels, w = rows(trees.outputs[tree])
        cells = trees.leaf_of_row(tree).astype(np.intp) * W.shape[2] + labels
        w = w if fit.sample_weight is None else w * fit.sample_weight
        W[tree].flat = np.bincount(cells, w, W[tree].size)
    weight = total(W, keep=1)
    return Leaves(np.maximum(W / weight[:, None, None], np.sign(W) * _LEAST_SHARE), weight)


def grow_on_signs(
    fit: Fit, signed: Floats, w: Floats, criterion: str, outputs: list[int]
) -> tuple[Trees, Floats]:
    """Fit labels y of -1 and +1, given -y w and w, and return W too. Least squares on them is Gini."""
    trees = fit.grow(signed, w, outputs, criterion="error" if criterion == "error" else "squares")
    both, excess = trees.absolute_gradient, trees.gradient
    return trees, np.stack([both + excess, both - excess], axis=-1) / 2


def grow_on_two_classes(fit: Fit, w: Floats, criterion: str) -> tuple[Trees, Floats]:
    signed, weights = fit.buffer("signed weights"), fit.buffer("weights")
    weights[1] = w
    np.multiply(w, fit.cached(lambda fit: 1.0 - 2 * fit.y), out=signed[1])
    return grow_on_signs(fit, signed, weights, criterion, [1])


def minority(W: Floats) -> Floats:
    """Each tree's weight outside its leaves' heaviest labels. A difference of sums would lose a tiny one."""
    return total(np.sort(W)[..., :-1], keep=1)


def beats_chance(fit: Fit, error: Floats, n_labels: int) -> np.ndarray:
    """A random tree always passes, since the next draw may do better."""
    return (error < 1 - 1 / n_labels - _LEAST_EDGE) | fit.is_randomised


def log_odds(fit: Fit, error: Floats | float) -> Floats:
    """ln((1 - error) / error), where a perfect tree counts as wrong on half a row."""
    error = np.where(error, error, 1 / (2 * fit.n_rows))
    return log(1 - error) - log(error)


def smoothed_log(fit: Fit, leaves: Leaves) -> Floats:
    """ln W, after adding half the mean row's weight, and a part of l2, to each label's."""
    W, weight = leaves
    return log(W + (1 / (2 * fit.n_rows) + fit.l2_regularization / W.shape[2] / weight[:, None, None]))


def flag_overflow(losses: Floats) -> Floats:
    """Make a runaway loss infinite, so that training drops the round and says why."""
    losses[losses > _LARGEST_LOSS] = math.inf
    return losses
