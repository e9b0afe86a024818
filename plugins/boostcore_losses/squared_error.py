"""Least-squares gradient boosting (Friedman 2001): each tree fits the residuals."""

import numpy as np

from boostcore.plugin import Floats, RegressionLoss


class SquaredError(RegressionLoss):
    """Regression on half the squared error; leaves hold their mean residual."""

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):  # training reports an infinite loss itself
            return (scores[0] - y) ** 2 / 2

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, Floats]:
        return scores - y, np.ones(scores.shape)
