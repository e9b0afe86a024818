"""One view of X, whatever its container: a checked shape, names, and the cells of each column."""

import sys
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from boostcore import limits
from boostcore.inputs._cells import Cells, Coded, has_large_values, read_array
from boostcore.inputs._rows import as_array, as_narwhals, unique_names
from boostcore.inputs._series import is_plain_number, read_pandas_frame, read_series

# A 2-D aligned native float64 or float32 array of any strides, or a canonical float64 CSR or CSC
# matrix. It may share the user's memory, so nothing may write to it.
if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

    Matrix: TypeAlias = np.ndarray | sparray | spmatrix
else:
    Matrix = Any  # naming the sparse types would import SciPy

_CORE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
# Up to this length, a Polars query or a selection of columns costs more than it saves.
SHORT_FRAME = 256
_MISSING_NAMES_SHOWN = 10


def describe_column(name: str | None, index: int) -> str:
    return f"column {index}" if name is None else f"column {name!r}"


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 and list(shape) != [0]:  # an empty list is reported as empty
        advice = (
            ". Reshape your data: (-1, 1) for one feature, (1, -1) for one row" if len(shape) == 1 else ""
        )
        raise ValueError(f"X must be 2-D, rows by features, but has shape {shape}{advice}")
    if 0 in shape:
        lacking = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(f"X is empty: it has 0 {lacking} (shape={shape}) while a minimum of 1 is required.")
    limits.check_limit("rows", shape[0], limits.MAX_ROWS)
    limits.check_limit("features", shape[1], limits.MAX_FEATURES)


def is_matrix(array: np.ndarray, width: int) -> bool:
    """Whether the core can read the array as it is, as a table of this width."""
    shape = array.shape
    fits = len(shape) == 2 and shape[1] == width and 0 < shape[0] <= limits.MAX_ROWS
    return fits and array.dtype in _CORE_DTYPES and array.flags.aligned


def refuse_missing(names: Sequence[str], present: Container[str], what: str) -> None:
    if missing := [name for name in names if name not in present]:
        shown = ", ".join(map(repr, missing[:_MISSING_NAMES_SHOWN]))
        more = ", ..." if len(missing) > _MISSING_NAMES_SHOWN else ""
        raise ValueError(f"{what} is missing {len(missing)} column(s) seen in training: {shown}{more}")


class ArrayTable:
    names = None

    def __init__(self, array: np.ndarray) -> None:
        check_shape(array.shape)
        self.shape = array.shape
        self.array = array

    def read(self, positions: Sequence[int]) -> Iterator[Cells]:
        return (read_array(self.array[:, j], describe_column(None, j)) for j in positions)

    def as_sparse(self, positions: Sequence[int]) -> None:
        return None

    def as_floats(self, positions: Sequence[int]) -> np.ndarray | None:
        """Return a Matrix if the cells are known to be numbers, else None. Positions are all columns."""
        array = self.array
        if array.dtype.kind not in "biuf" or type(array) is not np.ndarray:
            return None
        return array if is_matrix(array, len(positions)) else array.astype(np.float64)


class FrameTable:
    def __init__(self, frame: Any) -> None:
        self.shape = frame.shape
        check_shape(self.shape)
        self.frame = frame
        self.names = unique_names(frame.columns)

    def read(self, positions: Sequence[int]) -> Iterator[Cells]:
        descriptions = (describe_column(self.names[j], j) for j in positions)
        if self.frame.implementation.is_polars() and self.shape[0] > SHORT_FRAME:
            return _read_long_polars(self.frame.to_native(), positions, descriptions)
        if positions == range(self.shape[1]):
            columns = self.frame.iter_columns()
        else:
            columns = (self.frame.get_column(self.names[j]) for j in positions)
        return map(read_series, columns, descriptions)

    def as_sparse(self, positions: Sequence[int]) -> None:
        return None

    def as_floats(self, positions: Sequence[int]) -> np.ndarray | None:
        """Convert these columns in one call if they are plain numbers, or return None."""
        library, native = self.frame.implementation, self.frame.to_native()
        if library.is_polars():
            return _polars_floats(native, positions)
        return _arrow_floats(native, positions) if library.is_pyarrow() else None


