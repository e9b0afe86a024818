"""Write a series of Arrow tables, which have the same columns, as one CSV or Parquet file."""

import csv
import io
import warnings
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from boostcore._base.spreadsheet import escape_formula
from boostcore.files._sources import rewritten


def write_parquet(file: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, schema) as writer:
        for table in tables:
            writer.write_table(table)


def write_csv(
    file: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table], verbatim: bool, warns: bool
) -> None:
    """Unless `verbatim`, text that a spreadsheet would run is escaped."""

    def escape(text: str) -> str:
        nonlocal warns
        if (escaped := text if verbatim else escape_formula(text)) != text and warns:
            warns = False
            warnings.warn(
                f"cells such as {text!r} are written with ' in front, so that no spreadsheet runs them. "
                "For the exact text, give --verbatim or --output FILE.parquet.",
                stacklevel=2,
            )
        return escaped

    line = io.StringIO()
    # Where semicolons or tabs separate cells, a spreadsheet would split an unquoted name at one.
    is_plain = {";", "\t"}.isdisjoint("".join(schema.names))
    csv.writer(line, quoting=csv.QUOTE_MINIMAL if is_plain else csv.QUOTE_ALL).writerow(
        map(escape, schema.names)
    )
    header = line.getvalue().removesuffix("\r\n").encode() + b"\n"
    for table in tables:
        columns, needs_quotes = table.columns, False
        for index, field in enumerate(schema):
            if not (pa.types.is_floating(field.type) or pa.types.is_integer(field.type)):
                cells = _as_text(field.name, columns[index])
                columns[index] = rewritten(cells, pc.match_substring_regex(cells, r"^\W"), escape)
                needs_quotes = (
                    needs_quotes or pc.any(pc.match_substring_regex(cells, r'[,;"\t\r\n]|^$')).as_py()
                )
        # Arrow quotes either every text cell or none.
        style = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if needs_quotes else "none"
        )
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, names=schema.names), text, style)
        unwritten = memoryview(header + text.getvalue())
        while unwritten:  # under PYTHONUNBUFFERED, a write that meets a full disk only comes up short
            unwritten = unwritten[file.write(unwritten) :]
        file.flush()
        header = b""


def _as_text(name: str, cells: Any) -> Any:
    if cells.type == pa.uuid():
        return pa.array([value and str(value) for value in cells.to_pylist()], pa.string())
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        raise ValueError(
            f"CSV cannot hold {name!r}, which is {cells.type}. Give --output FILE.parquet."
        ) from None
