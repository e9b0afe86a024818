"""SAMME and SAMME.R (Zhu, Zou, Rosset and Hastie 2009): AdaBoost with one tree a round for all classes."""

import math
from dataclasses import dataclass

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
from boostcore_losses.exponential import (
    AT_CHANCE,
    LARGEST_EXPONENT,
    LEAST_EDGE,
    LEAST_EXACT_ERROR,
    PERFECT,
    Exponential,
)
from boostcore_losses.labels import own_cells


class AllClasses(Exponential):
    """The loss exp(-scale (F[y] - mean F)), and trees whose leaves hold a value for every class.

    A subclass gives `step`. Its `shares` have shape (leaves, classes): the part of the row weight that each
    leaf has of each class.
    """

    criterion = "gini"
    # The loss vanishes once every row's own score is above its mean, though another may be higher still.
    converged_at = -math.inf

    def scale(self, n_classes: int) -> float:
        return 1.0

    def step(self, fit: Fit, trees: Trees, shares: Floats, weight: float, error: float) -> Step:
        """`weight` is the summed row weight, and `error` the share outside each leaf's heaviest class."""
        raise NotImplementedError

    def exponents(self, y: np.ndarray, scores: Floats, mean: Floats | float | None = None) -> Floats:
        exponents = scores.take(own_cells(y))
        np.subtract(sum_classes(scores) / len(scores) if mean is None else mean, exponents, out=exponents)
        exponents *= self.scale(len(scores))
        return exponents

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        return exp(self.exponents(y, scores))

    def row_weights(self, y: np.ndarray, scores: Floats) -> Floats:
        exponents = self.exponents(y, scores)
        return exp(exponents - exponents.max())

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        """Also leaves the row weights in their buffer, with mean 1, since the loss itself may underflow."""
        # Every row has had the same sum added to its scores, so one row's mean is that of all. This keeps
        # the cost from growing with the classes.
        mean = total(scores[:, 0]) / fit.n_outputs if fit.round_index and fit.offset is None else None
        losses = self.exponents(fit.y, scores, mean)
        largest = losses.max()
        losses -= largest
        exp(losses, out=losses)
        np.multiply(losses, fit.n_rows / fit.total(losses), out=_weights(fit))
        losses *= exp(largest) if largest < LARGEST_EXPONENT else math.inf
        return Statistics(losses)

    def link(self, n_classes: int) -> Link:
        return Link("softmax", self.scale(n_classes))

    def round(self, fit: Fit) -> Step | Stop:
        trees, weights = self._grow(fit)
        if fit.in_sample is not None or _minority(weights) <= LEAST_EXACT_ERROR * total(weights):
            leaves = trees.leaf_of_row(0)
            weights = exponential.count_all_rows(fit, leaves, fit.y, _weights(fit), weights.shape)
        weight = total(weights)
        shares = exponential.as_shares(weights, weight)
        error = _minority(shares)
        # After a random tree at chance, the next draw may do better.
        if error > 1 - 1 / fit.n_outputs - LEAST_EDGE and not fit.is_randomised:
            return Stop(AT_CHANCE)
        step = self.step(fit, trees, shares, weight, error)
        margins = step.values[0] - total(step.values[0], keep=1)[:, None] / fit.n_outputs
        normaliser = total(shares * exp(-fit.learning_rate * self.scale(fit.n_outputs) * margins))
        notes = {"weighted_error": error, "normaliser": normaliser, **step.notes}
        if fit.n_outputs == 2:  # with more, a row can be wrong and yet have a loss below 1
            notes["error_bound"] = fit.total(fit.statistics.loss) / fit.n_rows * normaliser
        return Step(trees, step.values, notes, step.stop_reason)

    def _grow(self, fit: Fit) -> tuple[Trees, Floats]:
        if fit.n_outputs == 2:
            trees = exponential.grow_on_two_classes(fit, _weights(fit), self.criterion)
            return trees, exponential.weights_by_sign(trees)[0]
        nudges = _tie_breakers(fit)
        trees = fit.grow_on_classes(_weights(fit) * nudges.take(fit.y), criterion=self.criterion)
        return trees, trees.class_weights(fit.n_outputs)[0] / nudges


def _tie_breakers(fit: Fit) -> Floats:
    """Class factors within 1e-9 of 1 that change every round, once each class has had a round of its own.

    Balanced, separable classes tie exactly. If the same one always won, some would never be split off.
    """
    if fit.round_index < fit.n_outputs:
        return np.ones(fit.n_outputs)
    return 1 + 1e-9 * (np.arange(fit.n_outputs) * (fit.round_index**2 * 0.6180339887498949) % 1)


def _weights(fit: Fit) -> Floats:
    return fit.buffer("weights")[1]


def _minority(weights: Floats) -> float:
    """Summed from the lighter classes, since a difference of totals would lose a tiny error."""
    return total(np.sort(weights, axis=1)[:, :-1])


@dataclass(kw_only=True)
class Samme(AllClasses):
    """Multi-class AdaBoost: each leaf votes for its heaviest class."""

    criterion: str = "gini"

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, ("gini", "error"))

    def step(self, fit: Fit, trees: Trees, shares: Floats, weight: float, error: float) -> Step:
        vote = max(0.0, exponential.log_odds(error, fit.n_rows) + float(log(fit.n_outputs - 1)))
        values = np.zeros((1, *shares.shape))
        values[0, np.arange(len(shares)), shares.argmax(axis=1)] = vote
        return Step(trees, values, {"vote": fit.learning_rate * vote}, None if error else PERFECT)


class SammeR(AllClasses):
    """Multi-class AdaBoost whose leaves hold their weighted log class shares."""

    def scale(self, n_classes: int) -> float:
        return 1 / (n_classes - 1)

    def step(self, fit: Fit, trees: Trees, shares: Floats, weight: float, error: float) -> Step:
        logs = exponential.smoothed_logs(fit, shares, weight)
        values = (fit.n_outputs - 1) * (logs - total(logs, keep=1)[:, None] / fit.n_outputs)
        is_last = not error and self._is_certain(fit)
        return Step(trees, values[None], stop_reason=PERFECT if is_last else None)

    def _is_certain(self, fit: Fit) -> bool:
        """A perfect tree's smoothed leaves still raise the probabilities, until they are all but 1."""
        losses = cross_entropy(fit.y, self.scale(fit.n_outputs) * fit.scores)
        return fit.total(losses) <= Exponential.converged_at
