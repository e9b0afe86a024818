"""Open a file as a series of Arrow tables or of blocks of text."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files import _arff as arff
from boostcore.files import _delimited as delimited
from boostcore.files._columns import default_name, find, loose, match_model
from boostcore.files._options import ReadOptions
from boostcore.inputs import Column

BLOCK_CHARACTERS = 1 << 23
_PARQUET_CELLS = 1_000_000
_LINES_IN_A_CELL = 10_000
_FORMATS = {"parquet": "parquet", "pq": "parquet", "libsvm": "libsvm", "svm": "libsvm", "svmlight": "libsvm"}
_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path, mode: pa.input_stream(open(path, mode), compression="zstd"),  # noqa: SIM115
}


@dataclass
class Source:
    header: list[str]  # "" where a column has no name
    separator: str | None  # None for Parquet, whose columns keep their types
    tables: Iterator[pa.Table]
    categories: Collection[str] = ()  # the columns that the file declares to be categories
    types: dict[str, Any] = field(default_factory=dict)  # Parquet's, by name

    def __post_init__(self) -> None:
        self.names = [name or default_name(index) for index, name in enumerate(self.header)]
        for name, count in Counter(self.names).most_common(1):
            if count > 1:
                raise ValueError(f"{count} columns are named {name!r}. Rename them, or give --skip.")
        self.tables = (table.rename_columns(self.names) for table in self.tables)

    def named(self, wanted: Sequence[str], option: str) -> set[str]:
        return {find(name, self.names, option) for name in wanted}

    def match(self, columns: Sequence[Column], left_out: set[str], kept: Collection[str] = ()) -> list[str]:
        wanted = [column.name or "" for column in columns]
        return match_model(wanted, self.names, any(self.header), left_out, kept)

    def composed(self, table: pa.Table) -> pa.Table:
        """With one spelling of each accented letter, of the two that text files use."""
        if not self.separator:
            return table
        compose = partial(unicodedata.normalize, "NFC")
        columns = [rewritten(cells, pc.invert(pc.string_is_ascii(cells)), compose) for cells in table.columns]
        return pa.table(columns, names=table.column_names)


def rewritten(cells: Any, chosen: Any, rewrite: Callable[[str], str]) -> Any:
    """The cells with the `chosen` ones rewritten, by one call for each different text."""
    if not pc.any(chosen).as_py():
        return cells
    old = cells.filter(chosen).unique()
    new = pa.array(map(rewrite, old.to_pylist()), cells.type)
    return pc.coalesce(new.take(pc.index_in(cells, old)), cells)


@contextmanager
def opened(path: Path, options: ReadOptions) -> Iterator[tuple[IO[bytes], str]]:
    """The file and its format. Its name is put in front of whatever is wrong with it."""
    opener = _OPENERS.get(path.suffix.lower())
    suffix = Path(path.stem).suffix if opener else path.suffix
    with (opener or open)(path, "rb") as file:
        try:
            yield file, options.format or _FORMATS.get(suffix[1:].lower(), "csv")
        except UnicodeError:
            raise ValueError(
                f"Cannot read {path}: it is not {options.encoding} text. Give --encoding (Excel writes "
                "cp1252 or utf-16), or --format if it is no CSV file. Save a workbook as CSV."
            ) from None
        except (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as e:
            raise ValueError(f"Cannot read {path}: {str(e).partition(chr(10))[0]}") from e


def blocks(file: IO[bytes], options: ReadOptions) -> Iterator[str]:
    """Whole rows of text, with one kind of line end, and with lines of spaces made empty."""
    with io.TextIOWrapper(file, options.encoding) as text:
        deque(islice(text, options.skip), maxlen=0)
        while block := text.read(BLOCK_CHARACTERS) + text.readline():
            parts = [block]
            for line in islice(text, _LINES_IN_A_CELL if block.count('"') % 2 else 0):
                parts.append(line)
                if line.count('"') % 2:  # the end of the quoted cell that the block stopped in
                    break
            block = "".join(parts).removeprefix("\ufeff").removesuffix("\n")
            if "\0" in block:
                raise ValueError("it holds NUL bytes. Give --encoding utf-16, or --format if it is no CSV.")
            yield re.sub(r"\n\t* [ \t]*(?=\n)", "\n", f"\n{block}\n")[1:]


def open_source(
    file: IO[bytes], form: str, options: ReadOptions, columns: Sequence[Column], others: Sequence[str] = ()
) -> Source:
    """The caller expects to find a model's `columns`, and `others` by name or position."""
    names = [*others, *(column.name or "" for column in columns)]
    if form == "parquet":
        return _open_parquet(file, [*names, *options.text, *options.numbers, *options.ignore])
    rest = blocks(file, options)
    if not (head := arff.HEAD.match(first := next(rest, ""))):
        levels = {str(level) for column in columns for level in column.levels}
        return Source(*delimited.read(chain([first], rest), options, names, levels))
    declared, separator = arff.attributes(unicodedata.normalize("NFC", head[0])), options.separator or ","
    rows = map(arff.as_csv, chain([first[head.end() :]], rest))
    tables = delimited.tables(rows, separator, len(declared), options.skip + head[0].count("\n"), False)
    categories = {name for name, is_category in declared if is_category}
    return Source([name for name, _ in declared], separator, tables, categories)


def _open_parquet(file: IO[bytes], wanted: list[str]) -> Source:
    import pyarrow.parquet as pq

    # Arrow's default for Spark's timestamps is nanoseconds, which overflow after the year 2262.
    parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16, coerce_int96_timestamp_unit="us")
    frame = parquet.schema_arrow.pandas_metadata or {}
    index = [name for name in frame.get("index_columns", ()) if loose(str(name)) not in map(loose, wanted)]
    stored = [n for n in parquet.schema_arrow.names if n not in index and not n.startswith("__index_level_")]
    categories = {c.get("field_name") for c in frame.get("columns", ()) if c["pandas_type"] == "categorical"}
    batches = parquet.iter_batches(max(_PARQUET_CELLS // max(len(stored), 1), 500), columns=stored)
    types = {column.name: column.type for column in parquet.schema_arrow}
    return Source(stored, None, (pa.Table.from_batches([batch]) for batch in batches), categories, types)
