"""Huber's loss (1964): half the squared error up to `delta`, and growing linearly beyond it."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, Trees, check_number
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import Terms, one_score, remainders, residuals


@dataclass(kw_only=True)
class Huber(RegressionLoss):
    """Regression that outliers sway little. By default, delta is y's median distance from its median."""

    delta: float | None = None

    surrogates = ("hessian",)

    def __post_init__(self) -> None:
        if self.delta is not None:
            check_number("delta", self.delta)

    def start_state(self, fit: Fit) -> dict[str, float]:
        distances = np.abs(remainders(fit)[0] - self.start(fit))
        # If most targets are equal, the median distance is zero.
        return {
            "delta": self.delta or fit.quantile(distances, 0.5) or fit.total(distances) / fit.n_rows or 1.0
        }

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        return one_score(fit.compute(_terms, scores, fit.y, delta=self._delta))

    def start(self, fit: Fit) -> Floats:
        return np.array([fit.quantile(remainders(fit)[0], 0.5)])

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        return fit.leaf_clipped_means(trees, residuals(fit), self._delta)

    @property
    def _delta(self) -> float:
        return self.delta or self.state.get("delta", 1.0)  # there is no state outside a fit


def _terms(score: Floats, y: Floats, delta: float) -> Terms:
    excess = score - y
    gradient = np.minimum(np.maximum(excess, -delta), delta)
    return (excess - gradient * 0.5) * gradient, gradient, 1
