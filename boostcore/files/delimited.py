"""Split a CSV or TSV file into columns of trimmed text, in one pass.

The standard library splits the cells because it accounts for every line. DuckDB's sniffer skips the rows
above a ragged one, takes rows that start with # for comments, and takes a first row of text for a header.
"""

import csv
import io
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files.cells import Cells
from boostcore.files.columns import check_distinct, default_name
from boostcore.files.header import is_header
from boostcore.files.options import CELLS_PER_BATCH, ReadOptions

_SAMPLE_ROWS = 200
_SEPARATORS = "\t;|,"  # Ties go to the earlier one: the commas of 1,5;2,5 are decimal marks.

Row = tuple[int, list[str]]  # a line number and its cells


class DelimitedFile:
    """`names` and `levels` are the column names and values expected; they help to recognise a header."""

    def __init__(
        self, file: IO[bytes], options: ReadOptions, names: Collection[str], levels: Collection[str] = ()
    ) -> None:
        lines = islice(_lines(file, options.encoding), options.skip, None)
        first_lines = list(islice(lines, _SAMPLE_ROWS))
        self.separator = options.separator or max(_SEPARATORS, key=lambda mark: _fit(first_lines, mark))
        rows = _rows(chain(first_lines, lines), self.separator, options.skip)
        sample = [(line, [cell.strip() for cell in row]) for line, row in islice(rows, _SAMPLE_ROWS)]
        if not sample:
            raise ValueError("the file is empty" + (" below the lines of --skip." if options.skip else "."))

        start = _table_start([row for _, row in sample], bool(options.header))
        first, *below = (row for _, row in sample[start:])
        self.has_header = options.header
        if self.has_header is None:
            self.has_header = is_header(first, below, names, levels, options.nulls)
        if not self.has_header:  # Without a header, nothing tells a title from a damaged row.
            start = -1
        self.header = first if self.has_header else [""] * len(first)
        self.names = [name or default_name(index) for index, name in enumerate(self.header)]
        check_distinct(self.names)
        self._rows = chain(sample[start + 1 :], rows)

    def batches(self, wanted: Iterable[str]) -> Iterator[dict[str, Cells]]:
        width = len(self.names)
        index_of = {name: index for index, name in enumerate(self.names)}
        indices = {name: index_of[name] for name in wanted}
        while True:
            lines, flat = [], []
            for line, row in islice(self._rows, max(CELLS_PER_BATCH // width, 500)):
                if len(row) != width:
                    raise ValueError(
                        f"line {line} has {len(row)} cells where the table has {width}. Correct or remove "
                        f"it, or give --skip if it is a title, or --separator if {self.separator!r} is wrong."
                    )
                lines.append(line)
                flat += row
            if not lines:
                return
            text, numbers = pc.utf8_trim_whitespace(pa.array(flat, pa.string())), np.array(lines)
            yield {
                name: Cells(name, pa.chunked_array([text.take(np.arange(index, len(flat), width))]), numbers)
                for name, index in indices.items()
            }

    def read(self, wanted: list[str]) -> list[Cells]:
        batches = list(self.batches(wanted))
        if not batches:
            raise ValueError("the file has a header and no rows.")
        lines = np.concatenate([batch[wanted[0]].lines for batch in batches])
        return [
            Cells(name, pa.chunked_array([batch[name].text.chunk(0) for batch in batches]), lines)
            for name in wanted
        ]


def _lines(file: IO[bytes], encoding: str) -> Iterator[str]:
    try:
        for line in io.TextIOWrapper(file, encoding):
            yield unicodedata.normalize("NFC", line.removeprefix("\ufeff"))
    except UnicodeError:
        raise ValueError(
            f"the file is not {encoding} text. Give --encoding (Excel writes cp1252 or utf-16), or --format "
            "if it is no CSV file. Save a workbook as CSV, and unpack a zip archive."
        ) from None


def _rows(lines: Iterable[str], separator: str, skipped: int) -> Iterator[Row]:
    """The rows that hold anything, each with the line that it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line, width, emptied = skipped + 1, 0, False
    try:
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):
                if emptied:
                    warnings.warn("Rows with no value in any cell are left out.", stacklevel=2)
                yield line, row
                width, emptied = len(row), False
            elif len(row) == width > 0:
                emptied = True  # It may be a row of missing values, which would get no prediction.
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line} has a quote that does not close at the end of its cell ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The count of rows of the commonest width, and that width."""
    return max(((count, width) for width, count in Counter(map(len, rows)).items()), default=(0, 0))


def _fit(lines: list[str], separator: str) -> float:
    """How many sample rows this separator splits into the same number of cells."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    count, _ = _usual_width(row for row in rows if len(row) > 1)
    # One column has no separator to find; a comma is then the least surprising.
    return count or (0.5 if separator == "," else 0)


def _table_start(rows: list[list[str]], header_given: bool) -> int:
    """Skip what could be titles: rows narrower than the table, or at least half empty."""
    _, width = _usual_width(rows)
    for index, row in enumerate(rows):
        # With --header nothing checks the next row, so a header that lacks a name must not be skipped.
        if (len(row) >= width or header_given) and 2 * sum(map(bool, row)) > width:
            return index
    return 0
