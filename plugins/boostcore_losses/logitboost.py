"""LogitBoost (Friedman, Hastie and Tibshirani 2000): weighted least squares on z = g / h, clipped per row."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Step, Stop, check_number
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
        # Least squares on z with weights h is the Newton tree for g = z h, so |z| <= z_max is a limit on g.
        for k in fit.outputs:
            g, limit = fit.statistics.gradient[k], self.z_max * fit.statistics.hessian[k]
            np.clip(g, -limit, limit, out=g)
        return super().round(fit)
