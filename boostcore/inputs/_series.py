"""Reads one pandas, Polars or Arrow series.

narwhals has no call that codes a text column, and hides how pandas marks gaps, so those two
steps use the series' own library. That library is already imported when we meet its series.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from boostcore.inputs._cells import Cells, Numbers, has_large_values, read_array, read_coded, read_objects
from boostcore.inputs._rows import as_narwhals

# Up to this length, a Python list is quicker than a library's hash table.
_SHORT = 64


def read_series(series: Any, what: str) -> Cells:
    """Read a narwhals series."""
    library = series.implementation
    if library.is_pandas():
        return read_pandas(series.to_native(), what)
    if library.is_polars():
        return _read_columnar(series, what)
    if library.is_pyarrow():
        return _read_arrow(series.to_native(), what)
    return read_pandas(series.to_pandas(), what)


def declared_order(data: Any) -> list[Any]:
    """The levels of an ordered categorical column, from the lowest. Any other column has none."""
    wrapped = as_narwhals(data)
    if hasattr(wrapped, "columns"):
        wrapped = wrapped.get_column(wrapped.columns[0])
    native = data if wrapped is None else wrapped.to_native()
    if wrapped is not None and wrapped.implementation.is_polars():
        return native.dtype.categories.to_list() if native.dtype.base_type().__name__ == "Enum" else []
    if getattr(getattr(native, "type", None), "ordered", False):  # an Arrow dictionary
        levels = read_objects(native.combine_chunks().dictionary.to_pylist(), "y")
    elif getattr(getattr(native, "dtype", None), "ordered", False):
        import pandas as pd

        levels = _read_pandas_categorical(pd.Categorical(native.dtype.categories, dtype=native.dtype), "y")
    else:
        return []
    return getattr(levels, "values", [])


def is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def read_pandas_frame(frame: Any, dtypes: list[Any], descriptions: Iterator[str]) -> Iterator[Cells]:
    """Read each column. For a few rows of numbers and text, making the series would be most of the work."""
    import pandas as pd

    def holds_text(dtype: Any) -> bool:
        return isinstance(
            dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype, pd.StringDtype
        )

    if len(frame) > _SHORT or not all(is_plain_number(dtype) or holds_text(dtype) for dtype in dtypes):
        return map(read_pandas, (series for _, series in frame.items()), descriptions)
    return (
        Numbers(cells.astype(dtype))
        if is_plain_number(dtype)
        else _read_short(cells.tolist(), what, isinstance(dtype, pd.CategoricalDtype))
        for cells, dtype, what in zip(frame.to_numpy(object).T, dtypes, descriptions, strict=True)
    )


def read_pandas(series: Any, what: str) -> Cells:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_array(series.to_numpy(), what)
    array = series.array
    if isinstance(dtype, pd.StringDtype):
        if len(array) <= _SHORT:
            return _read_short(np.asarray(array).tolist(), what, False)
        codes, values = array.factorize()
        return read_coded(np.asarray(values).tolist(), codes, what, text=True)
    if isinstance(dtype, pd.CategoricalDtype):
        return _read_pandas_categorical(array, what)
    if isinstance(dtype, pd.ArrowDtype):
        return _read_arrow(array.__arrow_array__(), what)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return read_array(array.tz_convert(None).to_numpy(), what)
    if isinstance(dtype, pd.PeriodDtype):
        return read_array(array.to_timestamp().to_numpy(), what)
    if isinstance(array, (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)):
        return Numbers(array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)), array.isna())
    return read_array(np.asarray(array), what)


def _read_short(cells: list[Any], what: str, is_category: bool) -> Cells:
    return read_coded(cells, np.arange(len(cells)), what, category=is_category, text=True)


def _read_pandas_categorical(array: Any, what: str) -> Cells:
    import pandas as pd

    categories, codes = array.categories, array.codes
    if len(categories) > max(len(codes), _SHORT):  # a few rows must not pay for every category
        array = array.remove_unused_categories()
        categories, codes = array.categories, array.codes
    values = np.asarray(categories, dtype=object).tolist()
    if isinstance(categories, (pd.IntervalIndex, pd.PeriodIndex)):
        values = [str(value) for value in values]
    return read_coded(values, codes, what, category=True)


def _read_arrow(array: Any, what: str) -> Cells:
    """Read an Arrow chunked array."""
    import narwhals as nw
    import pyarrow as pa

    is_dictionary = pa.types.is_dictionary(array.type)
    if not is_dictionary and array.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return _read_columnar(nw.from_native(array, series_only=True), what)
    if len(array) <= _SHORT:
        return _read_short(array.to_pylist(), what, is_dictionary)
    coded = array.dictionary_encode().combine_chunks()  # combining gives all chunks one dictionary
    codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return read_coded(coded.dictionary.to_pylist(), codes, what, category=is_dictionary, text=True)


def _read_columnar(series: Any, what: str) -> Cells:
    """Read a narwhals series from Polars, or one from Arrow that holds no text."""
    import narwhals as nw

    dtype = series.dtype
    if isinstance(dtype, (nw.String, nw.Categorical, nw.Enum)):
        return _read_polars_text(series.to_native(), what)
    if isinstance(dtype, (nw.Decimal, nw.Int128, nw.UInt128)):
        # By way of text, each decimal becomes its nearest float, as it does in Python.
        floats = series.cast(nw.String).cast(nw.Float64).to_numpy()
        if not has_large_values(floats):
            return Numbers(floats)
    elif dtype.is_integer() or dtype.is_boolean():
        if not series.null_count():
            return Numbers(series.to_numpy())
        filled = series.fill_null(False if dtype.is_boolean() else 0)
        return Numbers(filled.to_numpy(), series.is_null().to_numpy())
    elif dtype.is_float() or dtype.is_temporal():
        return read_array(series.to_numpy(), what)
    return read_objects(series.to_list(), what)


def _read_polars_text(series: Any, what: str) -> Cells:
    import polars as pl

    is_category = series.dtype != pl.String
    if len(series) <= _SHORT:
        return _read_short(series.to_list(), what, is_category)
    coded = series if is_category else series.cast(pl.Categorical)
    # Polars shares its codes between columns, so this column's are scattered: number them afresh.
    used = coded.unique().drop_nulls()
    shared_codes = used.to_physical().to_numpy()
    renumbered = np.full(int(shared_codes.max(initial=0)) + 2, -1, np.intp)
    renumbered[shared_codes] = np.arange(len(used))
    codes = coded.to_physical()
    if codes.null_count():
        codes = codes.cast(pl.Int64).fill_null(-1)
    renumbered = renumbered.take(codes.to_numpy())
    return read_coded(used.to_list(), renumbered, what, category=is_category, text=True)
