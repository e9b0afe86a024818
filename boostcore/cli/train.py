"""`boostcore train`."""

import argparse
import sys
import tempfile
from itertools import count
from pathlib import Path
from typing import Any

import boostcore
from boostcore.cli import options
from boostcore.inputs import Schema
from boostcore.model import Model
from boostcore.parameters import Parameters
from boostcore.registry import resolve_loss


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN --output MODEL [options]"
    parser.add_argument("file", metavar="FILE", type=Path, help="A CSV, TSV, Parquet or LIBSVM file.")
    parser.add_argument(
        "--target", metavar="COLUMN", help="The column to predict: a name, or a position (1 first, -1 last)."
    )
    parser.add_argument("--output", metavar="MODEL", type=Path, required=True, help="The file to write.")
    parser.add_argument("--weight", metavar="COLUMN", help="A column of row weights.")
    options.add_option(
        parser, "eval_file", metavar="FILE", type=Path, help="Rows like FILE's, to measure each round."
    )
    options.add_option(parser, "init_model", metavar="MODEL", type=Path, help="A model to add rounds to.")
    options.add_training_options(parser)
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    keywords = options.training_keywords(args)
    _check_output(args.output, [args.file, args.eval_file])
    init_model = boostcore.load(args.init_model) if args.init_model else None
    data = _read(args, keywords, init_model)
    keywords = options.match_class_weight(keywords, data["y"])
    try:
        model = boostcore.train(**data, **keywords, init_model=init_model)
    except KeyboardInterrupt as interrupt:
        finished = getattr(interrupt, "model", None)
        if finished and finished.n_rounds > (init_model.n_rounds if init_model else 0):
            _save_beside(finished, args.output)
        raise
    model.save(args.output)
    print(_summary(model, len(data["y"]), args.output))
    return 0


def _check_output(output: Path, inputs: list[Path | None]) -> None:
    """Fail now rather than after a long fit."""
    if output.is_dir():
        raise ValueError(f"--output {output} is a folder. Give a file's name.")
    if output.exists() and any(path and output.samefile(path) for path in inputs):
        raise ValueError(f"--output {output} is a data file of this run, and would be overwritten.")
    try:
        tempfile.TemporaryFile(dir=output.resolve().parent).close()
    except OSError as error:
        raise ValueError(f"cannot write --output {output}: {error.strerror}") from None


def _read(args: argparse.Namespace, keywords: dict[str, Any], init_model: Model | None) -> dict[str, Any]:
    """The data arguments of `train`. The eval file is read as the training file was."""
    from boostcore.files import read_examples

    def read(path: Path, columns: Any, classes: Any) -> tuple[Any, Any, Any]:
        settings = options.read_options(args)
        return read_examples(
            path, args.target, settings, weight=args.weight, columns=columns, classes=classes
        )

    classes: list[Any] | None  # none for regression, and None if the file decides them
    if init_model is None:
        loss, _ = resolve_loss(keywords.get("loss", Parameters.loss), keywords.get("loss_params"))
        columns, classes = None, [] if loss.is_regression else None
    else:
        columns = init_model.schema.columns
        classes = [] if init_model.classes_ is None else init_model.classes_.tolist()
    X, y, weights = read(args.file, columns, classes)
    data = {"X": X, "y": y, "sample_weight": weights}
    if args.eval_file:
        columns = columns or Schema.infer(X)[0].columns
        data["eval_set"] = read(
            args.eval_file, columns, list(set(y.tolist())) if classes is None else classes
        )
    return data


def _save_beside(model: Model, output: Path) -> None:
    """An unfinished model takes a new name, so it replaces nothing and is not taken for the finished one."""
    names = (Path(f"{output}.interrupted{number if number > 1 else ''}") for number in count(1))
    path = next(name for name in names if not name.exists())
    model.save(path)
    print(
        f"\nSaved the {model.n_rounds} finished rounds to {path}. --init-model continues from them.",
        file=sys.stderr,
    )


def _summary(model: Model, n_rows: int, output: Path) -> str:
    kinds = [column.kind for column in model.schema.columns.non_numbers.values()]
    features = f"{model.n_features_in_:,} features ({kinds.count('category'):,} categorical)"
    target = "regression" if model.classes_ is None else f"{len(model.classes_):,} classes"
    lines = {
        "data": f"{n_rows:,} rows, {features}, {target}",
        "model": f"{model.origin.name}, {model.n_rounds:,} rounds, {model.n_trees:,} trees",
        "stopped": model.stop_reason,
    }
    for name in ("train_loss", "eval_loss", "eval_error"):
        if len(model.history.get(name, ())):
            lines[name.replace("_", " ")] = f"{model.history[name][-1]:.6g}"
    return "\n".join(f"{name:<12}{text}" for name, text in (lines | {"saved": output}).items())