class PandasTable:
    """Not through narwhals, whose work for each column would outweigh a short prediction."""

    def __init__(self, frame: Any) -> None:
        self.shape = frame.shape
        check_shape(self.shape)
        self.frame = frame
        self.names = unique_names(frame.columns.tolist())
        self.dtypes = frame.dtypes.tolist()

    def read(self, positions: Sequence[int]) -> Iterator[Cells]:
        descriptions = (describe_column(self.names[j], j) for j in positions)
        return read_pandas_frame(self._select(positions), [self.dtypes[j] for j in positions], descriptions)

    def as_sparse(self, positions: Sequence[int]) -> Any:
        """Return a SciPy matrix if these are all sparse columns of mostly zeros, else None."""
        import pandas as pd

        for dtype in (self.dtypes[j] for j in positions):
            if not isinstance(dtype, pd.SparseDtype) or dtype.kind not in "biuf":
                return None
            if pd.isna(dtype.fill_value) or dtype.fill_value != 0:
                return None
        return self._select(positions).sparse.to_coo()

    def as_floats(self, positions: Sequence[int]) -> np.ndarray | None:
        """As for other frames. Columns that pandas keeps in one block of floats are not copied."""
        dtypes = {self.dtypes[j] for j in positions}
        if not all(map(is_plain_number, dtypes)):
            return None
        dtype = np.float32 if dtypes == {np.dtype(np.float32)} else np.float64
        return np.require(self._select(positions).to_numpy(dtype), requirements="A")

    def _select(self, positions: Sequence[int]) -> Any:
        return self.frame if positions == range(self.shape[1]) else self.frame.take(positions, axis=1)


Table: TypeAlias = ArrayTable | FrameTable | PandasTable


def open_table(X: Any) -> Table:
    """Wrap any X that is neither sparse nor records."""
    pandas = sys.modules.get("pandas")  # whoever holds its frames has imported it
    if pandas is not None and isinstance(X, pandas.DataFrame):
        return PandasTable(X)
    wrapped = as_narwhals(X)
    if wrapped is not None:
        check_shape(wrapped.shape)
        return PandasTable(wrapped.to_native()) if wrapped.implementation.is_pandas() else FrameTable(wrapped)
    if isinstance(X, (list, tuple)):
        _refuse_ragged(X)
    array = as_array(X, "X")
    check_shape(array.shape)
    return ArrayTable(unbox_numbers(array))


def _polars_floats(native: Any, positions: Sequence[int]) -> np.ndarray | None:
    import polars as pl

    dtypes = native.dtypes
    if not all(t.is_float() or t.is_integer() for t in {dtypes[j] for j in positions}):
        return None
    selected = native if positions == range(native.width) else _select_polars(native, positions)
    return np.asfortranarray(selected.cast(pl.Float64).to_numpy())


def _arrow_floats(native: Any, positions: Sequence[int]) -> np.ndarray | None:
    import pyarrow as pa

    columns = [native.column(j) for j in positions]
    if not all(pa.types.is_floating(t) or pa.types.is_integer(t) for t in {c.type for c in columns}):
        return None
    matrix = np.empty((len(native), len(columns)), order="F")
    for index, column in enumerate(columns):
        matrix[:, index] = column.to_numpy()  # nulls become NaN
    return matrix


def _read_long_polars(native: Any, positions: Sequence[int], descriptions: Iterator[str]) -> Iterator[Cells]:
    """Code all the text columns in one query, which Polars runs in parallel."""
    import polars as pl

    selected = _select_polars(native, positions)
    columns = as_narwhals(selected.cast({pl.String: pl.Categorical})).iter_columns()
    for cells, dtype in zip(map(read_series, columns, descriptions), selected.dtypes, strict=True):
        if isinstance(cells, Coded) and dtype == pl.String:
            cells = cells._replace(declared_category=False)
        yield cells


def _select_polars(native: Any, positions: Sequence[int]) -> Any:
    # Renamed, because a query takes a name such as "^a$" for a pattern.
    return type(native)({str(j): native.to_series(j) for j in positions})


def _refuse_ragged(rows: Sequence[Any]) -> None:
    widths = [len(row) if isinstance(row, (list, tuple)) or np.ndim(row) else 1 for row in rows]
    for index, width in enumerate(widths):
        if width != widths[0]:
            raise ValueError(f"X is ragged: row 0 has {widths[0]} values, but row {index} has {width}")


def unbox_numbers(array: np.ndarray) -> np.ndarray:
    """Convert an object array in one step if it holds only numbers that float64 keeps apart."""
    if array.dtype != object or type(array) is not np.ndarray:
        return array
    if not set(map(type, array.flat)) <= {float, int, np.float64, type(None)}:
        return array
    try:
        floats = array.astype(np.float64)
    except OverflowError:
        return array  # reading by columns names the culprit
    return array if has_large_values(floats) else floats
