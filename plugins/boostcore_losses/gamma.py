"""Gamma regression: half the deviance is y / mu - 1 - log(y / mu)."""

import numpy as np

from boostcore.plugin import Fit, Floats, Statistics, check_rows, exp, log
from boostcore_losses.log_link import LogLink
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import ones


class Gamma(LogLink):
    """Regression of positive amounts whose spread grows with their mean, with a log link."""

    surrogates = ("hessian",)

    def variance_power(self) -> float:
        return 2

    def check_targets(self, y: np.ndarray) -> None:
        check_rows(y > 0, 'y must be above 0 (loss="tweedie" also takes zeros)')

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        log_ratio = np.subtract(scores, fit.cached(lambda fit: log(fit.y)), out=fit.buffer("loss"))
        gradient = np.negative(log_ratio, out=fit.buffer("gradient"))
        np.subtract(1, exp(gradient, out=gradient), out=gradient)
        log_ratio -= gradient
        return Statistics(log_ratio[0], gradient, ones(fit))
