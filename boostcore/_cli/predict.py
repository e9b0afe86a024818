"""`boostcore predict`."""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from boostcore import limits
from boostcore._base.atomic import open_atomically
from boostcore._base.numerics import argmax
from boostcore._base.parameters import PARAMETER_NAMES
from boostcore._cli import data, options
from boostcore.inputs import MULTILABEL, REGRESSION, UnseenLevels
from boostcore.model import Model
from boostcore.storage import load

_CELLS_PER_WRITE = 2_000_000
_MOST_EXPLAINED = 20_000
_PARQUET_SUFFIXES = (".parquet", ".pq")
_CSV_SUFFIXES = (".csv", ".txt", "")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="A file that `boostcore train` wrote.")
    add("file", metavar="FILE", type=Path, help="A CSV, TSV, ARFF, Parquet or LIBSVM file.")
    add("--output", metavar="FILE", type=Path, help="A .csv or .parquet file. Default: standard output.")
    add(
        "--probabilities", action="store_true", help="Add a column probability_LABEL for each class or label."
    )
    add("--explain", action="store_true", help="Add each score's base value and each feature's SHAP value.")
    keep = "A column of FILE, such as an ID, to copy to the output."
    options.add_option(parser, "keep", metavar="COLUMN", action="append", default=[], help=keep)
    data.add_offset_options(parser)
    add = parser.add_argument_group("text in CSV").add_mutually_exclusive_group().add_argument
    add("--spreadsheet", action="store_true", help="Put ' before text such as =1+1. This is the default.")
    add("--verbatim", action="store_true", help="Write the exact text, even if a spreadsheet would run it.")
    options.add_training_options(parser, exclude=set(PARAMETER_NAMES) - {"n_jobs"}, title="threads")
    options.add_file_options(parser, exclude=("text", "number"))


def run(args: argparse.Namespace) -> int:
    from boostcore._cli.writing import write_csv, write_parquet
    from boostcore.files._reading import Roles, read_carrying

    if args.output and args.output.suffix.lower() not in _CSV_SUFFIXES + _PARQUET_SUFFIXES:
        raise ValueError(f"--output {args.output} must end in .csv or .parquet, which chooses the format.")
    data.check_outputs({"output": args.output} if args.output else {}, [args.model, args.file])
    model = load(args.model)
    model.n_jobs = options.training_keywords(args).get("n_jobs")
    if args.probabilities and model.target.task == REGRESSION:
        raise ValueError(f"{args.model} is a regression model, so it has no --probabilities.")
    roles = Roles(offset=data.offset_columns(args, model), keep=args.keep)
    batches = read_carrying(
        args.file, roles, options.read_options(args), model.schema.columns, model.notation
    )
    tables = _predict(model, batches, args)
    first = next(tables)  # a file that cannot be read gives no output at all
    with open_atomically(args.output) if args.output else nullcontext(sys.stdout.buffer) as file:
        if _is_parquet(args.output):
            write_parquet(file, first.schema, chain([first], tables))
        else:
            write_csv(file, first.schema, chain([first], tables), args.verbatim, not args.spreadsheet)
    return 0


def _is_parquet(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() in _PARQUET_SUFFIXES


def _predict(model: Model, batches: Iterable[Any], args: argparse.Namespace) -> Iterator[Any]:
    """The output, some rows at a time. There is at least one table, so that there is a header."""
    import pyarrow as pa

    def joined(kept: Any, results: list[tuple[str, Any]]) -> Any:
        names, columns = zip(*zip(kept.column_names, kept.columns, strict=True), *results, strict=True)
        [(name, count)] = Counter(names).most_common(1)
        if count > 1:
            raise ValueError(f"the output would have {count} columns named {name!r}. Rename one in the file.")
        return pa.table(list(columns), names=names)

    def results(X: Any, offset: Any, unseen: UnseenLevels) -> list[tuple[str, Any]]:
        columns = _results(model, model.schema.encode(X, unseen), None if offset is None else offset.T, args)
        return columns + _explanations(model, X, offset) if args.explain else columns

    sample = results(np.full((1, model.n_features_in_), np.nan), None, UnseenLevels())
    step = max(_CELLS_PER_WRITE // max(len(sample), len(model.start)), 1)
    unseen, kept, n_rows = UnseenLevels(), pa.table({}), 0
    for X, offset, kept in batches:
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            yield joined(kept[rows], results(X[rows], None if offset is None else offset[rows], unseen))
        n_rows += X.shape[0]
    if not n_rows:
        yield joined(kept, [(name, column[:0]) for name, column in sample])
    unseen.warn(model.schema.columns)


def _results(model: Model, matrix: Any, offset: Any, args: argparse.Namespace) -> list[tuple[str, Any]]:
    """Columns with their names, whose prefixes also keep a spreadsheet from running the user's text."""
    import pyarrow as pa

    [(outputs, ranking)] = model.outputs_at(matrix, [model.n_rounds], offset)
    suffixes = _suffixes(model, len(outputs))
    if model.classes_ is not None:
        # Arrow would write the labels 1.0 and True as 1 and true.
        labels = model.classes_ if _is_parquet(args.output) else list(map(str, model.classes_.tolist()))
        results = [("prediction", pa.array(labels).take(argmax(ranking)))]
    else:
        values = (outputs > 0.5).astype(np.int64) if model.target.task == MULTILABEL else outputs
        results = [("prediction" + suffix, column) for suffix, column in zip(suffixes, values, strict=True)]
    if args.probabilities:
        results += zip(("probability" + suffix for suffix in suffixes), outputs, strict=True)
    return results


def _explanations(model: Model, X: Any, offset: Any) -> list[tuple[str, Any]]:
    """For each score, its base value and each feature's contribution."""
    n_scores = 1 if model.target.is_mirrored else len(model.start)
    limits.check_limit(
        "columns for --explain", n_scores * (model.schema.n_split_features + 1), _MOST_EXPLAINED
    )
    with warnings.catch_warnings(action="ignore"):  # the prediction gives the same ones
        explanation = model.explain(X, offset=offset)
    values = explanation.values.reshape(X.shape[0], -1, n_scores)
    base_values = explanation.base_values.reshape(-1, n_scores)
    columns, features = (
        [],
        [*(model.schema.names or range(model.n_features_in_)), *model.schema.derived_names],
    )
    # The one score of two classes speaks for the second.
    for score, suffix in enumerate(_suffixes(model, len(model.start))[-n_scores:]):
        names = (f"contribution_{name}{suffix and '_to'}{suffix}" for name in features)
        columns += [("base_value" + suffix, base_values[:, score])]
        columns += zip(names, values[:, :, score].T, strict=True)
    return columns


def _suffixes(model: Model, count: int) -> list[str]:
    return [""] if count == 1 else [f"_{name}" for name in model._output_names(count)]
