"""The two ways in: a whole file with its target for training, and batches for prediction."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files import _libsvm as libsvm
from boostcore.files._columns import find, named
from boostcore.files._observations import blank_rows, refuse_summary, without_valueless_rows
from boostcore.files._options import ReadOptions
from boostcore.files._sources import Source, blocks, open_source, opened
from boostcore.files._values import ValueReader
from boostcore.inputs import Column, Notation
from boostcore.inputs._text import DASHES

FilePath = str | os.PathLike[str]
_DEFAULTS = ReadOptions()


class Roles(NamedTuple):
    """The columns that are no features, by name or position, under the names of their options."""

    target: Sequence[str | int] = ()
    weight: Sequence[str | int] = ()
    offset: Sequence[str | int] | None = ()  # None: those that the model's notation names
    groups: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()  # these may be features too

    def expected(self, notation: Notation | None) -> list[str]:
        remembered = notation.offsets if notation else ()
        return [str(name) for wanted in self for name in (remembered if wanted is None else wanted)]

    def found(self, source: Source, notation: Notation | None) -> dict[str, list[str]]:
        """Each role's columns, by their names in the file."""
        found = {
            role: [find(name, source.names, f"--{role}") for name in wanted or ()]
            for role, wanted in self._asdict().items()
        }
        for name in notation.offsets if notation and self.offset is None else ():
            if not (column := named(name, source.names)):
                raise ValueError(
                    f"the model was trained with an offset from the column {name!r}, which is missing. "
                    "Name another with --offset COLUMN, or give --no-offset for an offset of zero."
                )
            found["offset"].append(column)
        for name in found["target"]:
            if again := [role for role, names in found.items() for other in names if other == name][1:]:
                raise ValueError(f"--target names the column {name!r}, and --{again[0]} names it again.")
        return found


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
    roles = Roles([] if target is None else [target], [] if weight is None else [weight])
    rows, notation = read_rows(path, roles, options, columns, classes, notation)
    return rows["X"], np.asarray(rows["y"]), rows.get("sample_weight"), notation


def read_rows(
    path: FilePath,
    roles: Roles,
    options: ReadOptions,
    columns: Sequence[Column] | None = None,
    classes: Sequence[Any] | None = None,
    notation: Notation | None = None,
) -> tuple[dict[str, Any], Notation]:
    """`read_examples` for all roles, with the rows as keywords for `train`."""
    with opened(Path(path), options) as (file, form):
        if form == "libsvm":
            if options.text or options.ignore:
                raise ValueError("--text and --ignore do not apply to LIBSVM files.")
            _refuse_in_libsvm(roles._replace(target=roles.target[1:]))
            X, y = libsvm.parse("".join(blocks(file, options)), columns, options.skip)
            return {"X": X, "y": y}, Notation()
        if not roles.target:
            raise ValueError("give --target, a column's name or position (-1: the last), or --format libsvm.")
        source = open_source(file, form, options, columns or (), roles.expected(notation))
        if len(source.names) == 1:
            raise ValueError("it has only one column. Give --separator, or --format if it is no CSV file.")
        table, reader = _whole_table(source), ValueReader(options, source.separator, notation)
        found = roles.found(source, notation)
        target, left_out = found["target"][0], source.named(options.ignore, "--ignore").union(*found.values())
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
        rows = {"X": X} | _read_roles(table, found, stated, reader)
        if not found["offset"]:
            return rows, reader.notation()
        # A position would not do, since a file to predict may lack the target.
        are_named = set(found["offset"]) <= set(source.header)
        return rows, replace(reader.notation(), offsets=tuple(found["offset"]) if are_named else ())


def read_batches(
    path: FilePath,
    columns: Sequence[Column],
    options: ReadOptions = _DEFAULTS,
    notation: Notation | None = None,
) -> Iterator[Any]:
    """Yield the file's rows in order, a batch at a time, as the model's `columns` in the model's order.

    A fault is raised when its batch is reached. A table with no rows yields nothing.
    """
    return (X for X, _, _ in read_carrying(path, Roles(), options, columns, notation) if X.shape[0])


