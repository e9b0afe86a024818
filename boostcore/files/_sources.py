"""Open a file as a series of Arrow tables or of blocks of text."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa

from boostcore.files import _delimited as delimited
from boostcore.files._columns import default_name
from boostcore.files._options import ReadOptions

BLOCK_CHARACTERS = 1 << 23
_PARQUET_CELLS = 1_000_000
_LINES_IN_A_CELL = 10_000
_FORMATS = {".parquet": "parquet", ".pq": "parquet"} | dict.fromkeys(
    (".libsvm", ".svm", ".svmlight"), "libsvm"
)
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

    def __post_init__(self) -> None:
        self.names = [name or default_name(index) for index, name in enumerate(self.header)]
        for name, count in Counter(self.names).most_common(1):
            if count > 1:
                raise ValueError(f"{count} columns are named {name!r}. Rename them, or give --skip.")
        self.tables = (table.rename_columns(self.names) for table in self.tables)


@contextmanager
def opened(path: Path, options: ReadOptions) -> Iterator[tuple[IO[bytes], str]]:
    """The file and its format. Its name is put in front of whatever is wrong with it."""
    opener = _OPENERS.get(path.suffix.lower())
    suffix = Path(path.stem).suffix if opener else path.suffix
    with (opener or open)(path, "rb") as file:
        try:
            yield file, options.format or _FORMATS.get(suffix.lower(), "csv")
        except UnicodeError:
            raise ValueError(
                f"Cannot read {path}: it is not {options.encoding} text. Give --encoding (Excel writes "
                "cp1252 or utf-16), or --format if it is no CSV file. Save a workbook as CSV."
            ) from None
        except (
            ValueError,
            OSError,
            EOFError,
            zlib.error,
            lzma.LZMAError,
            pa.ArrowException,
            duckdb.Error,
        ) as e:
            raise ValueError(f"Cannot read {path}: {str(e).partition(chr(10))[0]}") from e


def blocks(file: IO[bytes], options: ReadOptions) -> Iterator[str]:
    """Whole rows of text. DuckDB reads few encodings, and no mixed line ends or lines of spaces."""
    text = io.TextIOWrapper(file, options.encoding)
    for _ in islice(text, options.skip):
        pass
    while block := text.read(BLOCK_CHARACTERS) + text.readline():
        parts = [block]
        for line in islice(text, _LINES_IN_A_CELL if block.count('"') % 2 else 0):
            parts.append(line)
            if line.count('"') % 2:  # the end of the quoted cell that the block stopped in
                break
        block = unicodedata.normalize("NFC", "".join(parts).removeprefix("\ufeff").removesuffix("\n"))
        if "\0" in block:
            raise ValueError("it holds NUL bytes. Give --encoding utf-16, or --format if it is no CSV file.")
        yield re.sub(r"\n\t* [ \t]*(?=\n)", "\n", f"\n{block}\n")[1:]


def open_source(
    file: IO[bytes], form: str, options: ReadOptions, names: Collection[str], levels: Collection[str]
) -> Source:
    if form == "csv":
        return Source(*delimited.read(blocks(file, options), options, names, levels))
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
    # pandas stores an unnamed row index under such a name.
    stored = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
    batches = parquet.iter_batches(max(_PARQUET_CELLS // max(len(stored), 1), 500), columns=stored)
    return Source(stored, None, (pa.Table.from_batches([batch]) for batch in batches))
