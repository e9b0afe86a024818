"""The two ways in: a whole file for training, and batches for prediction."""

import lzma
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from boostcore.files import libsvm
from boostcore.files.cells import Cells
from boostcore.files.columns import ModelColumn, check_distinct, default_name, find, match_model
from boostcore.files.delimited import DelimitedFile
from boostcore.files.options import CELLS_PER_BATCH, ReadOptions, file_format, open_bytes
from boostcore.files.values import ValueReader

_DEFAULTS = ReadOptions()


def read_training(
    path: str | os.PathLike[str], target: str | int | None = None, options: ReadOptions = _DEFAULTS
) -> tuple[Any, np.ndarray]:
    """Return X, as an Arrow table or (for LIBSVM) a CSR matrix, and y.

    `target` is a column's name or position: 1 is the first and -1 the last. LIBSVM needs none.
    A fault in the file or the options raises ValueError or OSError.
    """
    with _opened(Path(path)) as file:
        form = file_format(Path(path), options)
        if form == "libsvm":
            if options.text or options.ignore:
                raise ValueError("--text and --ignore do not apply to LIBSVM files.")
            return libsvm.read_training(file)
        if target is None:
            raise ValueError("give --target, the name or position of the column to predict (-1 is the last).")
        columns, name = (_parquet_columns if form == "parquet" else _delimited_columns)(file, target, options)
        y = columns.pop(name).to_numpy()
        if not columns:
            raise ValueError("no column is left besides the target.")
        return pa.table(columns), y


def read_batches(
    path: str | os.PathLike[str], columns: Sequence[ModelColumn], options: ReadOptions = _DEFAULTS
) -> Iterator[Any]:
    """Yield the file's rows in order, a batch at a time, as the model's `columns` in the model's order.

    A fault is raised when its batch is reached. A table with no rows yields nothing.
    """
    with _opened(Path(path)) as file:
        form = file_format(Path(path), options)
        if form == "libsvm":
            yield from libsvm.read_batches(file, columns)
            return
        names = [column.name or default_name(index) for index, column in enumerate(columns)]
        for arrays in (_parquet_batches if form == "parquet" else _delimited_batches)(file, columns, options):
            yield pa.table(arrays, names=names)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Open the file, and put its name in front of whatever is wrong with it."""
    with open_bytes(path) as file:
        try:
            yield file
        except (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
            raise ValueError(f"Cannot read {path}: {error}") from error


def _plan(
    names: Sequence[str], target: str | int, options: ReadOptions
) -> tuple[str, list[str], dict[str, str]]:
    """The target's name, the columns to read, and the kinds that the options force."""
    if len(names) == 1:
        raise ValueError("it has only one column. Give --separator, or --format if it is no CSV file.")
    target = find(target, names, "--target")
    ignored = {find(name, names, "--ignore") for name in options.ignore} - {target}
    forced = {find(name, names, "--number"): "number" for name in options.numbers}
    forced |= {find(name, names, "--text"): "text" for name in options.text}
    return target, [name for name in names if name not in ignored], forced


def _delimited_columns(
    file: IO[bytes], target: str | int, options: ReadOptions
) -> tuple[dict[str, Any], str]:
    source = DelimitedFile(file, options, [str(target)])
    target, wanted, forced = _plan(source.names, target, options)
    cells = source.read(wanted)
    if cells[0].name not in forced:
        _refuse_totals(cells[0])
    columns = ValueReader(options, source.separator).infer(cells, target, forced)
    if options.ignore and not source.has_header:
        # Prediction finds the target by the gap in the default names, and ignored columns leave gaps too.
        columns = {name.replace("column", "field"): values for name, values in columns.items()}
        return columns, target.replace("column", "field")
    for name, written in zip(source.names, source.header, strict=True):
        # A separator at the end of every line makes a column with no name and no values.
        if source.has_header and not written and name in columns and not pc.count(columns[name]).as_py():
            del columns[name]
    return columns, target


def _refuse_totals(first_column: Cells) -> None:
    is_total = first_column.matches("(?:grand )?totals?:?")
    if is_total[-1].as_py() and pc.sum(is_total).as_py() == 1:
        first_column.refuse(is_total, "starts a row of totals. Remove it, or give --text if it is data.")


def _delimited_batches(
    file: IO[bytes], columns: Sequence[ModelColumn], options: ReadOptions
) -> Iterator[Any]:
    levels = {str(level) for column in columns for level in column.levels}
    source = DelimitedFile(file, options, [column.name or "" for column in columns], levels)
    names = match_model(columns, source.names, bool(source.has_header), options.ignore)
    reader = ValueReader(options, source.separator)
    for batch in source.batches(names):
        yield reader.conform([(batch[name], column) for name, column in zip(names, columns, strict=True)])


def _parquet_source(file: IO[bytes]) -> tuple[pq.ParquetFile, list[str]]:
    source = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
    # pandas stores an unnamed row index under such a name.
    names = [name for name in source.schema_arrow.names if not name.startswith("__index_level_")]
    check_distinct(names)
    return source, names


def _parquet_columns(file: IO[bytes], target: str | int, options: ReadOptions) -> tuple[dict[str, Any], str]:
    source, names = _parquet_source(file)
    target, wanted, forced = _plan(names, target, options)
    table = source.read(wanted)
    if not table.num_rows:
        raise ValueError("the file has no rows.")
    columns = {name: table[name] for name in wanted}
    for name in forced.keys() & columns.keys():
        columns[name] = columns[name].cast(pa.string() if forced[name] == "text" else pa.float64())
    if (row := pc.index(columns[target].is_null(nan_is_null=True), True).as_py()) >= 0:
        raise ValueError(f"row {row + 1} has no value in the target {target!r}. Fill in or remove the row.")
    return columns, target


def _parquet_batches(file: IO[bytes], columns: Sequence[ModelColumn], options: ReadOptions) -> Iterator[Any]:
    source, names = _parquet_source(file)
    names = match_model(columns, names, True, options.ignore)
    reader, rows_read = ValueReader(options, None), 0
    for batch in source.iter_batches(max(CELLS_PER_BATCH // len(names), 500), columns=names):
        rows = np.arange(batch.num_rows) + rows_read + 1
        rows_read += batch.num_rows
        arrays = []
        for name, column in zip(names, columns, strict=True):
            array = pa.chunked_array([batch[name]])
            is_text = pa.types.is_string(array.type) or pa.types.is_large_string(array.type)
            wants_text = any(isinstance(level, str) for level in column.levels)
            if is_text != wants_text:  # Otherwise the stored type is the one to keep.
                [array] = reader.conform([(Cells(name, array.cast(pa.string()), rows), column)])
            arrays.append(array)
        yield arrays
