"""What the Poisson, gamma and Tweedie losses share: a score is the log of the predicted mean, mu.

With variance mu^p, each has the gradient b - a, where a = y mu^(1 - p) and b = mu^(2 - p). They give b, the
expected second derivative, as their hessian. The best step for a leaf is then
log(sum a / sum b) = log(1 - G / H).
"""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, Link, RegressionLoss, Step, Stop, Trees, exp, log

_IF_ALL_ARE_ZERO = -20.0


@dataclass(kw_only=True)
class LogLink(RegressionLoss):
    """Each loss is half the deviance, which is zero where the prediction is the target."""

    # A leaf of zeros has no finite best step, and a long one ruins the rows that are wrongly taken for zeros.
    max_step: float | None = 1.0

    calibrates_by = "total"  # a fit that stops early predicts too little for the largest targets

    def variance_power(self) -> float:
        raise NotImplementedError

    def start(self, fit: Fit) -> Floats:
        offset, p = np.zeros(fit.n_rows) if fit.offset is None else fit.offset[0], self.variance_power()
        observed, expected = fit.total(fit.y * exp((1 - p) * offset)), fit.total(exp((2 - p) * offset))
        return log([observed]) - log([expected]) if observed else np.array([_IF_ALL_ARE_ZERO])

    def round(self, fit: Fit) -> Step | Stop:
        # l2 counts as so many targets of 1, which would outweigh all the rows if theirs were millionths.
        if (unit := fit.cached(_usual_target)) < 1:
            for array in fit.statistics[1:3]:
                array *= exp((self.variance_power() - 2) * log(unit))
        return super().round(fit)

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        return log(1 + trees.newton_steps(fit.l2_regularization))

    def link(self, n_outputs: int) -> Link | None:
        return super().link(n_outputs) and Link("exp")


def log_targets(fit: Fit) -> Floats:
    return log(fit.y)


def _usual_target(fit: Fit) -> float:
    """The mean of those that are not zero."""
    return fit.total(fit.y) / fit.total(np.sign(fit.y)) if fit.y.any() else 1.0
