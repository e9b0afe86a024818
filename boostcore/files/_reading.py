"""The two ways in: a whole file with its target for training, and batches for prediction."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from boostcore.files import _libsvm as libsvm
from boostcore.files._columns import find
from boostcore.files._observations import blank_rows, refuse_summary, without_valueless_rows
from boostcore.files._options import ReadOptions
from boostcore.files._sources import Source, blocks, open_source, opened
from boostcore.files._values import ValueReader
from boostcore.inputs import Column, Notation
from boostcore.inputs._text import DASHES

FilePath = str | os.PathLike[str]
_DEFAULTS = ReadOptions()


def read_training(
    path: FilePath,
    target: str | int | None = None,
    options: ReadOptions = _DEFAULTS,
    *,
    regression: bool = False,
) -> tuple[Any, np.ndarray]:
    """Return X, as an Arrow table or (for LIBSVM) a CSR matrix, and y, as numbers for `regression`.

    `target` is a column's name or position: 1 is the first and -1 the last. LIBSVM needs none.
    A fault in the file or the options raises ValueError or OSError.
    """
    return read_examples(path, target, options, classes=() if regression else None)[:2]


def read_examples(
    path: FilePath,
    target: str | int | None,
    options: ReadOptions = _DEFAULTS,
    *,
    weight: str | int | None = None,
    columns: Sequence[Column] | None = None,
    classes: Sequence[Any] | None = None,
    notation: Notation | None = None,
) -> tuple[Any, np.ndarray, np.ndarray | None, Notation]:
    """X, y, the `weight` column and the file's notation.

    They are read as a model's `columns`, `classes` (none: numbers) and `notation`, where those are given.
    """
    with opened(Path(path), options) as (file, form):
        if form == "libsvm":
            if options.text or options.ignore or weight:
                raise ValueError("--text, --ignore and --weight do not apply to LIBSVM files.")
            return *libsvm.parse("".join(blocks(file, options)), columns, options.skip), None, Notation()
        if target is None:
            raise ValueError("give --target, a column's name or position (-1: the last), or --format libsvm.")
        source = open_source(file, form, options, columns or (), [str(target), str(weight or "")])
        if len(source.names) == 1:
            raise ValueError("it has only one column. Give --separator, or --format if it is no CSV file.")
        table, reader = _whole_table(source), ValueReader(options, source.separator, notation)
        target = find(target, source.names, "--target")
        weight = None if weight is None else find(weight, source.names, "--weight")
        if weight == target:
            raise ValueError(f"the column {target!r} cannot be both --target and --weight.")
        left_out = {target, *filter(None, [weight]), *source.named(options.ignore, "--ignore")}
        names = source.match(columns, left_out) if columns else [n for n in source.names if n not in left_out]
        if source.separator and names:
            table = without_valueless_rows(table, names, target)
        stated = {name: Column(name) for name in source.named(options.numbers, "--number")}
        stated |= {name: Column(name, "category") for name in source.named(options.text, "--text")}
        X = reader.conform(table, names, columns) if columns else _infer(table, names, source, reader, stated)
        if source.separator:
            as_text = [name for name in stated if stated[name].kind == "category"]
            refuse_summary(table.drop_columns(as_text), X, target, reader)
        # Prediction finds the target by the gap in the default names, and other columns would leave gaps too.
        if not columns and len(left_out) > 1 and not any(source.header):
            X = X.rename_columns([name.replace("column", "field") for name in names])
        if classes is not None:
            stated[target] = Column(target, "category", tuple(classes)) if len(classes) else Column(target)
        y = _complete(table, target, stated.get(target), reader)
        return X, y, _complete(table, weight, Column(weight), reader) if weight else None, reader.notation()


def read_batches(
    path: FilePath,
    columns: Sequence[Column],
    options: ReadOptions = _DEFAULTS,
    notation: Notation | None = None,
) -> Iterator[Any]:
    """Yield the file's rows in order, a batch at a time, as the model's `columns` in the model's order.

    A fault is raised when its batch is reached. A table with no rows yields nothing.
    """
    with opened(Path(path), options) as (file, form):
        if form == "libsvm":
            line = options.skip
            for block in blocks(file, options):
                if (X := libsvm.parse(block, columns, line)[0]).shape[0]:
                    yield X
                line += block.count("\n")
            return
        source = open_source(file, form, options, columns)
        names = source.match(columns, source.named(options.ignore, "--ignore"))
        reader = ValueReader(options, source.separator, notation)
        for table in _without_empty_end(source, columns):
            yield reader.conform(table, names, columns)
            reader.rows_above += len(table)


def _whole_table(source: Source) -> pa.Table:
    if not sum(map(len, tables := list(source.tables))):
        raise ValueError("the file has no rows.")
    table = pa.concat_tables(tables)
    # A separator at the end of every line makes a column with no name and no values.
    unnamed = [name for name, written in zip(source.names, source.header, strict=True) if not written]
    empty = [n for n in unnamed if table[n].unique().to_pylist() == [""]] if any(source.header) else []
    source.names = [name for name in source.names if name not in empty]
    return table.select(source.names)


def _without_empty_end(source: Source, columns: Sequence[Column]) -> Iterator[pa.Table]:
    """Rows such as ,,, keep their place, so that predictions line up; only those at the end are dropped."""
    held: list[pa.Table] = []
    empty = ["", *set(DASHES).difference(*(column.levels for column in columns))]
    for table in source.tables:
        table = pa.concat_tables([*held, table])
        filled = np.flatnonzero(~blank_rows(table, empty)) if source.separator else range(len(table))
        end = filled[-1] + 1 if len(filled) else 0
        if end > len(filled):
            warnings.warn("Rows of empty cells or dashes count as rows of missing values.", stacklevel=2)
        held = [table[end:]] if end < len(table) else []
        if end:
            yield table[:end]
    if held:
        warnings.warn(f"{len(held[0])} empty row(s) at the end of the file are left out.", stacklevel=2)


def _infer(table: Any, names: list[str], source: Source, reader: ValueReader, stated: dict[str, Any]) -> Any:
    """The features `names`, of the kinds that the options have `stated` or else that the file shows."""
    # pandas and R write row labels under no name. In a sorted file they would give the target away.
    unnamed = any(source.header) and not source.header[0] and source.names[0] in set(names) - set(stated)
    if unnamed and len(table[0].unique()) == len(table):
        advice = "so it is left out. Give --number 1 or --text 1 to train on it."
        warnings.warn(f"The first column has no name and labels the rows, {advice}", stacklevel=2)
        names = names[1:]
    if not names or not len(table):
        raise ValueError("no values are left besides the target.")
    declared = {name: Column(name, "category") for name in source.categories} | stated
    columns = {name: declared[name] for name in names if name in declared}
    if source.separator:
        columns = {name: columns.get(name) or reader.infer(name, table[name]) for name in names}
    to_cast = [name for name in columns if source.separator or name in stated]  # Parquet keeps its types
    cast = reader.conform(table, to_cast, [columns[name] for name in to_cast], stated)
    features = {name: table[name] for name in names} | dict(zip(to_cast, cast.columns, strict=True))
    # A dictionary is categories to training, even if its values look like numbers.
    features |= {n: features[n].dictionary_encode() for n in columns if columns[n].kind == "category"}
    return pa.table(features)


def _complete(table: pa.Table, name: str, column: Column | None, reader: ValueReader) -> Any:
    """A target or weight column, which may have no gaps. Without a `column`, its cells decide its type."""
    if column is None:
        values = reader.labels(name, table[name]) if reader.separator else table[name]
    else:
        values = reader.conform(table, [name], [column], [name] if column.kind == "category" else [])[0]
    advice = " Give --text if it is a class's name." if column is None else ""
    problem = f"is a missing target or weight. Fill in or remove the row.{advice}"
    reader.refuse(name, table[name], values.is_null(nan_is_null=True), problem)
    return values.to_numpy()
