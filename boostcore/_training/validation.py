"""Follow the loss on held-out rows, and find the best round."""

import math

import numpy as np

from boostcore._base.numerics import Floats, argmax, total
from boostcore._base.threads import current_team
from boostcore._training.data import Rows
from boostcore._trees.forest import Forest
from boostcore.model import Model
from boostcore.plugin._fit import check_shapes, read_only
from boostcore.plugin._loss import Loss


class Validation:
    def __init__(self, loss: Loss, rows: Rows, first: Model, seeks_best: bool) -> None:
        """`first` is the model that the run adds to. With `seeks_best`, its own rounds may prove the best."""
        self._loss, self._rows, self._seeks_best = loss, rows, seeks_best
        self._has_own_link = first.link is None
        # The layouts in which a few trees at a time are quickest to apply.
        self._X = np.asfortranarray(rows.X) if isinstance(rows.X, np.ndarray) else rows.X.tocsr()
        self._scores = first.score_matrix(rows.X, 0 if seeks_best else None)
        self._curve: list[float] = []  # the measure that early stopping follows, after each round
        if seeks_best and first.n_rounds:
            self._replay(first.forest)
        # Patience starts afresh, since on new rows a run may need long to beat an early round of `first`.
        self._recent_best = self._curve[-1] if self._curve else math.inf
        self.rounds_without_gain = 0

    def best_n_rounds(self, n_finished: int) -> int:
        """A round that was measured and then interrupted is not among the finished."""
        return int(np.argmin(self._curve[:n_finished])) + 1 if n_finished else 0

    def add_round(self, forest: Forest) -> dict[str, float]:
        forest.compile(self._X.shape[1], len(self._scores)).add_scores(self._X, self._scores, current_team())
        measures = self._measure()
        followed = measures[self._loss.stops_on]
        if self._seeks_best and min(followed, self._recent_best) == math.inf:
            raise ValueError("the validation loss is infinite, so early stopping cannot compare rounds")
        self._curve.append(followed)
        self.rounds_without_gain = 0 if followed < self._recent_best else self.rounds_without_gain + 1
        self._recent_best = min(followed, self._recent_best)
        return measures

    def _replay(self, forest: Forest) -> None:
        """The history will not do: it may have been measured on other rows, or on none."""
        predictor = forest.compile(self._X.shape[1], len(self._scores))
        n_trees = np.cumsum(forest.round_sizes).tolist()
        for _ in predictor.add_in_stages(self._X, self._scores, current_team(), n_trees, False):
            self._curve.append(self._measure()[self._loss.stops_on])

    def _measure(self) -> dict[str, float]:
        losses = self._loss.loss(self._rows.y, read_only(self._scores))
        check_shapes(self._rows.y.shape, **{"validation loss": losses})
        mean = self._mean(losses)
        if not mean > -math.inf:
            raise ValueError(f"the validation loss is {'NaN' if math.isnan(mean) else 'minus infinity'}")
        if self._loss.is_regression:
            return {"eval_loss": mean}
        return {"eval_loss": mean, "eval_error": self._mean(argmax(self._ranking()) != self._rows.y)}

    def _ranking(self) -> Floats:
        """The standard links keep the order of the classes, but a loss's own need not."""
        if not self._has_own_link:
            return self._scores
        probabilities = self._loss.probabilities(self._scores.copy())
        check_shapes(self._scores.shape, **{"result of probabilities()": probabilities})
        return probabilities

    def _mean(self, values: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return total(values if self._rows.weights is None else values * self._rows.weights) / len(values)
