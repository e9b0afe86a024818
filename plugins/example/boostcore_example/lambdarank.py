"""LambdaRank (Burges, Ragno and Le 2006). y is each row's relevance, and `groups` names its query."""

import numpy as np

from boostcore.plugin import Fit, Floats, RegressionLoss, Statistics, check_rows, exp, log, sigmoid


def list_pairs(fit: Fit) -> np.ndarray:
    """The rows i and j of one query, where i is the more relevant."""
    queries = np.split(fit.groups.argsort(kind="stable"), np.bincount(fit.groups).cumsum()[:-1])
    return np.hstack([rows[np.array(np.nonzero(fit.y[rows, None] > fit.y[rows]))] for rows in queries])


class LambdaRank(RegressionLoss):
    """1 - NDCG of each row's query. A pair pulls apart by the change in NDCG that swapping it would make."""

    depends_on, init, max_step, l2_regularization = "group", "zero", 4.0, 0.1
    surrogates, halves_steps = ("gradient", "hessian"), False  # NDCG moves in jumps

    def check_targets(self, y: np.ndarray) -> None:
        check_rows((y >= 0) & (y <= 30), "y must be a relevance from 0 to 30")

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        query, (i, j), gain, n = fit.groups, fit.cached(list_pairs), exp(fit.y * log(2)) - 1, fit.n_rows
        first = np.r_[0, np.bincount(query).cumsum()][query]  # ties below are ranked the worst way round
        now, best = (1 / log(np.lexsort((gain, -by, query)).argsort() - first + 2) for by in (*scores, gain))
        gain /= np.maximum(np.bincount(query, gain * best), 1e-300)[query]
        wrong = sigmoid(scores[0, j] - scores[0, i])
        pull = wrong * (gain[i] - gain[j]) * np.abs(now[i] - now[j])
        hessian = np.bincount(np.r_[i, j], np.tile(pull * (1 - wrong), 2), n)
        gradient = np.bincount(j, pull, n) - np.bincount(i, pull, n)
        return Statistics(np.bincount(query, gain * (best - now))[query], [gradient], [hessian])
