"""Quantile regression (Koenker and Bassett 1978), with the leaves of Friedman (2001)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, Link, RegressionLoss, Statistics, Trees, check_number, sum_classes
from boostcore_losses.overrides import unless_overridden
from boostcore_losses.residuals import remainders


@dataclass(kw_only=True)
class Quantile(RegressionLoss):
    """Regression on the pinball loss, for one quantile or several that never cross."""

    quantiles: float | Sequence[float] = 0.5

    surrogates = ("hessian",)
    calibrates_by = "shift"  # quantiles that are fitted to the training rows cover too few new ones

    def __post_init__(self) -> None:
        levels = [
            check_number("each of quantiles", level, at_most=1) for level in np.ravel(self.quantiles).tolist()
        ]
        if np.ndim(self.quantiles) > 1 or not levels or levels[-1] == 1 or levels != sorted(set(levels)):
            raise ValueError(f"quantiles must rise from above 0 to below 1, not {self.quantiles!r}")

    def count_outputs(self, width: int) -> int:
        return np.size(self.quantiles)

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        excess = np.subtract(scores, fit.y, out=fit.buffer("excess"))
        # A row that is met exactly pulls neither way, which matters when many targets are equal.
        levels, gradient = np.reshape(self.quantiles, (-1, 1)), np.sign(excess, out=fit.buffer("gradient"))
        np.clip(gradient, -levels, 1 - levels, out=gradient)
        excess *= gradient
        ones = fit.buffer("hessian")
        ones.fill(1)
        return Statistics(excess[0] if len(excess) == 1 else sum_classes(excess), gradient, ones)

    def start(self, fit: Fit) -> Floats:
        return np.array(list(map(fit.quantile, remainders(fit), np.ravel(self.quantiles))))

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        return fit.leaf_quantiles(trees, fit.y - fit.scores, self.quantiles)

    def link(self, n_outputs: int) -> Link | None:
        return super().link(n_outputs) and Link("identity" if n_outputs == 1 else "sorted")
