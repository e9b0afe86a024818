"""Split CSV and TSV text into columns with DuckDB, and refuse where its guesses would lose a row."""

import re
import tempfile
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files._columns import loose
from boostcore.files._options import ReadOptions
from boostcore.files._values import DATE_LIKE, NULLS_AMONG_NUMBERS, NUMBER_LIKE, matches, query

_SAMPLE_LINES = 1000
# With this as the null string, an empty cell is "" and only a cell that a short row lacks is null.
_NEVER = "\x1f\x1e"
# For a look at the sample only: titles and faulty rows must not stop it. The rows are read strictly.
_LENIENT = {"null_padding": True, "strict_mode": False, "parallel": False}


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
    sample = list(lines.values())
    separator = options.separator or _separator(sample)
    widest = max(line.count(separator) for line in sample) + 1
    head = _split("\n".join(sample), separator, widest, **_LENIENT)
    rows = [[cell.strip() for cell in row.values() if cell is not None] for row in head.to_pylist()]
    rows, padded = _pad_to_trailing_separators(rows)
    expected = {loose(name) for name in names if not re.fullmatch(r"-?\d*", name)}
    start = _below_titles(rows, expected, bool(options.header))
    has_header = options.header
    if has_header is None and not (has_header := bool(expected & set(map(loose, rows[start])))):
        has_header = _sniff_header(rows[start:], levels, [*NULLS_AMONG_NUMBERS, *options.nulls])
    # Without a header, nothing tells a title from a damaged row.
    n_above = list(lines)[start] if has_header else next(iter(lines))
    header = rows[start] if has_header else [""] * len(rows[start])
    first = first.split("\n", n_above)[-1]
    if has_header and start in padded:
        first = first.replace("\n", separator + "\n", 1)
    blocks = chain([first], blocks)
    return header, separator, _tables(blocks, separator, len(header), options.skip + n_above, has_header)


def _duckdb(function: str, text: str, **settings: Any) -> pa.Table:
    """DuckDB reads a file of ours, so a user's path is never taken for a pattern or a URL."""
    settings = {"quote": '"', "escape": '"', "comment": "", "nullstr": _NEVER} | settings
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "block")
        path.write_bytes(text.encode())
        arguments = ", ".join(f"{name} = ${name}" for name in settings)
        return query(f"from {function}($path, {arguments})", path=str(path), **settings)


def _split(text: str, separator: str, width: int, **settings: Any) -> pa.Table:
    columns = {f"c{index}": "varchar" for index in range(width)}
    if '"' in text:  # DuckDB allows one space before an opening quote, and aligned columns have more.
        text = re.sub(f'({re.escape(separator)}|\n) {{2,}}"', r'\1"', text)
    settings |= {"auto_detect": False, "header": False, "new_line": r"\n"}
    return _duckdb("read_csv", text, delim=separator, columns=columns, **settings)


def _separator(sample: list[str]) -> str:
    # DuckDB splits 1,5;2,5 at the commas. They are decimal marks if all of them stand between digits.
    lower_half = sample[len(sample) // 2 :]
    for mark in "\t;|":
        if all(mark in line and not re.search(r"(?<!\d),|,(?!\d)", line) for line in lower_half):
            return mark
        if all(line.count(mark) >= max(line.count(","), 1) for line in sample):
            return mark
    text = "\n".join(sample)
    guess = _duckdb("sniff_csv", text, ignore_errors=True, **_LENIENT)["Delimiter"][0].as_py()
    return guess if guess in text else ","  # a faulty file gets one that it lacks, and the fault would hide


def _pad_to_trailing_separators(rows: list[list[str]]) -> tuple[list[list[str]], set[int]]:
    """If all rows of full width end in a separator, add one to those that are a cell short, and list them."""
    width = len(rows[-1])
    if any(row[-1] for row in rows if len(row) == width):
        return rows, set()
    short = {index for index, row in enumerate(rows) if len(row) == width - 1}
    return [[*row, ""] if index in short else row for index, row in enumerate(rows)], short


def _below_titles(rows: list[list[str]], names: set[str], header_given: bool) -> int:
    """The first row that fills the table's width. DuckDB's own skipping drops rows above a ragged one."""
    width = mode(map(len, reversed(rows)))
    for index, row in enumerate(rows):
        if len(row) >= min(width, 2) and names & set(map(loose, row)):
            return index
        # With --header nothing checks the next row, so a header that lacks a name must not be skipped.
        if 2 * sum(map(bool, row)) > width and (len(row) >= width or header_given):
            return index
    return 0


def _sniff_header(rows: list[list[str]], levels: Collection[str], nulls: list[str]) -> bool:
    """DuckDB's answer, unless the cells contradict it. It finds a header on any table of text."""
    first, *rest = (row for row in rows if len(row) == len(rows[0]))
    # The sniffer goes by the types of the cells, which padding and decimal commas would hide from it.
    plain = (";".join(re.sub('[;"\n]', "_", cell) for cell in row) for row in (first, *rest[:50]))
    settings = {"delim": ";", "skip": 0, "nullstr": nulls}
    [guess] = _duckdb("sniff_csv", "\n".join(plain).replace(",", "."), **settings).to_pylist()
    is_value = matches(pa.array(first, pa.string()), f"{NUMBER_LIKE}|{DATE_LIKE}").to_pylist()
    words = [i for i, cell in enumerate(first) if not is_value[i] and cell not in nulls]
    below = {i: [row[i] for row in rest] for i in words}
    recurs = any(first[i] in below[i] or first[i] in levels for i in words)
    stands_out = not recurs and any(len(cells) >= 4 * len(set(cells)) > 0 for cells in below.values())
    has_types = any(guess["Columns"][i]["type"] != "VARCHAR" for i in words)
    counts_columns = not recurs and len(first) > 2 and first[:-1] == list(map(str, range(len(first) - 1)))
    like_header = stands_out or counts_columns or (guess["HasHeader"] and has_types)
    like_data = recurs or any(is_value) or not words
    if like_header == like_data:
        raise ValueError(
            f"the row that starts {', '.join(first[:4])[:80]!r} could be column names or data. Give --header "
            "or --no-header, with --skip if the table starts lower down. Or is --separator needed?"
        )
    return bool(like_header)


def _tables(blocks: Iterator[str], separator: str, width: int, line: int, header: bool) -> Iterator[pa.Table]:
    for block in blocks:
        try:
            table = _split(block, separator, width, strict_mode=True)
        except duckdb.InvalidInputException as error:
            raise ValueError(_explain(str(error), line, separator)) from None
        trimmed = [pc.utf8_trim_whitespace(column).fill_null("") for column in table.slice(header).columns]
        yield pa.table(trimmed, names=table.column_names)
        line, header = line + block.count("\n"), False


def _explain(error: str, lines_above: int, separator: str) -> str:
    """DuckDB's message recommends settings of its own, which would drop the row."""
    found = re.search(r"on Line: (\d+)", error)
    where = f"line {lines_above + int(found[1])}" if found else "a line"
    if counts := re.search(r"Number of Columns: (\d+) Found: (\d+)", error):
        found_cells = counts[2] if int(counts[2]) < int(counts[1]) else "more"
        return (
            f"{where} has {found_cells} cells where the table has {counts[1]}. Correct or remove it, or "
            f"give --skip if it is a title, or --separator if {separator!r} is wrong."
        )
    if "line size" in error:
        return f"{where} is over 2 MB long, or has a quote that never closes. Use Parquet for such wide rows."
    return f'{where} has a quote that does not close at the end of its cell. Write a quote in a cell as "".'
