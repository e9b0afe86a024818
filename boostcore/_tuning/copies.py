"""Find rows that are copies of others. Held out from their originals, they would reward learning by heart."""

import numpy as np
from numpy.typing import NDArray

from boostcore._base.numerics import log, random_words, total
from boostcore.inputs import Matrix, Rows

_MANY_COPIES = 0.3  # of some class's rows; a bootstrap sample has 0.37
_FEWEST_COPIES = 10
_PAIRS_COMPARED = 500
_CELLS_AT_ONCE = 2**18


def hash_rows(rows: Rows) -> NDArray[np.uint64]:
    """Equal features and targets give equal words, whether X is dense or sparse."""
    X, n_features = rows.X, rows.X.shape[1]
    y = np.atleast_2d(rows.y).T
    factors, target_factors = np.split(random_words(0, 0, n_features + y.shape[1]) | 1, [n_features])
    words = _hash_cells(np.ascontiguousarray(y), target_factors).sum(axis=1)
    if isinstance(X, np.ndarray):
        step = max(1, _CELLS_AT_ONCE // n_features)
        for start in range(0, len(words), step):
            words[start : start + step] += _hash_cells(X[start : start + step], factors).sum(axis=1)
    else:
        stored = X.tocoo()
        np.add.at(words, stored.row, _hash_cells(stored.data, factors[stored.col]))
    return words


def _hash_cells(values: np.ndarray, factors: np.ndarray) -> NDArray[np.uint64]:
    """Zero gives zero, so that the cells which a sparse matrix leaves out add nothing."""
    words = (np.where(np.isnan(values), np.nan, values).astype(np.float64) + 0.0).view(np.uint64)
    words = (words ^ (words >> 32)) * factors
    return words ^ (words >> 29)


def find_originals(rows: Rows, words: NDArray[np.uint64], strata: np.ndarray) -> NDArray[np.intp] | None:
    """Each row's first equal row, if the table was oversampled.

    A few repeats, or those that chance explains, are part of the data: new rows will repeat old ones too.
    """
    _, firsts, inverse = np.unique(words, return_index=True, return_inverse=True)
    sizes = np.bincount(strata)
    n_copies = sizes - np.bincount(strata[firsts], minlength=len(sizes))
    are_many = (n_copies >= np.maximum(_FEWEST_COPIES, _MANY_COPIES * sizes)).any()
    return firsts[inverse] if are_many and not _repeat_by_chance(rows.X, firsts) else None


def _repeat_by_chance(X: Matrix, distinct: np.ndarray) -> bool:
    """Whether a new row has a fair chance to equal one of the distinct rows, which come in a random order."""
    n_pairs = min(_PAIRS_COMPARED, len(distinct) - 1)
    a, b = X[distinct[:n_pairs]], X[distinct[1 : n_pairs + 1]]
    if isinstance(X, np.ndarray):
        a, b = np.nan_to_num(a), np.nan_to_num(b)
    else:
        a.data, b.data = np.nan_to_num(a.data), np.nan_to_num(b.data)
    n_equal = n_pairs - np.asarray((a != b).sum(axis=0)).ravel()
    return total(log((n_equal + 1) / (n_pairs + 1))) + float(log(len(distinct))) > float(log(0.01))
