"""Reads arguments that have one value, or a few, for each row: targets, weights, offsets and groups."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from boostcore import limits
from boostcore.inputs._cells import (
    Cells,
    Numbers,
    Times,
    as_coded,
    gaps,
    read_array,
    read_objects,
    write_floats,
)
from boostcore.inputs._rows import as_array, as_narwhals, is_sparse
from boostcore.inputs._series import read_series
from boostcore.inputs._tables import describe_column, open_table


def read_vector(data: Any, n_rows: int, what: str) -> Cells:
    """Read a list, an array, a series or a table of one column."""
    if data is None or is_sparse(data):
        found = "None" if data is None else "a sparse matrix"
        raise ValueError(f"{what} should be a 1d array, a list or a series, not {found}")
    if type(data).__name__ == "Categorical":  # pd.cut gives it for an array
        data = sys.modules["pandas"].Series(data)
    wrapped = as_narwhals(data)
    source = as_array(data, what) if wrapped is None else wrapped
    shape = tuple(source.shape)
    if shape[1:] not in ((), (1,)):
        raise ValueError(f"{what} should be a 1d array with one value per row, but has shape {shape}")
    _check_length(shape[0], n_rows, what)
    if wrapped is None:
        return read_array(source.reshape(n_rows), what)
    return read_series(wrapped, what) if len(shape) == 1 else next(open_table(data).read(range(1)))


def _check_length(length: int, n_rows: int, what: str) -> None:
    if length != n_rows:
        raise ValueError(f"{what} has {length} rows, but X has {n_rows}")
    limits.check_limit("rows", n_rows, limits.MAX_ROWS)


def read_finite(data: Any, n_rows: int, what: str) -> np.ndarray:
    """Return a new float64 array of the values, which must all be finite numbers."""
    return _as_finite(read_vector(data, n_rows, what), np.empty(n_rows), what)


def _as_finite(cells: Cells, values: np.ndarray, what: str) -> np.ndarray:
    if isinstance(cells, Times):
        raise ValueError(f"{what} must hold numbers, but holds {cells.kind}s")
    write_floats(cells, values, what)
    finite = np.isfinite(values)
    if not finite.all():
        row = int(finite.argmin())
        found = "missing (NaN)" if np.isnan(values[row]) else "infinite"
        raise ValueError(f"{what} must be finite, but row {row} is {found}")
    return values


def count_columns(data: Any) -> int:
    """1 for anything but a table, so that `read_vector` says what is wrong with it."""
    if isinstance(data, (list, tuple)):
        return (
            len(data[0])
            if data and isinstance(data[0], (list, tuple, np.ndarray)) and np.ndim(data[0])
            else 1
        )
    shape: Any = getattr(data, "shape", ())
    return shape[1] if len(shape) == 2 and shape[1] else 1


def read_columns(data: Any, n_rows: int, what: str) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """Return finite numbers of shape (columns, rows), and the columns' names if there are several."""
    n_columns = count_columns(data)
    if n_columns == 1:
        return read_finite(data, n_rows, what)[None], None
    limits.check_limit(f"columns of {what}", n_columns, limits.MAX_CLASSES)
    limits.check_limit(f"cells of {what}", n_rows * n_columns, limits.MAX_SCORE_CELLS)
    names, columns = _open_columns(data, n_rows, what)
    values = np.empty((n_columns, n_rows))
    for index, cells in enumerate(columns):
        _as_finite(cells, values[index], f"{describe_column(names and names[index], index)} of {what}")
    return values, names


def _open_columns(data: Any, n_rows: int, what: str) -> tuple[Any, Iterator[Cells]]:
    if as_narwhals(data) is not None:
        table = open_table(data)
        _check_length(table.shape[0], n_rows, what)
        return table.names, table.read(range(table.shape[1]))
    array = data.toarray() if is_sparse(data) else as_array(data, what)
    _check_length(len(array), n_rows, what)
    if array.ndim != 2:
        raise ValueError(f"{what} must have the same number of values in every row")
    return None, (read_array(column, what) for column in array.T)


def encode_values(y: Any, n_rows: int) -> np.ndarray:
    """Return a regression target as a new, finite float64 array."""
    return read_finite(y, n_rows, "y")


def read_offset(offset: Any, n_rows: int, score_names: Sequence[str] = ()) -> np.ndarray:
    """Of shape (columns, rows). A single number serves every row."""
    is_single = np.isscalar(offset) or getattr(offset, "shape", None) == ()
    values, names = read_columns(np.full(n_rows, offset) if is_single else offset, n_rows, "offset")
    # A frame that was made from an array has its positions for names, and they may look like classes.
    is_named = names and names != tuple(map(str, range(len(names))))
    if names and is_named and list(names) != list(score_names) and sorted(names) == sorted(score_names):
        raise ValueError(f"offset has the columns {list(names)}, but needs the order {list(score_names)}")
    return values


def encode_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Number the groups from 0, in the order of their first rows."""
    try:
        cells = _read_names(groups, n_rows)
    except ValueError as error:
        raise ValueError(f"{error}. It names each row's group, and is not the groups' sizes") from None
    if (missing := gaps(cells)).any():
        raise ValueError(f"groups must name a group for every row, but row {missing.argmax()} is missing")
    coded = as_coded(Numbers(cells.seconds) if isinstance(cells, Times) else cells)
    code_of = {value: code for code, value in enumerate(coded.values)}  # a value may be listed twice
    return renumber(coded.spread([code_of[value] for value in coded.values], -1, np.intp))


def _read_names(groups: Any, n_rows: int) -> Cells:
    try:
        return read_vector(groups, n_rows, "groups")
    except TypeError:  # such as UUIDs, which need only be told apart
        names = as_array(groups, "groups").ravel().tolist()
        codes: dict[Any, int | None] = {}
        for code, name in enumerate(dict.fromkeys(names)):
            codes[name] = code
            with suppress(TypeError):
                codes[name] = None if gaps(read_objects([name], "groups"))[0] else code
        return read_vector([codes[name] for name in names], n_rows, "groups")


def renumber(groups: np.ndarray) -> np.ndarray:
    """So that neither the groups' names nor the rows that were left out can change a model."""
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]