def read_carrying(
    path: FilePath, roles: Roles, options: ReadOptions, columns: Sequence[Column], notation: Notation | None
) -> Iterator[tuple[Any, np.ndarray | None, pa.Table]]:
    """`read_batches` with each batch's offset and kept columns. A file with no rows gives an empty batch."""
    with opened(Path(path), options) as (file, form):
        if form == "libsvm":
            _refuse_in_libsvm(roles)
            line = options.skip
            for block in blocks(file, options):
                yield libsvm.parse(block, columns, line)[0], None, pa.table({})
                line += block.count("\n")
            return
        source = open_source(file, form, options, columns, roles.expected(notation))
        found = roles.found(source, notation)
        left_out = source.named(options.ignore, "--ignore").union(found["offset"])
        names = source.match(columns, left_out, found["keep"])
        reader = ValueReader(options, source.separator, notation)
        for table in _without_empty_end(source, columns):
            kept = {name: table[name] for name in found["keep"]}
            if source.separator:
                kept = {name: pc.if_else(pc.equal(cells, ""), None, cells) for name, cells in kept.items()}
            table = source.composed(table.select(dict.fromkeys(names + found["offset"])))
            X = reader.conform(table, names, columns)
            yield X, _read_roles(table, found, {}, reader).get("offset"), pa.table(kept)
            reader.rows_above += len(table)
        if not reader.rows_above:
            kept = {name: pa.array([], source.types.get(name, pa.string())) for name in found["keep"]}
            yield np.empty((0, 0)), None, pa.table(kept)


def _refuse_in_libsvm(roles: Roles) -> None:
    for role, wanted in roles._asdict().items():
        if wanted is None or wanted:
            option = {"target": "A second --target", "offset": "An offset"}.get(role, f"--{role}")
            advice = ", or give --no-offset" if wanted is None else ""
            raise ValueError(
                f"{option} needs a column, which LIBSVM cannot name. Use CSV or Parquet{advice}."
            )


def _whole_table(source: Source) -> pa.Table:
    if not sum(map(len, tables := list(source.tables))):
        raise ValueError("the file has no rows.")
    table = pa.concat_tables(tables)
    # A separator at the end of every line makes a column with no name and no values.
    unnamed = [name for name, written in zip(source.names, source.header, strict=True) if not written]
    empty = [n for n in unnamed if table[n].unique().to_pylist() == [""]] if any(source.header) else []
    source.names = [name for name in source.names if name not in empty]
    return source.composed(table.select(source.names))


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


def _read_roles(
    table: pa.Table, found: dict[str, list[str]], stated: dict[str, Column], reader: ValueReader
) -> dict[str, Any]:
    """Targets, weights, offsets and groups, none of which may have gaps."""

    def complete(name: str, values: Any, advice: str = "") -> Any:
        role = next(role for role in found if name in found[role]).removesuffix("s")
        problem = f"is a missing {role}. Fill in or remove the row.{advice}"
        reader.refuse(name, table[name], values.is_null(nan_is_null=True), problem)
        return values

    def numbers(names: list[str]) -> list[Any]:
        values = reader.conform(table, names, list(map(Column, names))).columns
        return list(map(complete, names, values))

    def as_stated(name: str, column: Column) -> Any:
        is_text = name in stated and column.kind == "category"
        return complete(name, reader.conform(table, [name], [column], [name] if is_text else [])[0])

    rows, targets = {}, found["target"]
    if len(targets) > 1:
        try:
            rows["y"] = pa.table(numbers(targets), names=targets)
        except ValueError as error:
            raise ValueError(f"several targets must be numbers, or true and false. In {error}") from None
    for name in targets if len(targets) == 1 else ():
        if name in stated:
            y = as_stated(name, stated[name])
        else:
            y = reader.labels(name, table[name]) if reader.separator else table[name]
            complete(name, y, " Give --text if it is a class's name.")
        rows["y"] = y if getattr(y.type, "ordered", False) else y.to_numpy()  # NumPy would lose the order
    for name in found["weight"]:
        rows["sample_weight"] = numbers([name])[0].to_numpy()
    for name in found["groups"]:
        rows["groups"] = as_stated(name, stated.get(name, Column(name, "category")))
    if found["offset"]:
        offsets = [values.cast(pa.float64(), safe=False) for values in numbers(found["offset"])]
        for name, values in zip(found["offset"], offsets, strict=True):
            reader.refuse(name, table[name], pc.is_inf(values), "is an infinite offset.")
        rows["offset"] = np.column_stack(offsets)
    return rows
