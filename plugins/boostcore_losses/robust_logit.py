"""Robust LogitBoost (Li 2010): Newton steps on the softmax log loss, with splits scored by G^2/H."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, Loss, Statistics, cross_entropy
from boostcore_losses.overrides import unless_overridden


@dataclass(kw_only=True)
class RobustLogit(Loss):
    """Newton steps on the softmax log loss; splits by G^2/H."""

    init: str = "prior"
    max_step: float | None = 4.0

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        return cross_entropy(y, scores)

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        gradient, hessian = np.empty(scores.shape), np.empty(scores.shape)
        cross_entropy(y, scores, gradient=gradient, hessian=hessian)
        return gradient, hessian

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        gradient, hessian = fit.buffer("gradient"), fit.buffer("hessian")
        # The second derivative in classes j and k is -p[j] * p[k].
        p = fit.buffer("p") if self.needs_coupling and fit.n_outputs > 2 else None
        loss = cross_entropy(fit.y, scores, gradient=gradient, hessian=hessian, probabilities=p)
        return Statistics(loss, gradient, hessian, p)
