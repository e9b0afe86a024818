"""A brute-force tree grower in plain NumPy, which tries every split of every leaf.

A criterion is a function from sums of per-row statistics, of shape (..., columns), to a node's score. A
split gains its children's scores less its parent's.
"""

import numpy as np


def squares(l2=0.0):
    """Statistics (g, h)."""
    return lambda sums: sums[..., 0] ** 2 / (sums[..., 1] + l2)


def sign_error(sums):
    """Statistics (g,). The weight that a majority vote gets right, up to a constant."""
    return np.abs(sums[..., 0]) / 2


def gini(sums):
    """Statistics: each class's weight."""
    return (sums**2).sum(axis=-1) / sums.sum(axis=-1)


def class_error(sums):
    return sums.max(axis=-1)


def every_split(x):
    """Masks of the rows that go right, of shape (splits, rows), in the order that ties are broken."""
    above = x > np.unique(x[~np.isnan(x)])[:, None]
    return np.vstack([above | np.isnan(x), above])


def gains(goes_right, statistics, score):
    goes_right = np.atleast_2d(goes_right).astype(float)
    return (
        score(goes_right @ statistics) + score((1 - goes_right) @ statistics) - score(statistics.sum(axis=0))
    )


def best_split(X, statistics, score, min_rows=1):
    """Return the best gain and its mask, or (-inf, None)."""
    masks = np.vstack([every_split(x) for x in X.T])
    n_right = masks.sum(axis=1)
    masks = masks[(n_right >= min_rows) & (len(X) - n_right >= min_rows)]
    if not len(masks):
        return -np.inf, None
    found = gains(masks, statistics, score)
    first_best = np.argmax(found >= found.max() - 1e-11 * abs(found.max()))
    return found[first_best], masks[first_best]


def best_gain_by_sorting(X, statistics, score, min_rows=1):
    """The gain that `best_split` finds, for more rows than its masks can hold."""
    best, n_left = -np.inf, np.arange(1, len(X))
    is_allowed = (n_left >= min_rows) & (len(X) - n_left >= min_rows)
    for x in X.T:
        for missing_as in (-np.inf, np.inf) if np.isnan(x).any() else (0,):
            filled = np.where(np.isnan(x), missing_as, x)
            order = np.argsort(filled)
            sums = np.cumsum(statistics[order], axis=0)
            left = sums[:-1][is_allowed & (filled[order][1:] > filled[order][:-1])]
            best = max(best, (score(left) + score(sums[-1] - left) - score(sums[-1])).max(initial=-np.inf))
    return best


def grow(X, statistics, score, max_leaves, min_rows=1):
    """Return each row's leaf in the best-first tree."""
    leaves = np.zeros(len(X), int)
    splits = [best_split(X, statistics, score, min_rows)]
    floor = 1e-12 * abs(splits[0][0])
    while len(splits) < max_leaves:
        leaf = int(np.argmax([gain for gain, _ in splits]))
        if not splits[leaf][0] > floor:
            break
        leaves[np.flatnonzero(leaves == leaf)[splits[leaf][1]]] = len(splits)
        splits.append(None)
        for child in (leaf, len(splits) - 1):
            splits[child] = best_split(X[leaves == child], statistics[leaves == child], score, min_rows)
    return leaves


def leaf_ratios(leaves, numerator, denominator):
    """For each row, the ratio of two sums over its leaf."""
    return (np.bincount(leaves, numerator) / np.bincount(leaves, denominator))[leaves]


def softmax(scores):
    """Over the last axis."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
