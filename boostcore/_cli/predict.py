"""`boostcore predict`."""

import argparse
import csv
import io
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from boostcore._base.atomic import open_atomically
from boostcore._base.numerics import argmax
from boostcore._base.parameters import PARAMETER_NAMES
from boostcore._base.spreadsheet import escape_formula
from boostcore._cli import data, options
from boostcore.inputs import UnseenLevels
from boostcore.model import Model
from boostcore.storage import load

_CELLS_PER_WRITE = 2_000_000
_PARQUET_SUFFIXES = (".parquet", ".pq")
_CSV_SUFFIXES = (".csv", ".txt", "")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="A file that `boostcore train` wrote.")
    add("file", metavar="FILE", type=Path, help="A CSV, TSV, ARFF, Parquet or LIBSVM file.")
    add("--output", metavar="FILE", type=Path, help="A .csv or .parquet file. Default: standard output.")
    add("--probabilities", action="store_true", help="Add a column probability_LABEL for each class.")
    add = parser.add_argument_group("labels in CSV").add_mutually_exclusive_group().add_argument
    add("--spreadsheet", action="store_true", help="Put ' before labels such as =1+1. This is the default.")
    add("--verbatim", action="store_true", help="Write exact labels, even those a spreadsheet would run.")
    options.add_training_options(parser, exclude=set(PARAMETER_NAMES) - {"n_jobs"}, title="threads")
    options.add_file_options(parser, exclude=("text", "number"))


def run(args: argparse.Namespace) -> int:
    from boostcore.files import read_batches

    suffix = args.output.suffix.lower() if args.output else ""
    if suffix not in _CSV_SUFFIXES + _PARQUET_SUFFIXES:
        raise ValueError(f"--output {args.output} must end in .csv or .parquet, which chooses the format.")
    data.check_outputs({"output": args.output} if args.output else {}, [args.model, args.file])
    model = load(args.model)
    model.n_jobs = options.training_keywords(args).get("n_jobs")
    if args.probabilities and model.classes_ is None:
        raise ValueError(f"{args.model} is a regression model, so it has no --probabilities.")
    labels = [] if model.classes_ is None else list(map(str, model.classes_.tolist()))
    # The prefix also keeps a spreadsheet from running a class's name.
    header = ["prediction", *(f"probability_{label}" for label in labels if args.probabilities)]
    batches = read_batches(args.file, model.schema.columns, options.read_options(args), model.notation)
    first = list(islice(batches, 1))  # a file that cannot be read gives no output at all
    parts = _predict(model, chain(first, batches), args.probabilities)
    with open_atomically(args.output) if args.output else nullcontext(sys.stdout.buffer) as file:
        if suffix in _PARQUET_SUFFIXES:
            _write_parquet(file, header, parts, model.classes_)
        else:
            _write_csv(file, header, parts, labels if args.verbatim else _escape(labels, args.spreadsheet))
    return 0


def _predict(model: Model, batches: Iterable[Any], with_probabilities: bool) -> Iterator[list[Any]]:
    """The output's columns, some rows at a time. A class is given as its position among the classes."""
    step = max(_CELLS_PER_WRITE // (1 if model.classes_ is None else len(model.classes_)), 1)
    unseen = UnseenLevels()
    for X in batches:
        for start in range(0, X.shape[0], step):
            matrix = model.schema.encode(X[start : start + step], unseen)
            [(outputs, ranking)] = model.outputs_at(matrix, [model.n_rounds])
            if model.classes_ is None:
                yield list(outputs)
            else:
                yield [argmax(ranking), *(outputs if with_probabilities else ())]
    unseen.warn(model.schema.columns)


def _escape(labels: list[str], was_asked_for: bool) -> list[str]:
    changed = [label for label in labels if escape_formula(label) != label]
    if changed and not was_asked_for:
        warnings.warn(
            f"labels such as {changed[0]!r} are written with ' in front, so that no spreadsheet runs them. "
            "For exact labels, give --verbatim or --output FILE.parquet.",
            stacklevel=2,
        )
    return list(map(escape_formula, labels))


def _write_csv(file: IO[bytes], header: list[str], parts: Iterable[list[Any]], labels: list[str]) -> None:
    import pyarrow as pa
    import pyarrow.csv

    line = io.StringIO()
    csv.writer(line).writerow(header)
    file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
    # Arrow quotes either every text cell or none.
    needs_quotes = any(re.search(r'[,;"\t\r\n]|^$', label) for label in labels)
    style = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    for first, *rest in parts:
        table = pa.table([pa.array(labels).take(first) if labels else first, *rest], names=header)
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(table, text, style)
        file.write(text.getvalue())
        file.flush()


def _write_parquet(
    file: IO[bytes], header: list[str], parts: Iterable[list[Any]], classes: np.ndarray | None
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    labels = pa.array(np.empty(0) if classes is None else classes)
    schema = pa.schema([(header[0], labels.type), *((name, pa.float64()) for name in header[1:])])
    with pq.ParquetWriter(file, schema) as writer:
        for first, *rest in parts:
            writer.write_table(pa.table([labels.take(first) if len(labels) else first, *rest], schema=schema))
