"""LambdaRank (Burges, Ragno and Le 2006). y is each row's relevance, and `groups` names its query."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, check_rows, exp, log, sigmoid


def list_pairs(fit: Fit) -> np.ndarray:
    """The rows i and j of one query, where i is the more relevant."""
    queries = np.split(fit.groups.argsort(kind="stable"), np.bincount(fit.groups).cumsum()[:-1])
    return np.hstack([rows[np.array(np.nonzero(fit.y[rows, None] > fit.y[rows]))] for rows in queries])


def discounts(fit: Fit, scores: Floats) -> Floats:
    """1 / log(1 + each row's rank in its query). Ties are ranked the worst way round."""
    order = np.lexsort((fit.y, -scores, fit.groups))
    return 1 / log(2 + order.argsort() - np.searchsorted(fit.groups[order], fit.groups))


class LambdaRank(RegressionLoss):
    """1 - NDCG of each row's query. A pair pulls apart by the change in NDCG that swapping it would make."""

    depends_on, init, max_step, l2_regularization = "group", "zero", 4.0, 0.1
    surrogates, halves_steps = ("gradient", "hessian"), False  # NDCG moves in jumps

    def check_targets(self, y: np.ndarray) -> None:
        check_rows((y >= 0) & (y <= 30), "y must be a relevance from 0 to 30")

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        (i, j), best, n = fit.cached(list_pairs), fit.cached(lambda fit: discounts(fit, fit.y)), fit.n_rows
        gain = exp(fit.y * log(2)) - 1
        gain /= np.bincount(fit.groups, gain * best).clip(1e-300)[fit.groups]  # so that the best NDCG is 1
        now, lead = discounts(fit, scores[0]), scores[0, i] - scores[0, j]
        change = (gain[i] - gain[j]) * np.abs(now[i] - now[j]) / (0.01 + np.abs(lead))  # most if nearly tied
        pull = change * sigmoid(-lead)
        gradient = np.bincount(j, pull, n) - np.bincount(i, pull, n)
        hessian = np.bincount(np.r_[i, j], np.tile(pull * sigmoid(lead), 2), n)
        return Statistics(np.bincount(fit.groups, gain * (best - now))[fit.groups], [gradient], [hessian])
