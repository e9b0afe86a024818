"""Least-squares gradient boosting (Friedman 2001): each tree fits the residuals of one target."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, sum_classes
from boostcore_losses.residuals import remainders


class SquaredError(RegressionLoss):
    """Regression on half the squared error, of one target or several; leaves hold their mean residual."""

    n_targets = None

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):  # training reports an infinite loss itself
            squares = np.square(scores - y)
            return (squares[0] if len(squares) == 1 else sum_classes(squares)) / 2

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, Floats]:
        return scores - y, np.ones(scores.shape)

    def start(self, fit: Fit) -> Floats:
        if self.init == "zero" or type(self).loss is not SquaredError.loss:
            return super().start(fit)
        return np.array(
            [fit.total(column) / fit.n_rows for column in remainders(fit)]
        )  # means need no search
