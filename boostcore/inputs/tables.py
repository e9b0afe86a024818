"""One view of X, whatever its container: a checked shape, names, and the cells of each column."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from boostcore import limits
from boostcore.inputs.cells import Cells, has_large_values, read_array
from boostcore.inputs.rows import as_array, as_narwhals
from boostcore.inputs.series import read_pandas, read_series

# A 2-D aligned native float64 or float32 array of any strides, or a canonical float64 CSR or CSC
# matrix. It may share the user's memory, so nothing may write to it.
if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

    Matrix: TypeAlias = np.ndarray | sparray | spmatrix
else:
    Matrix = Any  # naming the sparse types would import SciPy

_CORE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
# Frames up to this length are converted in one call, where a passing second copy costs nothing.
_SHORT_FRAME = 256


def describe_column(name: str | None, index: int) -> str:
    return f"column {index}" if name is None else f"column {name!r}"


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        advice = (
            ". Reshape your data: (-1, 1) for one feature, (1, -1) for one row" if len(shape) == 1 else ""
        )
        raise ValueError(f"X must be 2-D, rows by features, but has shape {shape}{advice}")
    if 0 in shape:
        lacking = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(f"X is empty: it has 0 {lacking} (shape={shape}) while a minimum of 1 is required.")
    limits.check_limit("rows", shape[0], limits.MAX_ROWS)
    limits.check_limit("features", shape[1], limits.MAX_FEATURES)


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

    def as_floats(self) -> np.ndarray | None:
        """Return the whole table as a Matrix if its cells are known to be numbers, else None."""
        array = self.array
        if array.dtype.kind not in "biuf" or type(array) is not np.ndarray:
            return None
        return array if array.dtype in _CORE_DTYPES and array.flags.aligned else array.astype(np.float64)


class FrameTable:
    def __init__(self, frame: Any) -> None:
        self.shape = frame.shape
        check_shape(self.shape)
        self.frame = frame
        self.names = tuple(map(str, frame.columns))
        if len(set(self.names)) < len(self.names):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise ValueError(f"column names must be unique, but {repeated[0]!r} is repeated")

    def read(self, positions: Sequence[int]) -> Iterator[Cells]:
        descriptions = (describe_column(self.names[j], j) for j in positions)
        whole = positions == range(self.shape[1])
        if self.frame.implementation.is_pandas():
            native = self.frame.to_native()
            selected = native if whole else native.iloc[:, positions]
            return map(read_pandas, (series for _, series in selected.items()), descriptions)
        if self.frame.implementation.is_polars() and self.shape[0] > _SHORT_FRAME:
            columns = _code_polars_text(self.frame.to_native(), positions).iter_columns()
        elif whole:
            columns = self.frame.iter_columns()
        else:
            columns = (self.frame.get_column(self.names[j]) for j in positions)
        return map(read_series, columns, descriptions)

    def as_sparse(self, positions: Sequence[int]) -> Any:
        """Return a SciPy matrix if these are all sparse pandas columns of mostly zeros, else None."""
        if not self.frame.implementation.is_pandas():
            return None
        import pandas as pd

        native = self.frame.to_native()
        dtypes = native.dtypes.to_numpy()
        for dtype in (dtypes[j] for j in positions):
            if not isinstance(dtype, pd.SparseDtype) or dtype.kind not in "biuf":
                return None
            if pd.isna(dtype.fill_value) or dtype.fill_value != 0:
                return None
        return native.iloc[:, positions].sparse.to_coo()

    def as_floats(self) -> np.ndarray | None:
        """Convert a short frame of plain numbers in one call, or return None."""
        if self.shape[0] > _SHORT_FRAME:
            return None
        library, native = self.frame.implementation, self.frame.to_native()
        if library.is_pandas() and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in native.dtypes):
            return np.require(native.to_numpy(np.float64), requirements=["F", "A"])
        if library.is_polars() and all(t.is_float() or t.is_integer() for t in set(native.dtypes)):
            import polars as pl

            return np.asfortranarray(native.cast(pl.Float64).to_numpy())
        return None


Table: TypeAlias = ArrayTable | FrameTable


def open_table(X: Any) -> Table:
    """Wrap any X that is not sparse."""
    wrapped = as_narwhals(X)
    if wrapped is not None:
        check_shape(wrapped.shape)
        return FrameTable(wrapped)
    if isinstance(X, (list, tuple)):
        _refuse_ragged(X)
    array = as_array(X, "X")
    check_shape(array.shape)
    return ArrayTable(_unbox_numbers(array))


def _code_polars_text(native: Any, positions: Sequence[int]) -> Any:
    """Select columns and make their text categorical in one query, which Polars runs in parallel."""
    import polars as pl

    # Renamed, because a query takes a name such as "^a$" for a pattern.
    selected = pl.DataFrame({str(j): native.to_series(j) for j in positions})
    return as_narwhals(selected.cast({pl.String: pl.Categorical}))


def _refuse_ragged(rows: Sequence[Any]) -> None:
    widths = [len(row) if isinstance(row, (list, tuple)) or np.ndim(row) else 1 for row in rows]
    for index, width in enumerate(widths):
        if width != widths[0]:
            raise ValueError(f"X is ragged: row 0 has {widths[0]} values, but row {index} has {width}")


def _unbox_numbers(array: np.ndarray) -> np.ndarray:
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
