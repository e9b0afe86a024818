"""LogitBoost (Friedman, Hastie and Tibshirani 2000): weighted least squares on z = g / h, clipped per row."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Step, Stop, check_number
from boostcore_losses.labels import own_cells
from boostcore_losses.robust_logit import RobustLogit


@dataclass(kw_only=True)
class LogitBoost(RobustLogit):
    """The original LogitBoost: the softmax log loss, with each row's Newton step clipped."""

    z_max: float = 4.0

    centres_scores = True
    halves_steps = False  # the clipped response is not the gradient, so no step along it need descend

    def __post_init__(self) -> None:
        check_number("z_max", self.z_max)

    def round(self, fit: Fit) -> Step | Stop:
        # Least squares on z with weights h is the Newton tree for the gradient z h.
        gradient, hessian = fit.statistics.gradient.reshape(-1), fit.statistics.hessian.reshape(-1)
        # |z| is 1 / p for a row's own class. For the others it is 1 / (1 - p), and few have a p that large.
        own, others = own_cells(fit.y), np.flatnonzero(gradient > max(0, 1 - 1 / self.z_max))
        gradient[own] = np.maximum(gradient.take(own), -self.z_max * hessian.take(own))
        gradient[others] = np.minimum(gradient.take(others), self.z_max * hessian.take(others))
        return super().round(fit)
