"""Gentle AdaBoost (Friedman, Hastie and Tibshirani 2000): a leaf is (W+ - W-) / (W+ + W-)."""

import numpy as np

from boostcore.plugin import Fit, Floats, Trees
from boostcore_losses.one_vs_rest import OneVsRest


class GentleAdaBoost(OneVsRest):
    """AdaBoost by Newton steps: leaves hold their weighted mean label."""

    def values(self, fit: Fit, trees: Trees, shares: Floats, totals: Floats) -> Floats:
        negative, positive = shares[..., 0], shares[..., 1]
        weight = positive + negative + fit.l2_regularization / totals[:, None]
        return np.divide(positive - negative, weight, out=np.zeros_like(weight), where=weight > 0)
