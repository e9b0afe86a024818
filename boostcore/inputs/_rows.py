"""Recognises the user's containers, and counts and takes their rows without reading the cells."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # whoever holds a sparse matrix has imported it
    return sparse is not None and sparse.issparse(data)


def as_narwhals(data: Any) -> Any:
    """Wrap a data frame or series in narwhals; return None for anything else."""
    if isinstance(data, (np.ndarray, list, tuple)) or is_sparse(data):
        return None
    import narwhals as nw

    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])
    elif arrow is not None and isinstance(data, arrow.RecordBatch):
        data = arrow.Table.from_batches([data])
    try:
        wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        unique_names(data.column_names if hasattr(type(data), "column_names") else data.columns)
        raise
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(
            f"a {type(data).__name__} is lazy, and may give other rows each time it is read: "
            "collect it into a pandas, Polars or Arrow table first"
        )
    return wrapped if isinstance(wrapped, (nw.DataFrame, nw.Series)) else None


def unique_names(labels: Sequence[Any]) -> tuple[str, ...]:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"column names must be unique, but {repeated[0]!r} is repeated")
    return names


def count_rows(X: Any) -> int:
    """Return the number of rows of any supported X or y."""
    if isinstance(X, (list, tuple)):
        return len(X)
    if is_sparse(X):
        return X.shape[0]
    wrapped = as_narwhals(X)
    return len(as_array(X, "the data") if wrapped is None else wrapped)


def take_rows(X: Any, indices: Any) -> Any:
    """Return the rows of X or y at `indices` (positions or a mask), in the same kind of container."""
    indices = np.asarray(indices)
    indices = np.flatnonzero(indices) if indices.dtype == bool else indices.astype(np.intp, copy=False)
    if isinstance(X, (list, tuple)):
        return type(X)(X[index] for index in indices.tolist())
    if is_sparse(X):
        from boostcore.inputs._sparse import compress

        return compress(X)[indices].asformat(X.format)
    wrapped = as_narwhals(X)
    if wrapped is None:
        return as_array(X, "the data")[indices]
    if wrapped.implementation.is_pyarrow() and hasattr(X, "take"):
        return X.take(indices)  # narwhals would return arrays and record batches chunked
    taken = wrapped[indices]
    return taken if wrapped is X else taken.to_native()


def as_array(data: Any, what: str) -> np.ndarray:
    """Return `data` as an array of at least one dimension. Lists keep each cell's own type."""
    array = np.array(data, dtype=object) if isinstance(data, (list, tuple)) else np.asanyarray(data)
    if array.ndim == 0:
        raise ValueError(
            f"{what} must be an array, a list, a data frame or a series, not {type(data).__name__}"
        )
    return array if hasattr(array, "mask") else np.asarray(array)


def check_row_mask(rows: Any, n_rows: int) -> np.ndarray | None:
    if rows is None:
        return None
    mask = np.asarray(rows)
    if mask.dtype != bool or mask.shape != (n_rows,):
        raise ValueError(f"rows must be a boolean mask of length {n_rows}")
    return mask
