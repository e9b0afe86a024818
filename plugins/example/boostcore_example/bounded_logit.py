"""Generalised cross entropy: no row's loss exceeds 1/q, so a wrong label has a limited pull."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import BaseClassSearch, Floats, Loss, check_number, softmax


@dataclass(kw_only=True)
class BoundedLogit(Loss):
    """(1 - p^q) / q, for the label's probability p. It nears the log loss as q nears 0."""

    q: float = 0.7
    # The true hessian vanishes or turns negative at wrong labels, so Newton steps would chase them.
    surrogates = ("hessian",)

    def __post_init__(self) -> None:
        check_number("q", self.q, at_most=1)

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        return (1 - softmax(scores)[y, np.arange(len(y))] ** self.q) / self.q

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        p = softmax(scores)
        trust = p[y, np.arange(len(y))] ** self.q
        is_label = np.arange(len(p))[:, None] == y
        return trust * (p - is_label), np.full_like(p, 1 / len(p))


@dataclass(kw_only=True)
class AbcBoundedLogit(BaseClassSearch, BoundedLogit):
    """bounded-logit against a base class that is chosen each round."""
