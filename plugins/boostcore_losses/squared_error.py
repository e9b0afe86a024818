"""Least-squares gradient boosting (Friedman 2001): each tree fits the residuals of one target."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, sum_classes
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import ones, remainders


class SquaredError(RegressionLoss):
    """Regression on half the squared error, of one target or several; leaves hold their mean residual."""

    n_targets = None

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        excess = np.subtract(scores, fit.y, out=fit.buffer("gradient"))
        with np.errstate(over="ignore"):  # training reports an infinite loss itself
            squares = np.square(excess, out=fit.buffer("loss"))
            losses = squares[0] if len(squares) == 1 else sum_classes(squares)
        return Statistics(np.multiply(losses, 0.5, out=losses), excess, ones(fit))

    def start(self, fit: Fit) -> Floats:
        if self.init == "zero" or type(self).loss is not SquaredError.loss:
            return super().start(fit)
        return np.array(
            [fit.total(column) / fit.n_rows for column in remainders(fit)]
        )  # means need no search
