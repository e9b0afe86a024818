"""The two ways in: a whole file with its target for training, and batches for prediction."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files import _libsvm as libsvm
from boostcore.files._columns import default_name, find, match_model
from boostcore.files._options import ReadOptions
from boostcore.files._sources import Source, blocks, open_source, opened
from boostcore.files._values import ValueReader, holds_numbers, matches
from boostcore.inputs import Column, Notation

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
            return *libsvm.parse("".join(blocks(file, options)), columns), None, Notation()
        if target is None:
            raise ValueError("give --target, the name or position of the column to predict (-1 is the last).")
        source = open_source(file, form, options, [str(target)], _levels(columns or ()))
        if len(source.names) == 1:
            raise ValueError("it has only one column. Give --separator, or --format if it is no CSV file.")
        table, reader = _whole_table(source), ValueReader(options, source.separator, notation)
        target = find(target, table.column_names, "--target")
        weight = None if weight is None else find(weight, table.column_names, "--weight")
        if weight == target:
            raise ValueError(f"the column {target!r} cannot be both --target and --weight.")
        left_out = {target, *filter(None, [weight]), *_named(options.ignore, source, "--ignore")}
        if columns is None:
            X = _infer_features(table, source, reader, options, left_out)
        else:
            X = _conform(table, _match(source, columns, left_out), columns, reader)
        y = _read_target(table, target, source, reader, options, classes)
        weights = _complete(table, weight, Column(weight), reader) if weight else None
        return X, y, weights, reader.notation()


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
            matrices = (libsvm.parse(block, columns)[0] for block in blocks(file, options))
            yield from (X for X in matrices if X.shape[0])
            return
        source = open_source(file, form, options, [column.name or "" for column in columns], _levels(columns))
        names = _match(source, columns, _named(options.ignore, source, "--ignore"))
        reader = ValueReader(options, source.separator, notation)
        for table in _without_empty_end(source):
            yield _conform(table, names, columns, reader)
            reader.rows_above += len(table)


def _levels(columns: Sequence[Column]) -> set[str]:
    return {str(level) for column in columns for level in column.levels}


def _named(wanted: Sequence[str], source: Source, option: str) -> set[str]:
    return {find(name, source.names, option) for name in wanted}


def _match(source: Source, columns: Sequence[Column], left_out: set[str]) -> list[str]:
    return match_model([column.name or "" for column in columns], source.names, any(source.header), left_out)


def _is_text(cells: Any) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _filled_rows(table: pa.Table, source: Source) -> np.ndarray:
    filled = np.full(len(table), source.separator is None)
    for cells in table.columns:
        if not filled.all():
            filled |= np.asarray(pc.not_equal(cells, ""))
    return filled


def _whole_table(source: Source) -> pa.Table:
    tables = [t if (rows := _filled_rows(t, source)).all() else t.filter(rows) for t in source.tables]
    if not sum(map(len, tables)):
        raise ValueError("the file has no rows.")
    table = pa.concat_tables(tables)
    # A separator at the end of every line makes a column with no name and no values.
    unnamed = [name for name, written in zip(source.names, source.header, strict=True) if not written]
    empty = [name for name in unnamed if any(source.header) and table[name].unique().to_pylist() == [""]]
    source.names = [name for name in source.names if name not in empty]
    return table.select(source.names)


def _without_empty_end(source: Source) -> Iterator[pa.Table]:
    """Rows such as ,,, keep their place, so that predictions line up; only those at the end are dropped."""
    held: list[pa.Table] = []
    for table in source.tables:
        table = pa.concat_tables([*held, table])
        filled = np.flatnonzero(_filled_rows(table, source))
        end = filled[-1] + 1 if len(filled) else 0
        if end > len(filled):
            warnings.warn("Rows with every cell empty are predicted as rows of missing values.", stacklevel=2)
        held = [table[end:]] if end < len(table) else []
        if end:
            yield table[:end]
    if held:
        warnings.warn(f"{len(held[0])} empty row(s) at the end of the file are left out.", stacklevel=2)


def _infer_features(
    table: pa.Table, source: Source, reader: ValueReader, options: ReadOptions, left_out: set[str]
) -> pa.Table:
    numbers, texts = _named(options.numbers, source, "--number"), _named(options.text, source, "--text")
    if source.names[0] not in left_out | numbers | texts and _starts_with_row_labels(table, source):
        advice = "Give --number 1 or --text 1 to train on it."
        warnings.warn(
            f"The first column has no name and labels the rows, so it is left out. {advice}", stacklevel=2
        )
        left_out = left_out | {source.names[0]}
    features, known = {}, {}
    for name, cells in zip(source.names, table.columns, strict=True):
        if name in left_out:
            continue
        features[name] = cells
        if name in numbers | texts:
            known[name] = Column(name, "category" if name in texts else "number")
        elif source.separator:
            known[name] = reader.infer(name, cells)
    if not features:
        raise ValueError("no column is left besides the target.")
    if source.separator and (first := source.names[0]) not in texts:
        is_total = matches(table[first], "(?:grand )?totals?:?")
        if is_total[-1].as_py() and pc.sum(is_total).as_py() == 1:
            reader.refuse(first, table[first], is_total, "starts a row of totals. Remove it, or give --text.")
    text = {name: features[name].cast(pa.string()) for name in known}
    reader.settle_mark((name, text[name]) for name in known if known[name].kind == "number")
    features |= {name: reader.cast(name, text[name], known[name], name in texts) for name in known}
    features |= {name: features[name].dictionary_encode() for name in texts & features.keys()}
    if len(left_out) > 1 and not any(source.header):
        # Prediction finds the target by the gap in the default names, and other columns would leave gaps too.
        features = {name.replace("column", "field"): cells for name, cells in features.items()}
    return pa.table(features)


def _starts_with_row_labels(table: pa.Table, source: Source) -> bool:
    """As pandas and R write them. In a sorted file they would give the target away."""
    return any(source.header) and not source.header[0] and len(table[0].unique()) == len(table)


def _conform(table: pa.Table, names: list[str], columns: Sequence[Column], reader: ValueReader) -> pa.Table:
    pairs = list(zip(names, columns, strict=True))
    reader.settle_mark((n, table[n]) for n, column in pairs if holds_numbers(column) and _is_text(table[n]))
    arrays = [_as_column(name, table[name], column, reader) for name, column in pairs]
    return pa.table(arrays, names=[column.name or default_name(i) for i, column in enumerate(columns)])


def _as_column(name: str, cells: Any, column: Column, reader: ValueReader, literal: bool = False) -> Any:
    """Parquet's stored types are kept, unless the model knows the column as text."""
    if _is_text(cells) or literal or any(isinstance(level, str) for level in column.levels):
        return reader.cast(name, cells.cast(pa.string()), column, literal)
    return cells


