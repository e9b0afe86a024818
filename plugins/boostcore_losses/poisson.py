"""Poisson regression: half the deviance is mu - y - y log(mu / y)."""

import numpy as np

from boostcore.plugin import Fit, Floats, Statistics, check_rows, exp, log
from boostcore_losses.log_link import LogLink
from boostcore_losses.overrides import unless_overridden


class Poisson(LogLink):
    """Regression of counts and rates, with a log link. Give the log of each row's exposure as its offset."""

    def variance_power(self) -> float:
        return 1

    def check_targets(self, y: np.ndarray) -> None:
        check_rows(y >= 0, "y must be at least 0")

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        mean = exp(scores, out=fit.buffer("hessian"))
        gradient = np.subtract(mean, fit.y, out=fit.buffer("gradient"))
        loss = np.subtract(fit.cached(lambda fit: log(fit.y)), scores, out=fit.buffer("loss"))
        with np.errstate(over="ignore"):  # training refuses a step to an infinite loss
            loss *= fit.y
            loss += gradient
        return Statistics(loss[0], gradient, mean)
