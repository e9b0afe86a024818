"""`boostcore predict`."""

import argparse
import csv
import io
import re
import sys
import warnings
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from boostcore._base.numerics import argmax
from boostcore._base.parameters import PARAMETER_NAMES
from boostcore._cli import options
from boostcore.model import Model
from boostcore.storage import load

_CELLS_PER_WRITE = 2_000_000
_FORMULA = re.compile(r"\s*[-+=@]")
_SIGNED_NUMBER = re.compile(r"[-+] ?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [options]"
    parser.add_argument("model", metavar="MODEL", type=Path, help="A file that `boostcore train` wrote.")
    parser.add_argument("file", metavar="FILE", type=Path, help="A CSV, TSV, Parquet or LIBSVM file.")
    parser.add_argument(
        "--probabilities", action="store_true", help="Add a column probability_LABEL for each class."
    )
    parser.add_argument(
        "--spreadsheet",
        action="store_true",
        help="Put ' before labels such as =1+1, which a spreadsheet would run as formulas.",
    )
    options.add_training_options(parser, exclude=set(PARAMETER_NAMES) - {"n_jobs"}, title="threads")
    options.add_file_options(parser, exclude=("text", "number"))


def run(args: argparse.Namespace) -> int:
    from boostcore.files import read_batches

    model = load(args.model)
    model.n_jobs = options.training_keywords(args).get("n_jobs")
    if args.probabilities and model.classes_ is None:
        raise ValueError(f"{args.model} is a regression model, so it has no --probabilities.")
    labels = [] if model.classes_ is None else list(map(str, model.classes_.tolist()))
    # The prefix also keeps a spreadsheet from running a class's name.
    header = ["prediction", *(f"probability_{label}" for label in labels if args.probabilities)]
    labels = _for_output(labels, args.spreadsheet)
    batches = read_batches(args.file, model.schema.columns, options.read_options(args), model.notation)
    first = list(islice(batches, 1))  # a file that cannot be read gives no output at all
    line = io.StringIO()
    csv.writer(line).writerow(header)
    sys.stdout.buffer.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
    if labels:  # `predict` then gives each label's position
        model = replace(model, classes_=np.arange(len(labels)))
    step = max(_CELLS_PER_WRITE // max(len(labels), 1), 1)
    for X in chain(first, batches):
        for start in range(0, X.shape[0], step):
            _write_rows(model, X[start : start + step], labels, args.probabilities)
    return 0


def _for_output(labels: list[str], escape: bool) -> list[str]:
    """Labels are data for the next program, so they change only on request."""
    formulas = {label for label in labels if _FORMULA.match(label) and not _SIGNED_NUMBER.fullmatch(label)}
    if formulas and not escape:
        warnings.warn(
            f"a spreadsheet would run the label {min(formulas)!r} as a formula. Give --spreadsheet if the "
            "output is for one.",
            stacklevel=2,
        )
    return ["'" + label if escape and label in formulas else label for label in labels]


def _write_rows(model: Model, X: Any, labels: list[str], with_probabilities: bool) -> None:
    import pyarrow as pa
    import pyarrow.csv

    if with_probabilities:
        [(probabilities, ranking)] = model.outputs_at(model.schema.encode(X), [model.n_rounds])
        columns = [argmax(ranking), *probabilities]
    else:
        columns = [model.predict(X)]
    if labels:
        columns[0] = pa.array(labels).take(columns[0])
    # Arrow quotes either every text cell or none.
    needs_quotes = any(re.search(r'[,;"\t\r\n]|^$', label) for label in labels)
    style = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, names=[""] * len(columns)), text, style)
    sys.stdout.buffer.write(text.getvalue())
    sys.stdout.buffer.flush()
