"""Least absolute deviation (Friedman 2001): trees fit the residuals' signs."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, Trees
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import Terms, one_score, remainders, residuals


class AbsoluteError(RegressionLoss):
    """Regression on the absolute error; leaves hold their median residual."""

    surrogates = ("hessian",)

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        return one_score(fit.compute(_terms, scores, fit.y))

    def start(self, fit: Fit) -> Floats:
        return np.array([fit.quantile(remainders(fit)[0], 0.5)])

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        return fit.leaf_quantiles(trees, residuals(fit), 0.5)


def _terms(score: Floats, y: Floats) -> Terms:
    excess = score - y
    return np.abs(excess), np.sign(excess), 1
