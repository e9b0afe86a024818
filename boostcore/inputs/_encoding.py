"""Writes a column's cells as the floats that its Column calls for."""

from typing import Any

import numpy as np

from boostcore.inputs._cells import Cells, Coded, Times, as_coded, gaps, is_text, write_floats
from boostcore.inputs._columns import Column

_CONTENT = {"number": "numbers", "category": "categories", "datetime": "dates", "duration": "durations"}


def as_level(value: Any) -> Any:
    """Return the one spelling of a category: 3 for 3.0, and text for bytes."""
    if type(value) is bytes:
        return value.decode(errors="backslashreplace")
    if type(value) is float and value.is_integer() and abs(value) <= 2**64:
        return int(value)
    return value


def write_column(cells: Cells, column: Column, out: np.ndarray, what: str) -> None:
    """Fill `out`. Cells of another type than in training are an error unless all are gaps."""
    if isinstance(cells, Times):
        if cells.kind == column.kind:
            out[:] = cells.seconds
            return
    elif column.kind == "number":
        write_floats(cells, out, what)
        return
    elif column.kind == "category":
        _write_codes(as_coded(cells), column, out, what)
        return
    # A category that had no level in training has no type to differ from.
    if (column.kind != "category" or column.levels) and not gaps(cells).all():
        raise ValueError(f"{what} held {_CONTENT[column.kind]} in training, but now holds {_content(cells)}")
    out[:] = np.nan


def _write_codes(coded: Coded, column: Column, out: np.ndarray, what: str) -> None:
    code_of, nan = column.code_of, np.nan
    codes = [code_of.get(as_level(v) if type(v) is bytes else v, nan) for v in coded.values]
    if len(column.level_is_text) == 1 and nan in codes:
        _refuse_other_type(coded, True in column.level_is_text, what)
    out[:] = coded.spread(codes, nan, np.float64)


def _refuse_other_type(coded: Coded, text_levels: bool, what: str) -> None:
    """Text never matches a number level, nor the reverse: the cells would silently go missing."""
    if all(value is None or is_text(value) == text_levels for value in coded.values):
        return
    for value in coded.counts():
        if is_text(value) != text_levels:
            then, now = ("text", "numbers") if text_levels else ("numbers", "text")
            raise ValueError(f"{what} held {then} as categories in training, but now holds {now}: {value!r}")


def _content(cells: Cells) -> str:
    if isinstance(cells, Times):
        return _CONTENT[cells.kind]
    return "text" if isinstance(cells, Coded) and any(map(is_text, cells.values)) else "numbers"
