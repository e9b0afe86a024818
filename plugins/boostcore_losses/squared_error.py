"""Least-squares gradient boosting (Friedman 2001): each tree fits the residuals."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss


class SquaredError(RegressionLoss):
    """Regression on half the squared error; leaves hold their mean residual."""

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):  # training reports an infinite loss itself
            return (scores[0] - y) ** 2 / 2

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, Floats]:
        return scores - y, np.ones(scores.shape)

    def start(self, fit: Fit) -> Floats:
        if self.init == "zero" or type(self).loss is not SquaredError.loss:
            return super().start(fit)
        return np.array([fit.total(fit.y) / fit.n_rows])  # the mean needs no search
