"""Tweedie regression, for a variance of mu^p with p between 1 and 2.

Half the deviance is a / (p - 1) + b / (2 - p) - y^(2 - p) / ((p - 1)(2 - p)), with a and b as in `log_link`.
"""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, Statistics, check_number, check_rows, exp, log
from boostcore_losses.log_link import LogLink
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import Terms, one_score


@dataclass(kw_only=True)
class Tweedie(LogLink):
    """Regression of amounts that are often exactly zero, such as insurance claims, with a log link."""

    power: float = 1.5

    surrogates = ("hessian",)

    def __post_init__(self) -> None:
        if not 1 < check_number("power", self.power) < 2:
            raise ValueError(f'power must be between 1 ("poisson") and 2 ("gamma"), not {self.power!r}')

    def variance_power(self) -> float:
        return self.power

    def check_targets(self, y: np.ndarray) -> None:
        check_rows(y >= 0, "y must be at least 0")

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        p = self.power
        y_to_the_power = fit.cached(lambda fit: exp((2 - p) * log(fit.y)) * (fit.y > 0))
        return one_score(fit.compute(_terms, scores, fit.y, y_to_the_power, p=p))


def _terms(score: Floats, y: Floats, y_to_the_power: Floats, p: float) -> Terms:
    a, b = np.exp(score * (1 - p)) * y, np.exp(score * (2 - p))
    gradient = b - a
    return ((a - y_to_the_power) * (1 / (p - 1)) + gradient) * (1 / (2 - p)), gradient, b
