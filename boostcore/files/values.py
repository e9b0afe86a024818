"""Turn text columns into numbers, dates and categories."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files import numbers
from boostcore.files.cells import NULLS, NULLS_AMONG_NUMBERS, Cells
from boostcore.files.columns import ModelColumn
from boostcore.files.dates import DATE_LIKE, DateReader
from boostcore.files.options import ReadOptions

_OR_TEXT = ", --skip if the table starts lower down, or --text if the column holds categories"
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


class ValueReader:
    """Converts the columns of one file. The decimal mark and date orders carry over between batches."""

    def __init__(self, options: ReadOptions, separator: str | None) -> None:
        self._options = options
        self._separator = separator
        self._mark = options.decimal
        self._dates: dict[str, DateReader] = defaultdict(lambda: DateReader(options.date_format))

    def infer(self, columns: Sequence[Cells], target: str, forced: dict[str, str]) -> dict[str, Any]:
        """Type whole columns from all of their cells. `forced` maps names to "number" or "text"."""
        kinds = {cells.name: forced.get(cells.name) or self._kind(cells, target) for cells in columns}
        self._settle_mark([cells for cells in columns if kinds[cells.name] in ("number", "label")])
        return {cells.name: self._convert(cells, kinds[cells.name], target) for cells in columns}

    def conform(self, columns: Sequence[tuple[Cells, ModelColumn]]) -> list[pa.ChunkedArray]:
        """Read a batch of columns as the model's columns were read."""
        self._settle_mark([cells for cells, column in columns if _holds_numbers(column)])
        return [self._conform(cells, column) for cells, column in columns]

    def _present(self, cells: Cells, nulls: Sequence[str] = NULLS_AMONG_NUMBERS) -> Cells:
        return cells.without([*nulls, *self._options.nulls])

    def _settle_mark(self, columns: Sequence[Cells]) -> None:
        self._mark = self._mark or numbers.decimal_mark(map(self._present, columns), self._separator)

    def _kind(self, cells: Cells, target: str) -> str:
        present = self._present(cells)
        if cells.name == target:
            any_number = "|".join(numbers.NUMBER.values())
            return "label" if pc.all(self._present(cells, NULLS).matches(any_number)).as_py() else "category"
        if present.text.null_count == len(present.text):
            return "category" if pc.count(self._present(cells, NULLS).text).as_py() else "number"
        if self._dates[cells.name].recognises(present):
            return "datetime"
        if numbers.plain_numbers(present) is None:
            if present.mostly(DATE_LIKE):
                return "datetime"
            return "number" if present.mostly(numbers.NUMBER_LIKE) else "category"
        if numbers.are_codes(present):
            warnings.warn(
                f"Column {cells.name!r} has leading zeros, so it is read as categories. "
                "Name it in --number to read numbers, or in --text to confirm.",
                stacklevel=2,
            )
            return "category"
        return "number"

    def _convert(self, cells: Cells, kind: str, target: str) -> pa.ChunkedArray:
        nulls = {"text": ("",), "category": NULLS}.get(kind, NULLS_AMONG_NUMBERS)
        present = self._present(cells, nulls)
        if cells.name == target:
            cells.refuse(
                present.text.is_null(),
                "is a missing target. Fill in or remove the row, or give --text if this is a class's name.",
            )
        if kind in ("text", "category"):
            return present.text
        if kind == "datetime":
            return self._dates[cells.name].read(present, _OR_TEXT)
        values = numbers.read_numbers(present, self._mark or ".", _OR_TEXT)
        return _labels(present, values) if kind == "label" else numbers.keep_large_integers(present, values)

    def _conform(self, cells: Cells, column: ModelColumn) -> pa.ChunkedArray:
        if column.kind == "duration" or len({isinstance(level, str) for level in column.levels}) > 1:
            raise ValueError(
                f"the model's column {cells.name!r} holds durations, or both text and numbers, which cannot "
                "be read from text. Predict from a data frame."
            )
        if column.kind == "datetime":
            return self._dates[cells.name].read(self._present(cells))
        if column.kind == "category" and not _holds_numbers(column):
            return _match_levels(self._present(cells, ()), column.levels)
        present = self._present(cells)
        if pc.all(present.matches("true|false")).as_py():  # a data frame's booleans train as numbers
            return present.text.cast(pa.bool_()).cast(pa.float64())
        values = numbers.read_numbers(present, self._mark or ".")
        return values if column.kind == "number" else numbers.keep_large_integers(present, values)


def _holds_numbers(column: ModelColumn) -> bool:
    return column.kind == "number" or set() < set(map(type, column.levels)) <= {int, float}


def _labels(cells: Cells, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A target of numbers. Whole ones may be classes, so they stay text unless they print as written."""
    distinct = values.unique().to_numpy()
    written = set(cells.text.unique().to_pylist())
    if not np.all(np.isfinite(distinct) & (distinct == np.floor(distinct))):
        return values
    if np.abs(distinct).max() >= 2**53:
        return cells.text
    if written == {str(int(value)) for value in distinct}:
        return values.cast(pa.int64())
    spelled_two_ways = len(written) > len(distinct) and not numbers.are_codes(cells)
    return values if spelled_two_ways or written == set(map(str, distinct.tolist())) else cells.text


def _match_levels(cells: Cells, levels: Sequence[Any]) -> pa.ChunkedArray:
    """Each cell as the level that it spells. Other cells are null, as the model would treat them."""
    if levels and all(isinstance(level, bool) for level in levels):
        text, spellings = pc.utf8_lower(cells.text), dict[str, Any](_BOOLEANS)
    else:
        # A model trained on a data frame may have padded levels, and cells are trimmed.
        text = cells.text
        spellings = {unicodedata.normalize("NFC", str(level).strip()): level for level in levels}
        spellings |= {str(level): level for level in levels}
    found = pc.index_in(text, pa.array(list(spellings), pa.string()))
    return pc.take(pa.array(list(spellings.values()), None if spellings else pa.string()), found)
