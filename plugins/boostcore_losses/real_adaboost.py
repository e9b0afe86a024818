"""Real AdaBoost (Schapire and Singer 1999; Friedman, Hastie and Tibshirani 2000)."""

from boostcore.plugin import Fit, Floats, Trees
from boostcore_losses.exponential import smoothed_logs
from boostcore_losses.one_vs_rest import OneVsRest


class RealAdaBoost(OneVsRest):
    """AdaBoost whose leaves hold half their weighted log odds."""

    def values(self, fit: Fit, trees: Trees, shares: Floats, totals: Floats) -> Floats:
        logs = smoothed_logs(fit, shares, totals[:, None, None])
        return (logs[..., 1] - logs[..., 0]) / 2
