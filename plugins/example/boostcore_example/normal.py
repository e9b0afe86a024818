"""A Normal distribution for each row: one score is its mean, and the other the log of its scale."""

import numpy as np

from boostcore.plugin import Floats, RegressionLoss, exp


class Normal(RegressionLoss):
    """The negative log-likelihood. A model predicts two columns, the mean and the standard deviation."""

    surrogates = ("hessian",)  # the expected one, which no outlier can inflate
    has_monotone_link = True
    calibrates_by = "shift"  # scales that are fitted to the training rows are too small for new ones
    l2_regularization = 0.0  # the mean's hessian is in the targets' units, so no fixed amount suits it

    def count_outputs(self, width: int) -> int:
        return 2

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        mean, log_scale = scores
        return np.square((y - mean) * exp(-log_scale)) / 2 + log_scale

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        error, precision = scores[0] - y, exp(-2 * scores[1])
        gradient = np.stack([error * precision, 1 - error * error * precision])
        return gradient, np.stack([precision, np.full(len(y), 2.0)])

    def probabilities(self, scores: Floats) -> Floats:
        return np.stack([scores[0], exp(scores[1])])
