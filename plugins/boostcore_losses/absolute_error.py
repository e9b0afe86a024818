"""Least absolute deviation (Friedman 2001): trees fit the residuals' signs."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, Trees
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import ones, remainders


class AbsoluteError(RegressionLoss):
    """Regression on the absolute error; leaves hold their median residual."""

    surrogates = ("hessian",)

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        excess = np.subtract(scores, fit.y, out=fit.buffer("excess"))
        gradient = np.sign(excess, out=fit.buffer("gradient"))
        return Statistics(np.abs(excess, out=excess)[0], gradient, ones(fit))

    def start(self, fit: Fit) -> Floats:
        return np.array([fit.quantile(remainders(fit)[0], 0.5)])

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        return fit.leaf_quantiles(trees, fit.y - fit.scores, 0.5)
