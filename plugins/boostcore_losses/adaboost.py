"""Discrete AdaBoost (Freund and Schapire 1997): a tree says -1 or +1, with a vote of ln((1 - e) / e) / 2."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, check_choice
from boostcore_losses.exponential import Leaves, log_odds
from boostcore_losses.one_vs_rest import OneVsRest


@dataclass(kw_only=True)
class AdaBoost(OneVsRest):
    """Discrete AdaBoost: each tree casts one vote, set by its weighted error."""

    criterion: str = "error"

    has_votes = True

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, ("error", "gini"))

    def values(self, fit: Fit, leaves: Leaves, error: Floats) -> Floats:
        alpha = log_odds(fit, error)[:, None] / 2
        return np.where(self.says_plus(leaves.W), alpha, -alpha)

    def says_plus(self, W: Floats) -> np.ndarray:
        if self.criterion == "gini" or W.shape[1] != 2:
            return super().says_plus(W)
        # A least-error stump votes both ways, so only its polarity is free.
        plus_is_right = W[:, 0, 0] + W[:, 1, 1] >= W[:, 0, 1] + W[:, 1, 0]
        return plus_is_right[:, None] == [False, True]
