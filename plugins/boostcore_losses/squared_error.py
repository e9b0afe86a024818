"""Least-squares gradient boosting (Friedman 2001): each tree fits the residuals of one target."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, sum_classes
from boostcore_losses.residuals import Terms, remainders


class SquaredError(RegressionLoss):
    """Regression on half the squared error, of one target or several; leaves hold their mean residual."""

    n_targets = None

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):  # training reports an infinite loss itself
            return sum_classes(_terms(scores, y)[0])

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, Floats]:
        return scores - y, np.ones(scores.shape)

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        if type(self) is not SquaredError:  # a subclass may change either of the above, or keep their arrays
            return super().statistics(fit, scores)
        losses, gradient, hessian = fit.compute(_terms, scores, fit.y)
        return Statistics(losses[0] if len(losses) == 1 else sum_classes(losses), gradient, hessian)

    def start(self, fit: Fit) -> Floats:
        if self.init == "zero" or type(self).loss is not SquaredError.loss:
            return super().start(fit)
        return np.array(
            [fit.total(column) / fit.n_rows for column in remainders(fit)]
        )  # means need no search


def _terms(score: Floats, y: Floats) -> Terms:
    excess = score - y
    return excess * excess * 0.5, excess, 1
