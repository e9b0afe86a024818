"""Gamma regression: half the deviance is y / mu - 1 - log(y / mu)."""

import numpy as np

from boostcore.plugin import Fit, Floats, Statistics, check_rows
from boostcore_losses.log_link import LogLink, log_targets
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import Terms, one_score


class Gamma(LogLink):
    """Regression of positive amounts whose spread grows with their mean, with a log link."""

    surrogates = ("hessian",)

    def variance_power(self) -> float:
        return 2

    def check_targets(self, y: np.ndarray) -> None:
        check_rows(y > 0, 'y must be above 0 (loss="tweedie" also takes zeros)')

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        return one_score(fit.compute(_terms, scores, fit.cached(log_targets)))


def _terms(score: Floats, log_y: Floats) -> Terms:
    log_ratio = score - log_y
    gradient = 1 - np.exp(-log_ratio)
    return log_ratio - gradient, gradient, 1
