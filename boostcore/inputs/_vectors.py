"""Reads arguments that have one value per row: targets and weights."""

from typing import Any

import numpy as np

from boostcore import limits
from boostcore.inputs._cells import Cells, Times, read_array, write_floats
from boostcore.inputs._rows import as_array, as_narwhals, is_sparse
from boostcore.inputs._series import read_series
from boostcore.inputs._tables import open_table


def read_vector(data: Any, n_rows: int, what: str) -> Cells:
    """Read a list, an array, a series or a table of one column."""
    if data is None or is_sparse(data):
        found = "None" if data is None else "a sparse matrix"
        raise ValueError(f"{what} should be a 1d array, a list or a series, not {found}")
    wrapped = as_narwhals(data)
    source = as_array(data, what) if wrapped is None else wrapped
    shape = tuple(source.shape)
    if shape[1:] not in ((), (1,)):
        raise ValueError(f"{what} should be a 1d array with one value per row, but has shape {shape}")
    if shape[0] != n_rows:
        raise ValueError(f"{what} has {shape[0]} rows, but X has {n_rows}")
    limits.check_limit("rows", n_rows, limits.MAX_ROWS)
    if wrapped is None:
        return read_array(source.reshape(n_rows), what)
    return read_series(wrapped, what) if len(shape) == 1 else next(open_table(data).read(range(1)))


def read_finite(data: Any, n_rows: int, what: str) -> np.ndarray:
    """Return a new float64 array of the values, which must all be finite numbers."""
    cells = read_vector(data, n_rows, what)
    if isinstance(cells, Times):
        raise ValueError(f"{what} must hold numbers, but holds {cells.kind}s")
    values = np.empty(n_rows)
    write_floats(cells, values, what)
    finite = np.isfinite(values)
    if not finite.all():
        row = int(finite.argmin())
        found = "missing (NaN)" if np.isnan(values[row]) else "infinite"
        raise ValueError(f"{what} must be finite, but row {row} is {found}")
    return values


def encode_values(y: Any, n_rows: int) -> np.ndarray:
    """Return a regression target as a new, finite float64 array."""
    return read_finite(y, n_rows, "y")
