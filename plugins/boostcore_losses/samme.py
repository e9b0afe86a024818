"""SAMME and SAMME.R (Zhu, Zou, Rosset and Hastie 2009): AdaBoost with one tree a round for all K classes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from boostcore.plugin import (
    Fit,
    Floats,
    Link,
    Statistics,
    Step,
    Stop,
    Trees,
    check_choice,
    cross_entropy,
    exp,
    log,
    sum_classes,
    total,
)
from boostcore_losses import exponential
from boostcore_losses.exponential import AT_CHANCE, PERFECT, Exponential, Leaves
from boostcore_losses.labels import own_cells


class AllClasses(Exponential):
    """The loss exp(-scale (F[y] - mean F)), and trees whose leaves hold a value for every class."""

    # The loss vanishes once every row's own score is above its mean, though another may be higher still.
    converged_at = -math.inf

    def scale(self, K: int) -> float:
        return 1.0

    def step(self, fit: Fit, tree: Trees, leaves: Leaves, error: float) -> Step:
        raise NotImplementedError

    def link(self, n_outputs: int) -> Link:
        return Link("softmax", self.scale(n_outputs))

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        return exp(self._exponents(scores, own_cells(y), _mean(scores)))

    def row_weights(self, y: np.ndarray, scores: Floats) -> Floats:
        return _relative_exp(self._exponents(scores, own_cells(y), _mean(scores)))

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        losses = exp(self._exponents(scores, *_own_and_mean(fit, scores)))
        return Statistics(exponential.flag_overflow(losses))

    def round(self, fit: Fit) -> Step | Stop:
        K, w = fit.n_outputs, _relative_exp(self._exponents(fit.scores, *_own_and_mean(fit, fit.scores)))
        w *= fit.n_rows / fit.total(w)
        tree, W = (exponential.grow_on_two_classes if K == 2 else _grow_on_classes)(fit, w, self.criterion)
        leaves = exponential.weigh_leaves(fit, tree, W, lambda _: (fit.y, w))
        [error] = exponential.minority(leaves.W)
        if not exponential.beats_chance(fit, error, K):
            return Stop(AT_CHANCE)
        step = self.step(fit, tree, leaves, error)
        Z = total(leaves.W * exp(-fit.learning_rate * self.scale(K) * _centred(step.values)))
        notes = {"weighted_error": error, "normaliser": Z, **step.notes}
        if K == 2:  # with more, a row can be wrong and yet have a loss below 1
            notes["error_bound"] = fit.total(fit.statistics.loss) / fit.n_rows * Z
        return replace(step, notes=notes)

    def _exponents(self, scores: Floats, own: np.ndarray, mean: Floats | float) -> Floats:
        return (scores.take(own) - mean) * -self.scale(len(scores))


@dataclass(kw_only=True)
class Samme(AllClasses):
    """Multi-class AdaBoost: each leaf votes for its heaviest class."""

    criterion: str = "gini"

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, ("gini", "error"))

    def step(self, fit: Fit, tree: Trees, leaves: Leaves, error: float) -> Step:
        K = fit.n_outputs
        alpha = np.maximum(exponential.log_odds(fit, error) + log(K - 1), 0)
        is_heaviest = leaves.W.argmax(axis=2, keepdims=True) == np.arange(K)
        notes = {"vote": fit.learning_rate * alpha}
        return Step(tree, alpha * is_heaviest, notes, None if error else PERFECT)


class SammeR(AllClasses):
    """Multi-class AdaBoost whose leaves hold their weighted log class shares."""

    def scale(self, K: int) -> float:
        return 1 / (K - 1)

    def step(self, fit: Fit, tree: Trees, leaves: Leaves, error: float) -> Step:
        values = (fit.n_outputs - 1) * _centred(exponential.smoothed_log(fit, leaves))
        return Step(tree, values, stop_reason=PERFECT if not error and self._is_certain(fit) else None)

    def _is_certain(self, fit: Fit) -> bool:
        """A perfect tree's smoothed leaves still raise the probabilities, until they are all but 1."""
        losses = cross_entropy(fit.y, self.scale(fit.n_outputs) * fit.scores)
        return fit.total(losses) <= Exponential.converged_at


def _mean(scores: Floats) -> Floats:
    return sum_classes(scores) / len(scores)


def _own_and_mean(fit: Fit, scores: Floats) -> tuple[np.ndarray, Floats | float]:
    """Rounds add the same sum to every row, so one row's mean serves, at a cost that K does not raise."""
    own = fit.cached(lambda fit: own_cells(fit.y))
    if fit.round_index > 1 and fit.offset is None:
        return own, total(scores[:, 0]) / len(scores)
    return own, _mean(scores)


def _centred(values: Floats) -> Floats:
    """Each leaf's values, less their mean over the classes."""
    return values - total(values, keep=2)[..., None] / values.shape[2]


def _relative_exp(exponents: Floats) -> Floats:
    """exp, up to a common factor: the weights must stay useful after the loss itself has underflowed."""
    exponents -= exponents.max()
    return exp(exponents, out=exponents)


def _grow_on_classes(fit: Fit, w: Floats, criterion: str) -> tuple[Trees, Floats]:
    """Balanced, separable classes tie exactly. If the same one always won, some would never be split off.

    So once each class has had a round, splits see class factors within 1e-9 of 1 that change every round.
    """
    K, turn = fit.n_outputs, fit.round_index**2 * 0.6180339887498949
    nudges = 1 + 1e-9 * (fit.round_index >= K) * (np.arange(K) * turn % 1)
    tree = fit.grow_on_classes(w * nudges.take(fit.y), criterion=criterion)
    return tree, tree.class_weights(K) / nudges
