"""Gentle AdaBoost (Friedman, Hastie and Tibshirani 2000): a leaf is (W+ - W-) / (W+ + W-)."""

import numpy as np

from boostcore.plugin import Fit, Floats
from boostcore_losses.exponential import Leaves
from boostcore_losses.one_vs_rest import OneVsRest


class GentleAdaBoost(OneVsRest):
    """AdaBoost by Newton steps: leaves hold their weighted mean label."""

    def values(self, fit: Fit, leaves: Leaves, error: Floats) -> Floats:
        minus, plus = leaves.W[..., 0], leaves.W[..., 1]
        both = plus + minus + fit.l2_regularization / leaves.weight[:, None]
        return np.divide(plus - minus, both, out=np.zeros_like(both), where=both > 0)