def _read_target(
    table: pa.Table, name: str, source: Source, reader: ValueReader, options: ReadOptions, classes: Any
) -> np.ndarray:
    if classes is not None:
        column = Column(name, "category", tuple(classes)) if len(classes) else Column(name)
        return _complete(table, name, column, reader)
    if name in _named(options.numbers, source, "--number"):
        return _complete(table, name, Column(name), reader)
    if name in _named(options.text, source, "--text"):
        return _complete(table, name, Column(name, "category"), reader, literal=True)
    labels = reader.labels(name, table[name]) if source.separator else table[name]
    return _without_gaps(name, table[name], labels, reader, "Give --text if it is a class's name.")


def _complete(table: pa.Table, name: str, column: Column, reader: ValueReader, literal: bool = False) -> Any:
    if holds_numbers(column) and _is_text(table[name]):
        reader.settle_mark([(name, table[name])])
    values = _as_column(name, table[name], column, reader, literal)
    return _without_gaps(name, table[name], values, reader, "Or it is a new class." if column.levels else "")


def _without_gaps(name: str, cells: Any, values: Any, reader: ValueReader, advice: str) -> Any:
    problem = f"is a missing target or weight. Fill in or remove the row. {advice}".strip()
    reader.refuse(name, cells, values.is_null(nan_is_null=True), problem)
    return values.to_numpy()
