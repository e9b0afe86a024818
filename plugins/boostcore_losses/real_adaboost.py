"""Real AdaBoost (Schapire and Singer 1999; Friedman, Hastie and Tibshirani 2000): ln(W+ / W-) / 2."""

from boostcore.plugin import Fit, Floats
from boostcore_losses.exponential import Leaves, smoothed_log
from boostcore_losses.one_vs_rest import OneVsRest


class RealAdaBoost(OneVsRest):
    """AdaBoost whose leaves hold half their weighted log odds."""

    def values(self, fit: Fit, leaves: Leaves, error: Floats) -> Floats:
        log_W = smoothed_log(fit, leaves)
        return (log_W[..., 1] - log_W[..., 0]) / 2
