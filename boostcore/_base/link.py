"""The standard ways from scores to predictions, which a saved model can apply without its plugin."""

from dataclasses import dataclass

import numpy as np

from boostcore._base.checks import check_choice, check_number
from boostcore._base.numerics import Floats, exp, sigmoid, softmax, sum_classes

LINK_KINDS = ("identity", "exp", "sigmoid", "sorted", "softmax", "one-vs-rest", "coherence")
_LARGEST_COHERENCE_SCALE = 500  # so that exp(-scale) is above the floor of `exp`


@dataclass(frozen=True)
class Link:
    """A link on the scaled scores z = scale * scores.

    identity      z
    exp           exp(z)
    sigmoid       1 / (1 + exp(-z)), for each score alone
    sorted        each row's z in ascending order, so that quantiles never cross
    softmax       softmax(z)
    one-vs-rest   proportional to sigmoid(z)
    coherence     proportional to q (1 - q + q exp(-scale)), with q = softmax(z)
    """

    kind: str
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_choice("a link's kind", self.kind, LINK_KINDS)
        largest = _LARGEST_COHERENCE_SCALE if self.kind == "coherence" else 1e6
        object.__setattr__(self, "scale", check_number("a link's scale", self.scale, at_most=largest))

    @property
    def saturates(self) -> bool:
        """Whether scores far apart can round to equal top probabilities, so that only they can decide."""
        return self.kind in ("one-vs-rest", "coherence")

    def __call__(self, scores: Floats) -> Floats:
        """Apply the link to scores of shape (outputs, rows)."""
        scaled = scores if self.scale == 1 else self.scale * scores
        if self.kind == "identity":
            return scaled
        if self.kind == "exp":
            return exp(scaled)
        if self.kind == "sigmoid":
            return sigmoid(scaled)
        if self.kind == "sorted":
            return np.sort(scaled, axis=0)
        if self.kind == "softmax":
            return softmax(scaled)
        unnormalised = _sigmoids(scaled) if self.kind == "one-vs-rest" else _coherence(scaled, self.scale)
        return unnormalised / sum_classes(unnormalised)


def _sigmoids(scaled: Floats) -> Floats:
    """Each row's sigmoids times a common factor, which keeps them apart when all are tiny."""
    shift = np.minimum(scaled.max(axis=0), 0)
    return 1 / (exp(shift) + exp(shift - scaled))


def _coherence(scaled: Floats, scale: float) -> Floats:
    q = softmax(scaled)
    # 1 - q would round to zero for a confident class, so it is summed from the others.
    is_top = q > 0.5
    others = np.where(is_top, sum_classes(np.where(is_top, 0, q)), 1 - q)
    return q * (others + q * exp(-scale))
