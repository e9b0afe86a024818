"""The round of the two-class AdaBoosts, which run one class against the rest on more (AdaBoost.MH)."""

import math

import numpy as np

from boostcore.plugin import Fit, Floats, Link, Statistics, Step, Stop, Trees, exp, sum_classes, total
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

ALL_FINISHED = "every class has converged, met a tree with no errors, or has none better than chance"


class OneVsRest(Exponential):
    """The loss exp(-y F) with y = -1 or +1, summed over the classes if there are more than two.

    The grower normalises each tree's weights, so no pass does it here. They cannot underflow, because a class
    ends once its loss has converged.

    A subclass gives `values`. Its `shares` have shape (trees, leaves, 2): the part of a tree's row weight
    that each leaf has of either label.
    """

    criterion = "gini"

    def values(self, fit: Fit, trees: Trees, shares: Floats, totals: Floats) -> Floats:
        """The leaf values, of shape (trees, leaves). `totals` is each tree's summed row weight."""
        raise NotImplementedError

    def signs(self, trees: Trees, shares: Floats) -> np.ndarray:
        """Whether each leaf says +1."""
        return shares[..., 1] > shares[..., 0]

    def errors(self, trees: Trees, shares: Floats) -> Floats:
        return total(np.where(self.signs(trees, shares), shares[..., 0], shares[..., 1]), keep=1)

    def notes(self, values: Floats) -> dict[str, Floats]:
        """Further entries for the history, from the shrunk leaf values."""
        return {}

    def ends_class(self, error: float) -> bool:
        """Whether a tree with this error is the last of its class."""
        return False

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        if len(scores) == 2:
            return exp((scores[0] - scores[1]) * (y - 0.5))
        return _weigh(own_cells(y), scores, np.empty(scores.shape))

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        if fit.n_outputs == 2:
            return Statistics(_flag_overflow(self.loss(fit.y, scores)))
        gradient, weights, own = fit.buffer("gradient"), fit.buffer("weights"), own_cells(fit.y)
        losses = _weigh(own, scores, weights)
        gradient[:] = weights
        gradient.reshape(-1)[own] = -weights.take(own)
        return Statistics(_flag_overflow(losses), gradient, weights)

    def link(self, n_classes: int) -> Link:
        return Link("softmax") if n_classes == 2 else Link("one-vs-rest", 2)

    def round(self, fit: Fit) -> Step | Stop:
        bounds = self._finished_classes(fit)
        outputs = [k for k in fit.outputs.tolist() if k not in bounds]
        if not outputs:
            return Stop(PERFECT if fit.n_outputs == 2 else ALL_FINISHED)
        trees = self._grow(fit, outputs)
        shares, totals = self._shares(fit, trees)
        errors = self.errors(trees, shares)
        # After a random tree at chance, the next draw may do better.
        is_useful = (errors < 0.5 - LEAST_EDGE) | fit.is_randomised
        is_useful &= totals > self.converged_at / (2 * fit.n_outputs)
        if not is_useful.any():
            return Stop(AT_CHANCE if fit.n_outputs == 2 else ALL_FINISHED)
        if not is_useful.all():
            bounds |= dict(zip(outputs, totals / fit.n_rows, strict=True))
            kept = np.flatnonzero(is_useful)
            trees, shares, totals, errors = trees.take(kept), shares[kept], totals[kept], errors[kept]
        values = self.values(fit, trees, shares, totals)
        shrunk = fit.learning_rate * values
        normalisers = total(shares * exp(shrunk[..., None] * [1, -1]), keep=1)
        with np.errstate(over="ignore"):
            new_bounds = totals / fit.n_rows * normalisers
        notes = {"weighted_error": errors, "normaliser": normalisers, "error_bound": new_bounds}
        notes = _by_class(fit, trees, notes | self.notes(shrunk), bounds)
        is_last = all(map(self.ends_class, errors.tolist()))
        return Step(trees, values, notes, (PERFECT if not bounds else ALL_FINISHED) if is_last else None)

    def _grow(self, fit: Fit, outputs: list[int]) -> Trees:
        if fit.n_outputs == 2:
            return exponential.grow_on_two_classes(fit, fit.statistics.loss, self.criterion)
        criterion = "error" if self.criterion == "error" else "squares"
        return fit.grow(fit.statistics.gradient, fit.statistics.hessian, outputs, criterion=criterion)

    def _shares(self, fit: Fit, trees: Trees) -> tuple[Floats, Floats]:
        weights = exponential.weights_by_sign(trees)
        is_coarse = total(weights.min(axis=2), keep=1) <= LEAST_EXACT_ERROR * total(weights, keep=1)
        for tree in np.flatnonzero(is_coarse | (fit.in_sample is not None)).tolist():
            k, leaves = trees.outputs[tree], trees.leaf_of_row(tree)
            weights[tree] = exponential.count_all_rows(
                fit, leaves, fit.y == k, _row_weights(fit, k), weights.shape[1:]
            )
        totals = total(weights, keep=1)
        return exponential.as_shares(weights, totals[:, None, None]), totals

    def _finished_classes(self, fit: Fit) -> dict[int, float]:
        """The classes that get no more trees, with their error bounds."""
        if not fit.history:
            return {}
        errors, bounds = (
            np.ravel(fit.history[-1][name]).tolist() for name in ("weighted_error", "error_bound")
        )
        return {
            k: bound
            for k, error, bound in zip(fit.outputs.tolist(), errors, bounds, strict=True)
            if math.isnan(error) or self.ends_class(error)
            # The bound is the class's mean loss. If that has moved, the model is continuing on other rows.
            if math.isclose(fit.total(_row_weights(fit, k)) / fit.n_rows, bound, rel_tol=1e-9)
        }


def _weigh(own: np.ndarray, scores: Floats, weights: Floats) -> Floats:
    """Fill in exp(-y F) for every class and row, and return each row's sum."""
    exp(scores, out=weights).reshape(-1)[own] = exp(-scores.take(own))
    with np.errstate(over="ignore"):
        return sum_classes(weights)


def _flag_overflow(losses: Floats) -> Floats:
    """Make a runaway loss infinite, so that training drops the round and says why."""
    losses[losses > exp(LARGEST_EXPONENT)] = np.inf
    return losses


def _row_weights(fit: Fit, k: int) -> Floats:
    return fit.statistics.loss if fit.n_outputs == 2 else fit.statistics.hessian[k]


def _by_class(
    fit: Fit, trees: Trees, notes: dict[str, Floats], bounds: dict[int, float]
) -> dict[str, Floats]:
    """Spread notes on the trees over the classes. With two classes, each is a single number."""
    if fit.n_outputs == 2:
        return {name: values[0] for name, values in notes.items()}
    if len(trees) == fit.n_outputs:
        return notes
    idle = {
        "weighted_error": math.nan,
        "normaliser": 1.0,
        "error_bound": [bounds.get(k, math.nan) for k in range(fit.n_outputs)],
    }
    spread = {name: np.full(fit.n_outputs, idle.get(name, 0.0)) for name in notes}
    for name, values in notes.items():
        spread[name][trees.outputs] = values
    return spread
