"""Poisson regression: half the deviance is mu - y - y log(mu / y)."""

import numpy as np

from boostcore.plugin import Fit, Floats, Statistics, check_rows
from boostcore_losses.log_link import LogLink, log_targets
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import Terms, one_score


class Poisson(LogLink):
    """Regression of counts and rates, with a log link. Give the log of each row's exposure as its offset."""

    def variance_power(self) -> float:
        return 1

    def check_targets(self, y: np.ndarray) -> None:
        check_rows(y >= 0, "y must be at least 0")

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        return one_score(fit.compute(_terms, scores, fit.y, fit.cached(log_targets)))


def _terms(score: Floats, y: Floats, log_y: Floats) -> Terms:
    mean = np.exp(score)
    gradient = mean - y
    return (log_y - score) * y + gradient, gradient, mean
