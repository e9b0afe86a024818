"""Discrete AdaBoost (Freund and Schapire 1997): a tree says -1 or +1, with a vote of ln((1 - e) / e) / 2."""

from dataclasses import dataclass

import numpy as np

from boostcore.plugin import Fit, Floats, Trees, check_choice
from boostcore_losses.exponential import log_odds
from boostcore_losses.one_vs_rest import OneVsRest


@dataclass(kw_only=True)
class AdaBoost(OneVsRest):
    """Discrete AdaBoost: each tree casts one vote, set by its weighted error."""

    criterion: str = "error"

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, ("error", "gini"))

    def signs(self, trees: Trees, shares: Floats) -> np.ndarray:
        signs = super().signs(trees, shares)
        if self.criterion == "error" and shares.shape[1] == 2:
            # A least-error stump votes both ways, so only its polarity is free.
            says_right = shares[:, 0, 0] + shares[:, 1, 1] >= shares[:, 0, 1] + shares[:, 1, 0]
            signs[:, 0], signs[:, 1] = ~says_right, says_right
        return signs

    def values(self, fit: Fit, trees: Trees, shares: Floats, totals: Floats) -> Floats:
        votes = np.array([[log_odds(error, fit.n_rows) / 2] for error in self.errors(trees, shares).tolist()])
        return np.where(self.signs(trees, shares), votes, -votes)

    def notes(self, values: Floats) -> dict[str, Floats]:
        return {"vote": np.abs(values[:, 0])}

    def ends_class(self, error: float) -> bool:
        return error == 0
