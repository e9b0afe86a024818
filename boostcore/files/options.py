"""What a user can say about a file, and how its bytes are opened."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

FORMATS = ("csv", "parquet", "libsvm")
CELLS_PER_BATCH = 500_000

_FORMAT_OF_SUFFIX = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
}
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path.open("rb"), compression="zstd"),
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None means "tell from the file". Messages use the option names given here."""

    format: str | None = None  # --format: one of FORMATS
    separator: str | None = None  # --separator: one character, or "tab"
    decimal: str | None = None  # --decimal: "." or ","
    header: bool | None = None  # --header, --no-header
    skip: int = 0  # --skip: lines above the table
    date_format: str | None = None  # --date-format: as for strptime
    encoding: str = "utf-8"  # --encoding: any of Python's codecs
    nulls: Sequence[str] = ()  # --null: more spellings of a missing value
    text: Sequence[str] = ()  # --text: columns to read as categories
    numbers: Sequence[str] = ()  # --number: columns to read as numbers
    ignore: Sequence[str] = ()  # --ignore: columns to leave out

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.format not in (None, *FORMATS):
            raise ValueError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"--separator must be one character or 'tab', not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skip < 0:
            raise ValueError(f"--skip must be 0 or more, not {self.skip}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is unknown. Try cp1252 or utf-16.") from None


def file_format(path: Path, options: ReadOptions) -> str:
    if path.suffix.lower() in _DECOMPRESSORS:
        path = Path(path.stem)
    return options.format or _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "csv")


def open_bytes(path: Path) -> IO[bytes]:
    decompress = _DECOMPRESSORS.get(path.suffix.lower())
    return decompress(path) if decompress else path.open("rb")
