"""Writes a column's cells as the floats that its Column calls for."""

import math
from typing import Any

import numpy as np

from boostcore.inputs._cells import Cells, Coded, Times, as_coded, gaps, is_text, write_floats
from boostcore.inputs._columns import Column

_CONTENT = {"number": "numbers", "category": "categories", "datetime": "dates", "duration": "durations"}


def write_column(cells: Cells, column: Column, out: np.ndarray, what: str) -> dict[Any, int]:
    """Fill `out`, and count the rows of each value that is no level.

    Cells of another type than in training are an error unless all are gaps.
    """
    if column.is_unused:
        out[:] = np.nan
    elif isinstance(cells, Times) and cells.kind == column.kind:
        out[:] = cells.seconds
    elif not isinstance(cells, Times) and column.kind == "number":
        write_floats(cells, out, what)
    elif not isinstance(cells, Times) and column.kind == "category":
        return _write_codes(as_coded(cells), column, out, what)
    elif gaps(cells).all():
        out[:] = np.nan
    else:
        raise ValueError(f"{what} held {_CONTENT[column.kind]} in training, but now holds {_content(cells)}")
    return {}


def _write_codes(coded: Coded, column: Column, out: np.ndarray, what: str) -> dict[Any, int]:
    codes = column.codes(coded.values)
    out[:] = coded.spread(codes, math.nan, np.float64)
    if math.nan not in codes:
        return {}
    values = [None if code == code else value for value, code in zip(coded.values, codes, strict=True)]
    unknown = Coded(values, coded.codes).counts() if values.count(None) < len(values) else {}
    # Text never matches a number level, nor the reverse: the cells would silently go missing.
    for value in () if column.level_type == "mixed" else unknown:
        if (now := "text" if is_text(value) else "numbers") != column.level_type:
            raise ValueError(
                f"{what} held {column.level_type} as categories in training, but now holds {now}: {value!r}"
            )
    return unknown


def _content(cells: Cells) -> str:
    if isinstance(cells, Times):
        return _CONTENT[cells.kind]
    return "text" if isinstance(cells, Coded) and any(map(is_text, cells.values)) else "numbers"
