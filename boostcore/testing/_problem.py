"""The small, seeded problems that a loss is checked on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._trees.grower import TreeGrower
from boostcore.plugin._fit import Fit, Statistics, read_only
from boostcore.plugin._loss import Loss


def require(condition: Any, message: str) -> None:
    """An assert that `python -O` leaves in."""
    if not condition:
        raise AssertionError(message)


@dataclass(frozen=True)
class Problem:
    n_outputs: int
    X: Floats
    y: np.ndarray
    weights: Floats
    scores: Floats  # random, since many wrong formulas are right at zero

    @classmethod
    def draw(cls, n_outputs: int, targets: Callable[[Floats], Floats] | None) -> "Problem":
        rng = np.random.default_rng(n_outputs)
        n_rows = 120 + 24 * n_outputs
        X = rng.normal(size=(n_rows, 3))
        y = X[:, 0] + 0.5 * X[:, 1] + 0.3 * rng.normal(size=n_rows)
        if n_outputs > 1:
            y = (y.argsort().argsort() * n_outputs // n_rows).astype(np.int32)
        elif targets is not None:
            y = np.asarray(targets(y), np.float64)
        scores = rng.normal(scale=1.5, size=(n_outputs, n_rows))
        return cls(n_outputs, X, read_only(y), rng.uniform(0.5, 1.5, n_rows), read_only(scores))

    def __str__(self) -> str:
        return "real targets" if self.n_outputs == 1 else f"{self.n_outputs} classes"

    def take(self, rows: np.ndarray) -> "Problem":
        y, scores = read_only(self.y[rows]), read_only(self.scores.take(rows, axis=1))
        return replace(self, X=self.X[rows], y=y, weights=self.weights[rows], scores=scores)

    def statistics(self, loss: Loss, *, is_weighted: bool = False) -> Statistics:
        """What the loss would hand to a round at these scores."""
        weights = self.weights / self.weights.mean() if is_weighted else None
        is_categorical = np.zeros(self.X.shape[1], bool)
        grower = TreeGrower(self.X, is_categorical, current_team(), sample_weight=weights, max_leaf_nodes=2)
        fit = Fit(loss, lambda: grower, self.y, self.n_outputs, weights, loss.learning_rate, 0.0, 0)
        fit.scores = self.scores
        statistics = loss.statistics(fit, self.scores)
        require(isinstance(statistics, Statistics), "statistics() must return a Statistics")
        return statistics
