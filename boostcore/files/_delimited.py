"""Find the table in CSV and similar text, and split it into columns without losing a row."""

import csv
import io
import re
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from boostcore.files._columns import loose
from boostcore.files._options import ReadOptions
from boostcore.inputs._text import DATE_LIKE, NULLS_AMONG_NUMBERS, NUMBER_LIKE, matches

_SAMPLE_LINES = 1000
# A wide table is sampled in fewer lines: for its separator by characters, and for its header by cells.
_FEWEST_LINES, _SAMPLE_CHARACTERS, _SAMPLE_CELLS = 60, 200_000, 50_000
_LIBSVM = r"(?:#.*\n|[-+.\d]+ *\n)*[-+]?[.\d]+(?:[ \t]+\w+:[-+.\de]+)+(?:\s+[-+.\w:]+|\s*#.*)*\s*"
_QUOTED = '(?:"[^"]*")+'


def read(
    blocks: Iterator[str], options: ReadOptions, names: Collection[str], levels: Collection[str]
) -> tuple[list[str], str, Iterator[pa.Table]]:
    """The header (all "" if there is none), the separator, and tables of trimmed text.

    `names` and `levels` are the column names and the values that the caller expects.
    """
    first = next(blocks, "")
    lines = {n: line for n, line in enumerate(first.split("\n", _SAMPLE_LINES)[:-1]) if line.strip()}
    if not lines:
        raise ValueError("the file is empty" + (" below the lines of --skip." if options.skip else "."))
    sample = [unicodedata.normalize("NFC", line) for line in lines.values()]
    expected = {loose(name) for name in names if not re.fullmatch(r"-?\d*", name)}
    start_of_sample = _first_lines(sample, map(len, sample), _SAMPLE_CHARACTERS)
    separator = options.separator or _separator(start_of_sample, expected | set(map(loose, levels)))
    sample = _first_lines(sample, (line.count(separator) for line in sample), _SAMPLE_CELLS)
    rows = [[cell.strip() for cell in row] for row in _rows(_unpad("\n".join(sample), separator), separator)]
    width = len(rows[-1])
    trailing = not any(row[-1] for row in rows if len(row) == width)  # a separator ends every full row
    short = {index for index, row in enumerate(rows) if trailing and len(row) == width - 1}
    rows = [[*row, ""] if index in short else row for index, row in enumerate(rows)]
    start = _below_titles(rows, expected, bool(options.header))
    has_header = options.header
    if has_header is None and not (has_header := bool(expected & set(map(loose, rows[start])))):
        has_header = _sniff_header(rows[start:], levels, [*NULLS_AMONG_NUMBERS, *options.nulls])
    # Without a header, nothing tells a title from a damaged row.
    n_above = list(lines)[start] if has_header else next(iter(lines))
    header = rows[start] if has_header else [""] * len(rows[start])
    first = first.split("\n", n_above)[-1]
    if has_header and start in short:
        first = first.replace("\n", separator + "\n", 1)
    blocks = chain([first], blocks)
    return header, separator, tables(blocks, separator, len(header), options.skip + n_above, has_header)


def _first_lines(lines: list[str], sizes: Iterable[int], most: int) -> list[str]:
    """Those whose sizes add up to `most`, and then any that are needed to close a quote."""
    count = max(bisect(list(accumulate(sizes)), most), _FEWEST_LINES)
    for index, n_quotes in enumerate(accumulate(line.count('"') for line in lines), 1):
        if index >= count and n_quotes % 2 == 0:
            return lines[:index]
    return lines


def _unpad(text: str, separator: str) -> str:
    """Remove the blanks that align columns or surround quoted cells, which a parser takes for content."""
    if separator == " ":
        spaced = pc.replace_substring_regex(text + "\n", rf"[ \t]*({_QUOTED}|\S+)[ \t]*", r"\1 ")
        return str(spaced.as_py().replace(" \n", "\n")[:-1])
    if ' "' in text or '" ' in text:
        return re.sub(rf"(?<![^{re.escape(separator)}\n]) *({_QUOTED}) *", lambda cell: cell[1], text)
    return text


