"""Follow the loss on held-out rows, and find the best round."""

import math

import numpy as np

from boostcore._base.numerics import Floats, argmax, total
from boostcore._base.threads import current_team
from boostcore._training.data import Rows
from boostcore._trees.forest import Forest
from boostcore.plugin._fit import read_only
from boostcore.plugin._loss import Loss


class Validation:
    def __init__(self, loss: Loss, rows: Rows, scores: Floats, n_rounds: int) -> None:
        """`scores` are those after `n_rounds`, the rounds of any model that is being continued."""
        self._loss, self._rows, self._scores = loss, rows, scores
        # The layouts in which a few trees at a time are quickest to apply.
        self._X = np.asfortranarray(rows.X) if isinstance(rows.X, np.ndarray) else rows.X.tocsr()
        self._best = self._measure()[loss.stops_on] if n_rounds else math.inf
        self.best_n_rounds = self._n_rounds = n_rounds

    @property
    def rounds_since_best(self) -> int:
        return self._n_rounds - self.best_n_rounds

    def add_round(self, forest: Forest) -> dict[str, float]:
        forest.compile(self._X.shape[1], len(self._scores)).add_scores(self._X, self._scores, current_team())
        measures = self._measure()
        self._n_rounds += 1
        if measures[self._loss.stops_on] < self._best or self._n_rounds == 1:
            self._best, self.best_n_rounds = measures[self._loss.stops_on], self._n_rounds
        return measures

    def _measure(self) -> dict[str, float]:
        measures = {"eval_loss": self._mean(self._loss.loss(self._rows.y, read_only(self._scores)))}
        if not self._loss.is_regression:
            measures["eval_error"] = self._mean(argmax(self._scores) != self._rows.y)
        return measures

    def _mean(self, values: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return total(values if self._rows.weights is None else values * self._rows.weights) / len(values)
