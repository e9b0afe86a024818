"""Quantile regression. The loss has no curvature, so a leaf's value comes from its rows, not from sums."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Trees, check_number


@dataclass(kw_only=True)
class Quantile(RegressionLoss):
    """The pinball loss, which is least when a share `quantile` of the targets lie below the prediction."""

    quantile: float = 0.5
    surrogates = ("hessian",)

    def __post_init__(self) -> None:
        if check_number("quantile", self.quantile) >= 1:
            raise ValueError(f"quantile must be below 1, not {self.quantile!r}")

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        residuals = y - scores[0]
        return residuals * (self.quantile - (residuals < 0))

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        # A row that is met exactly pulls neither way, which matters when many targets are equal.
        gradient = (1 - self.quantile) * (scores > y) - self.quantile * (scores < y)
        return gradient, np.ones_like(scores)

    def start(self, fit: Fit) -> Floats:
        return np.array([self._quantile_of(fit.y, fit.sample_weight)])

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        residuals, leaves = fit.y - fit.scores[0], trees.leaf_of_row(0)
        values = np.zeros_like(trees.gradient)
        for leaf in range(trees.n_leaves[0]):
            rows = leaves == leaf if fit.in_sample is None else (leaves == leaf) & fit.in_sample
            weights = None if fit.sample_weight is None else fit.sample_weight[rows]
            values[0, leaf] = self._quantile_of(residuals[rows], weights)
        return values

    def _quantile_of(self, values: Floats, weights: Floats | None) -> float:
        return float(np.quantile(values, self.quantile, weights=weights, method="inverted_cdf"))