def _rows(text: str, separator: str, strict: bool = False) -> Any:
    """For a sample or a faulty block: slower than Arrow, but rows may differ in width."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return csv.reader(io.StringIO(text), delimiter=separator, strict=strict)


def _separator(sample: list[str], known: set[str]) -> str:
    """The mark that splits the most lines into equally many cells. `known` are expected names and levels."""
    text, fit, width = "\n".join(sample), {}, {}
    if matches(text, _LIBSVM).as_py():
        raise ValueError("it looks like LIBSVM. Give --format libsvm, or --separator if it is not.")
    for mark in "\t;,| ":
        widths: Counter[int] = Counter()  # of lines, since a quoted cell may span several
        for row in _rows(_unpad(text, mark), mark) if mark in text else ():
            widths[len(row)] += 1 + "".join(row).count("\n")
        del widths[1]
        fit[mark], width[mark] = max(((count, cells) for cells, count in widths.items()), default=(0, 0))
    # On a tie the wider split wins, as in 0,1|2,0, except that the commas in 1,5;2,5 are decimal marks.
    may_be_decimal = not re.search(r"(?<!\d),|,(?!\d)", sample[-1])
    best = max("\t;|,", key=lambda mark: (fit[mark], may_be_decimal and mark in "\t;", width[mark]))
    is_aligned = 2 * sum(bool(re.search(r"[^\s,;|]  +[^\s,;|]", line)) for line in sample) > len(sample)
    is_one_cell = loose(sample[0].strip('"')) in known or bool(re.fullmatch(r"\S+ \d+:\d\S*", sample[-1]))
    most_lines_split = 2 * fit[" "] > len(sample) and not is_one_cell
    if most_lines_split and fit[" "] >= (fit[best] if is_aligned else 2 * fit[best] + 1):
        return " "
    return best if fit[best] else ","


def _below_titles(rows: list[list[str]], names: set[str], header_given: bool) -> int:
    """The first row that fills the table's width."""
    width = mode(map(len, reversed(rows)))
    for index, row in enumerate(rows):
        if len(row) >= min(width, 2) and names & set(map(loose, row)):
            return index
        # With --header nothing checks the next row, so a header that lacks a name must not be skipped.
        if 2 * sum(map(bool, row)) > width and (len(row) >= width or header_given):
            return index
    return 0


def _sniff_header(rows: list[list[str]], levels: Collection[str], nulls: list[str]) -> bool:
    """Whether the first row differs from the rest as names do. Libraries guess even with no evidence."""
    first, *rest = (row for row in rows if len(row) == len(rows[0]))
    cells = pa.array(chain(first, *rest[:50]), pa.string())
    is_value = np.asarray(matches(cells, f"{NUMBER_LIKE}|{DATE_LIKE}")).reshape(-1, len(first))
    is_typed = is_value | np.asarray(matches(cells, r"true|false|\d+:[\d:.]+")).reshape(is_value.shape)
    is_word = ~is_typed & ~np.asarray(pc.is_in(cells, pa.array(nulls))).reshape(is_value.shape)
    below = {i: [row[i] for row in rest] for i in np.flatnonzero(is_word[0])}
    recurs = any(first[i] in below[i] or first[i] in levels for i in below)
    stands_out = not recurs and any(len(cells) >= 4 * len(set(cells)) > 0 for cells in below.values())
    heads_values = np.any(is_word[0] & ~is_word[1:].any(axis=0) & is_typed[1:].any(axis=0))
    counts_columns = not recurs and len(first) > 2 and first[:-1] == list(map(str, range(len(first) - 1)))
    like_header = bool(stands_out or counts_columns or heads_values)
    if like_header == (recurs or is_value[0].any() or not below):
        raise ValueError(
            f"the row that starts {', '.join(first[:4])[:80]!r} could be column names or data. Give --header "
            "or --no-header, with --skip if the table starts lower down. Or is --separator needed?"
        )
    return like_header


def tables(blocks: Iterator[str], separator: str, width: int, line: int, header: bool) -> Iterator[pa.Table]:
    """Each block as `width` columns of trimmed text. `line` is the number of lines above the first."""
    names, end = list(map(str, range(width))), rf"\x{{{ord(separator):x}}}\n"
    mark = separator if separator.isascii() else "\x1f"  # Arrow splits at a single byte
    parse = pyarrow.csv.ParseOptions(delimiter=mark, newlines_in_values=True, ignore_empty_lines=width > 1)
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    for block in (_unpad(block, separator) for block in blocks):
        # Arrow would take the rows below an open quote for the rest of its cell.
        if '"' in block and not matches(block, f'(?:(?:{_QUOTED}|[^"{end}][^{end}]*)?[{end}])*').as_py():
            raise ValueError(_explain(block, separator, width, line))
        content = block.replace(separator, mark).encode()
        whole = pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False)
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(content), whole, parse, as_text)
        except pa.ArrowInvalid:
            raise ValueError(_explain(block, separator, width, line)) from None
        columns = table.slice(header).columns
        if mark != separator:
            columns = [pc.replace_substring(cells, mark, separator) for cells in columns]
        yield pa.table(list(map(pc.utf8_trim_whitespace, columns)), names=names)
        line, header = line + block.count("\n"), False


def _explain(block: str, separator: str, width: int, lines_above: int) -> str:
    """Name the faulty line. Arrow counts rows, which leave out blank lines and may span several."""
    rows, line = _rows(block, separator, strict=True), lines_above + 1
    with suppress(csv.Error):
        for row in rows:
            if row and len(row) != width:
                return (
                    f"line {line} has {len(row) if len(row) < width else 'more'} cells where the table has "
                    f"{width}. Correct or remove it, or give --skip if it is a title, or --separator if "
                    f"{separator!r} is wrong."
                )
            line = lines_above + rows.line_num + 1
    return f'line {line} has a quote that does not close at the end of its cell. Write a quote in one as "".'
