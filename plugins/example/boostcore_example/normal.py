"""A Normal distribution for each row: one score is its mean, and the other the log of its scale."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, exp, log


class Normal(RegressionLoss):
    """The negative log-likelihood. A model predicts two columns, the mean and the standard deviation."""

    surrogates = ("hessian",)  # for the scale, the expected one, or more where an outlier would make it leap
    has_monotone_link = True
    calibrates_by = "shift"  # scales that are fitted to the training rows are too small for new ones
    l2_regularization = 0.0  # the mean's hessian is in the targets' units, so no fixed amount suits it

    def count_outputs(self, width: int) -> int:
        return 2

    def start(self, fit: Fit) -> Floats:
        mean, log_scale = (fit.quantile(fit.y, 0.5), 0.0) if fit.offset is None else fit.offset
        z2 = (np.square(mean - fit.y) + 1e-250) * exp(-2 * log_scale)
        return np.array([mean if fit.offset is None else 0, log(fit.total(z2) / fit.n_rows) / 2])

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        error, precision = scores[0] - fit.y, exp(-2 * scores[1])
        z2 = (error * error + 1e-250) * precision  # the speck stops the scale of an exact fit short of 0
        return Statistics(z2 / 2 + scores[1], [error * precision, 1 - z2], [precision, z2.clip(2)])

    def probabilities(self, scores: Floats) -> Floats:
        return np.stack([scores[0], exp(scores[1])])
