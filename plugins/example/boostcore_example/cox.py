"""Cox's proportional hazards. y has two columns: a time, and whether the event came then (1) or not (0)."""

import numpy as np

from boostcore.plugin import Fit, Floats, Link, RegressionLoss, Statistics, check_rows, exp, log


class Cox(RegressionLoss):
    """The partial likelihood, with Breslow's rule for tied times. A model predicts relative hazards."""

    n_targets, depends_on = 2, "all"
    init = "zero"  # the loss ignores a constant
    max_step, surrogates = 4.0, ("hessian",)

    def check_targets(self, y: np.ndarray) -> None:
        check_rows((y[1] == 0) | (y[1] == 1), "the second column of y must be 0 or 1")

    def count_outputs(self, width: int) -> int:
        return 1

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        moment, event = fit.cached(lambda fit: np.unique(fit.y[0], return_inverse=True)[1]), fit.y[1]
        weight = 1.0 if fit.sample_weight is None else fit.sample_weight
        risk = exp(np.maximum(scores[0] - scores.max(), -600))
        at_risk = np.bincount(moment, weight * risk)[::-1].cumsum()[::-1]  # at each moment or later
        expected = risk * (np.bincount(moment, weight * event) / at_risk).cumsum()[moment]  # events so far
        return Statistics(event * log(at_risk[moment] / risk), [expected - event], [expected])

    def link(self, n_outputs: int) -> Link:
        return Link("exp")
