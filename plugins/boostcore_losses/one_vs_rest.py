"""The round of the two-class AdaBoosts, which run one class against the rest on more (AdaBoost.MH)."""

import math

import numpy as np

from boostcore.plugin import Fit, Floats, Link, Statistics, Step, Stop, Trees, exp, sum_classes, total
from boostcore_losses import exponential
from boostcore_losses.exponential import AT_CHANCE, PERFECT, Exponential, Leaves
from boostcore_losses.labels import own_cells

ALL_FINISHED = "every class has converged, met a tree with no errors, or has none better than chance"


class OneVsRest(Exponential):
    """The loss w = exp(-y F) with y = -1 or +1, summed over the classes if there are more than two.

    The weights w need no normalising, and cannot underflow, because a class ends once its loss has converged.
    """

    has_votes = False  # whether a tree's leaves all have one size, which a perfect tree would make infinite

    def values(self, fit: Fit, leaves: Leaves, error: Floats) -> Floats:
        """The leaf values f, of shape (trees, leaves). The labels in `leaves` are -1 and +1."""
        raise NotImplementedError

    def says_plus(self, W: Floats) -> np.ndarray:
        return W[..., 1] > W[..., 0]

    def link(self, n_outputs: int) -> Link:
        return Link("softmax") if n_outputs == 2 else Link("one-vs-rest", 2)

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        if len(scores) == 2:
            return exp((scores[0] - scores[1]) * (y - 0.5))
        return _fill_weights(np.empty(scores.shape), own_cells(y), scores)

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        if fit.n_outputs == 2:
            return Statistics(exponential.flag_overflow(self.loss(fit.y, scores)))
        gradient, w, own = fit.buffer("gradient"), fit.buffer("hessian"), own_cells(fit.y)
        losses = _fill_weights(w, own, scores)
        gradient[:] = w
        gradient.reshape(-1)[own] = -w.take(own)
        return Statistics(exponential.flag_overflow(losses), gradient, w)

    def start_state(self, fit: Fit) -> dict[str, Floats]:
        """The mean loss at which each class has finished, or 0 while it trains."""
        final_loss, k = np.zeros(fit.n_outputs), fit.outputs
        for notes in fit.history if self.has_votes else ():  # a file of format 1 has no state to take over
            final_loss[k] = np.where(notes["weighted_error"] == 0, notes["error_bound"], final_loss[k])
        return {"final_loss": final_loss}

    def round(self, fit: Fit) -> Step | Stop:
        final_loss = self._final_losses(fit)
        outputs = [k for k in fit.outputs.tolist() if not final_loss[k]]
        if not outputs:
            return Stop(PERFECT if fit.n_outputs == 2 else ALL_FINISHED)
        trees, leaves = self._grow(fit, outputs)
        error = total(np.where(self.says_plus(leaves.W), leaves.W[..., 0], leaves.W[..., 1]), keep=1)
        f = self.values(fit, leaves, error)
        Z = total(leaves.W * exp(fit.learning_rate * f[..., None] * [1, -1]), keep=1)  # of W exp(-y f)
        with np.errstate(over="ignore"):
            notes = {"weighted_error": error, "normaliser": Z, "error_bound": leaves.weight / fit.n_rows * Z}
        if self.has_votes:
            notes["vote"] = fit.learning_rate * np.abs(f[:, 0])
        return self._finish_classes(fit, Step(trees, f, notes), leaves.weight, final_loss)

    def _finish_classes(self, fit: Fit, step: Step, weight: Floats, final_loss: Floats) -> Step | Stop:
        """A class finishes before a tree that is of no use, or after a perfect vote."""
        error, bound = step.notes["weighted_error"], step.notes["error_bound"]
        has_converged = weight <= self.converged_at / (2 * fit.n_outputs)
        is_useful = exponential.beats_chance(fit, error, 2) & ~has_converged
        if not is_useful.any():
            return Stop(AT_CHANCE if fit.n_outputs == 2 else ALL_FINISHED)
        is_perfect, kept = self.has_votes & (error == 0), np.flatnonzero(is_useful)
        final_loss[step.trees.outputs] = np.select([~is_useful, is_perfect], [weight / fit.n_rows, bound])
        trees, notes = step.trees.take(kept), _by_class(fit, step, kept, final_loss)
        reason = PERFECT if len(kept) == len(fit.outputs) else ALL_FINISHED
        state = {"final_loss": final_loss}
        return Step(trees, step.values[kept], notes, reason if is_perfect[kept].all() else None, state)

    def _grow(self, fit: Fit, outputs: list[int]) -> tuple[Trees, Leaves]:
        losses, gradient, w, _ = fit.statistics
        if fit.n_outputs == 2:
            trees, W = exponential.grow_on_two_classes(fit, losses, self.criterion)
        else:
            trees, W = exponential.grow_on_signs(fit, gradient, w, self.criterion, outputs)
        return trees, exponential.weigh_leaves(fit, trees, W, lambda k: (fit.y == k, _weights(fit, k)))

    def _final_losses(self, fit: Fit) -> Floats:
        """If a finished class's loss has moved, the model continues on other rows, and it trains again."""
        final_loss = self.state["final_loss"].copy()
        for k in np.flatnonzero(final_loss).tolist():
            final_loss[k] *= math.isclose(fit.total(_weights(fit, k)) / fit.n_rows, final_loss[k])
        return final_loss


def _fill_weights(w: Floats, own: np.ndarray, scores: Floats) -> Floats:
    """Fill in exp(-y F) for every class and row, and return each row's sum."""
    exp(scores, out=w).reshape(-1)[own] = exp(-scores.take(own))
    with np.errstate(over="ignore"):
        return sum_classes(w)


def _weights(fit: Fit, k: int) -> Floats:
    return fit.statistics.loss if fit.n_outputs == 2 else fit.statistics.hessian[k]


def _by_class(fit: Fit, step: Step, kept: np.ndarray, final_loss: Floats) -> dict[str, Floats]:
    """Spread the notes on the kept trees over the classes. With two classes, each is a single number."""
    if fit.n_outputs == 2:
        return {name: note[0] for name, note in step.notes.items()}
    if_finished = {"weighted_error": math.nan, "normaliser": 1.0, "error_bound": final_loss, "vote": 0.0}
    spread = {name: np.full(fit.n_outputs, if_finished[name]) for name in step.notes}
    for name, note in step.notes.items():
        spread[name][step.trees.outputs[kept]] = note[kept]
    return spread
