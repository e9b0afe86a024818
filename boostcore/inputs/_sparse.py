"""Brings SciPy sparse input into a form whose index arrays compiled code can trust."""

from typing import Any

import numpy as np


def compress(X: Any) -> Any:
    """Return X as a new, fully checked CSR or CSC object, which may share X's arrays.

    SciPy's checks rebind attributes and its conversions trust the indices, so the checks run
    on a second object, before any conversion.
    """
    try:
        if X.format == "coo":
            X = type(X)((X.data, X.coords), shape=X.shape).tocsr()
        elif X.format not in ("csr", "csc", "bsr"):
            X = X.tocsr()
        checked = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        checked.check_format(full_check=True)
        if (np.diff(checked.indptr) < 0).any():  # SciPy skips this when the last pointer is 0
            raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"the sparse matrix is malformed: {error}") from None
    return checked.tocsr() if checked.format == "bsr" else checked


def canonical(X: Any) -> Any:
    """Return X as CSR or CSC with sorted indices and no duplicates, in its own dtype."""
    matrix = compress(X)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def as_float64(matrix: Any) -> Any:
    """Give a matrix made by `canonical` contiguous arrays and float64 values."""
    matrix.data = np.require(matrix.data, np.float64, ["C", "A"])
    matrix.indices = np.require(matrix.indices, requirements=["C", "A"])
    matrix.indptr = np.require(matrix.indptr, requirements=["C", "A"])
    return matrix
