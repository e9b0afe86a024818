"""Reads records: one dict for each row, with values as JSON gives them."""

import datetime
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from boostcore.inputs._cells import EXACT_INTEGERS, Cells, read_array, read_objects
from boostcore.inputs._columns import Column, Columns
from boostcore.inputs._rows import is_sparse, unique_names
from boostcore.inputs._tables import check_shape, describe_column, refuse_missing, unbox_numbers

_SHORT = 100  # up to this many records, NumPy's calls for each column cost more than a loop over the cells
_AMOUNT = r"(-?\d+(?:\.\d+)?)"
# Without years and months, whose lengths vary.
_DURATION = re.compile(rf"(-?)P(?=.)(?:{_AMOUNT}D)?(?:T(?=.)(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?")
_EXAMPLES = {"datetime": "'2024-03-31' or '2024-03-31T09:30:00Z'", "duration": "'P2DT1H30M' or '09:30:00'"}


def are_records(X: Any) -> bool:
    first = X[0] if isinstance(X, (list, tuple)) and X else X
    return isinstance(first, Mapping) and not is_sparse(first)  # SciPy's DOK format is a dict


class RecordTable:
    """Holds just the model's `columns`, or in training every key."""

    def __init__(self, X: Any, columns: Columns | None = None) -> None:
        records = [X] if isinstance(X, Mapping) else X
        if set(map(type, records)) != {dict}:
            records = [_by_name(record, row) for row, record in enumerate(records)]
        if columns is None:
            names = unique_names(list({key: None for record in records for key in record}))
            columns = Columns(len(names), names)
        if columns.names is None:
            raise ValueError("the model was trained without column names, so it needs rows, not dicts")
        self.names, self.shape = columns.names, (len(records), columns.length)
        check_shape(self.shape)
        self._non_numbers = columns.non_numbers
        try:
            self._cells = [record[name] for record in records for name in self.names]
        except KeyError:  # a key is absent, or is not text
            records = [_by_name(record, row) for row, record in enumerate(records)]
            for row, record in enumerate(records):
                refuse_missing(self.names, record, "the record" if len(records) == 1 else f"record {row}")
            self._cells = [record[name] for record in records for name in self.names]

    def read(self, positions: Sequence[int]) -> Iterator[Cells]:
        for j in positions:
            cells, what = self._cells[j :: self.shape[1]], describe_column(self.names[j], j)
            if isinstance(cells[0], (list, np.ndarray)):
                raise ValueError(f"{what} holds a list, but a dict is one row, with one value in each column")
            column = self._non_numbers.get(j)
            if column is None:
                yield read_array(unbox_numbers(np.fromiter(cells, object, len(cells))), what)
                continue
            if column.kind != "category":
                cells = [_parse_time(v, column.kind, what) if isinstance(v, str) else v for v in cells]
            yield read_objects(cells, what)

    def as_floats(self, positions: Sequence[int]) -> None:
        return None

    as_sparse = as_floats

    def encode_plain_cells(self) -> tuple[np.ndarray, Sequence[int]]:
        """Start the matrix of a few records. Also returns the columns that have yet to be read into it."""
        n_rows, width = self.shape
        if n_rows > _SHORT:
            return np.empty(self.shape, order="F"), range(width)
        columns = list(map(self._non_numbers.get, range(width)))
        floats = list(map(_encode_plain, self._cells, columns * n_rows))
        pending = {at % width for at, value in enumerate(floats) if value is None} if None in floats else ()
        return np.array(floats, np.float64).reshape(self.shape), sorted(pending)


def _encode_plain(value: Any, column: Column | None) -> float | None:
    """The float of a gap, a known level or a number, and None for all else. Numbers have no `column`."""
    kind = type(value)
    if kind is str or kind is float or kind is int or kind is bool:
        if value != value:
            return math.nan
        if column is None:
            return value if kind is not str and -EXACT_INTEGERS <= value <= EXACT_INTEGERS else None
        if column.levels:
            return column.code_of.get(value)
        return math.nan if column.kind == "category" else None
    return math.nan if value is None else None


def _by_name(record: Any, row: int) -> dict[str, Any]:
    if not isinstance(record, Mapping):
        raise TypeError(f"X starts with a dict, but row {row} is of type {type(record).__name__}")
    return dict(zip(unique_names(list(record)), record.values(), strict=True))


def _parse_time(text: str, kind: str, what: str) -> datetime.datetime | datetime.time | datetime.timedelta:
    try:
        if kind == "datetime":
            return datetime.datetime.fromisoformat(text)
        if match := _DURATION.fullmatch(text):
            days, hours, minutes, seconds = (float(amount or 0) for amount in match.groups()[1:])
            return datetime.timedelta(days, seconds, hours=hours, minutes=minutes) * (-1 if match[1] else 1)
        if ":" in text:  # "12" would be noon
            return datetime.time.fromisoformat(text)
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{what} holds {text!r:.60}, which is not ISO 8601 text such as {_EXAMPLES[kind]}")
