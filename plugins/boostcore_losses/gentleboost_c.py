"""GentleBoost.C (Zhang et al. 2014): Newton steps on the coherence loss.

For class c the loss is T log(1 + sum over j != c of exp((1 + F[j] - F[c]) / T)), which is T times the
softmax log loss of (F - onehot(c)) / T. It nears the multi-class hinge loss as T falls.
"""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, Link, Loss, Statistics, check_number, cross_entropy
from boostcore_losses.labels import own_cells
from boostcore_losses.overrides import unless_overridden

_LOWEST_TEMPERATURE = 0.002  # the link's scale, 1 / T, has a limit


@dataclass(kw_only=True)
class GentleBoostC(Loss):
    """Newton steps on the coherence loss, a smooth multi-class hinge."""

    temperature: float = 1.0
    max_step: float | None = 4.0

    max_leaf_nodes = 8
    learning_rate = 1.0
    init = "zero"
    centres_scores = True

    def __post_init__(self) -> None:
        if check_number("temperature", self.temperature, at_most=1e6) < _LOWEST_TEMPERATURE:
            raise ValueError(f"temperature must be at least {_LOWEST_TEMPERATURE}, not {self.temperature!r}")

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        return self.temperature * cross_entropy(y, self._handicapped(y, scores, np.empty(scores.shape)))

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        gradient, hessian = fit.buffer("gradient"), fit.buffer("hessian")
        handicapped = self._handicapped(fit.y, scores, fit.buffer("handicapped scores"))
        loss = cross_entropy(fit.y, handicapped, gradient=gradient, hessian=hessian)
        if self.temperature != 1:
            hessian *= 1 / self.temperature
        return Statistics(self.temperature * loss, gradient, hessian)

    def link(self, n_classes: int) -> Link:
        return Link("coherence", 1 / self.temperature)

    def _handicapped(self, y: np.ndarray, scores: Floats, out: Floats) -> Floats:
        np.multiply(scores, 1 / self.temperature, out=out)
        out.reshape(-1)[own_cells(y)] -= 1 / self.temperature
        return out
