"""Proportional odds (McCullagh 1980): one score, and P(class <= k) = sigmoid(cuts[k] - score)."""

from dataclasses import replace

import numpy as np

from boostcore.plugin import Fit, Floats, Loss, Statistics, Step, log, sigmoid


class Ordinal(Loss):
    """The log loss of ordered classes. The cut-points between them are learned beside the trees."""

    has_monotone_link = True  # a higher score means higher classes

    def count_outputs(self, width: int) -> int:
        return 1

    def start_state(self, fit: Fit) -> dict[str, Floats]:
        below = np.bincount(fit.y, fit.sample_weight, fit.n_classes).cumsum()[:-1]
        return {"cuts": log(below) - log(fit.n_rows - below)}

    def probabilities(self, scores: Floats) -> Floats:
        return np.diff(sigmoid(self.state["cuts"][:, None] - scores), axis=0, prepend=0, append=1)

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        cuts = np.r_[-np.inf, self.state["cuts"], np.inf]
        low, high = sigmoid(cuts[fit.y] - scores), sigmoid(cuts[fit.y + 1] - scores)
        return Statistics(-log(high - low)[0], 1 - low - high, low * (1 - low) + high * (1 - high))

    def round(self, fit: Fit) -> Step:
        # A cut rises if fewer rows are expected below it than there are.
        cuts, below = self.state["cuts"], sigmoid(self.state["cuts"][:, None] - fit.scores)
        moves = [fit.total((fit.y <= k) - p) / (fit.total(p * (1 - p)) + 1) for k, p in enumerate(below)]
        cuts = np.sort(cuts + fit.learning_rate * np.array(moves))
        return replace(super().round(fit), state={"cuts": cuts})
