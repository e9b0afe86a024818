"""`boostcore compare`."""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

from boostcore import plots
from boostcore.checks import check_integer
from boostcore.cli import options
from boostcore.comparison import compare, tables
from boostcore.comparison.candidates import TASKS, grid_values, stated_task
from boostcore.inputs import Schema

_OUTPUTS = {"csv": "the table", "json": "the table and all P-values", "html": "a report with plots"}
_GRIDS = {
    "max_leaf_nodes": "Leaves in a tree, the same for every loss. Default: 20.",
    "learning_rate": "Shrinkage of each round. Default: each loss's own.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE --target COLUMN] [options]"
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, nargs="?", help="A data file. Default: the Letter data.")
    add("--target", metavar="COLUMN", help="The column to predict: a name, or a position (1 first, -1 last).")
    add("--weight", metavar="COLUMN", help="A column of row weights.")
    add("--task", choices=TASKS, help="Default: from the losses, or else from the target.")
    listed: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--losses", metavar="NAME", help="Default: every installed loss that fits the target.", **listed)
    add("--peers", action="store_true", help="Add LightGBM, XGBoost and scikit-learn where installed.")
    for name, text in _GRIDS.items():
        options.add_option(parser, name, metavar="VALUE", help=f"{text} Several make a grid.", **listed)
    add("--workers", type=int, default=1, metavar="N", help="Processes that train side by side. Default: 1.")
    rows = parser.add_argument_group("test rows").add_mutually_exclusive_group()
    rows.add_argument("--test", metavar="FILE", type=Path, help="Test on these rows, which are like FILE's.")
    options.add_option(rows, "test_fraction", type=float, metavar="SHARE", help="Default: 0.25, by class.")
    rows.add_argument("--folds", type=int, metavar="N", help="Cross-validate on this many folds.")
    output = parser.add_argument_group("output")
    for name, content in _OUTPUTS.items():
        output.add_argument(f"--{name}", metavar="FILE", type=Path, help=f"Write {content}.")
    options.add_training_options(parser, exclude=("loss", *_GRIDS))
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    import joblib

    keywords = options.training_keywords(args)
    keywords |= {name: _grid(args, name) for name in _GRIDS}
    outputs = {name: path for name in _OUTPUTS if (path := getattr(args, name))}
    _check_outputs(outputs, [args.file, args.test])
    if args.html:
        plots.require_matplotlib()
    n_workers = check_integer("--workers", args.workers, 1, 1024)
    if data := _read(args):
        keywords = options.match_class_weight(keywords, data["y"])
    keywords |= {name: getattr(args, name) for name in ("task", "peers", "folds", "test_fraction")}
    with joblib.parallel_config(n_jobs=n_workers):
        comparison = compare(**data, losses=_split(args.losses), curves=bool(args.html), **keywords)
    try:
        print(tables.as_text(comparison, max(80, min(shutil.get_terminal_size().columns, 100))), flush=True)
    finally:  # a closed pipe must not cost the files
        for name, path in outputs.items():
            getattr(comparison, f"to_{name}")(path)
    if all(result.failure for result in comparison):
        raise ValueError("every loss failed.")
    return 0


def _split(words: list[str] | None) -> list[str] | None:
    """People type lists with spaces, commas or both."""
    return words and " ".join(words).replace(",", " ").split()


def _grid(args: argparse.Namespace, name: str) -> list[Any] | None:
    words = _split(getattr(args, name))
    if words is None:
        return None
    try:
        return grid_values(name, map(options.parse_value, words))
    except TypeError as error:
        raise ValueError(str(error)) from None


def _check_outputs(outputs: dict[str, Path], inputs: list[Path | None]) -> None:
    """Fail now rather than after the fits."""
    taken = {path.resolve() for path in inputs if path}
    for name, path in outputs.items():
        if path.resolve() in taken:
            raise ValueError(f"--{name} {path} is another file of this run, and would be overwritten.")
        taken.add(path.resolve())
        try:
            if path.is_file() or path.is_dir():
                path.open("ab").close()
            if path.is_file() or not path.exists():
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise ValueError(f"cannot write --{name} {path}: {error.strerror}") from None


def _read(args: argparse.Namespace) -> dict[str, Any]:
    """The data arguments of `compare`. The test file is read as the training file was."""
    if args.file is None:
        if args.target or args.test or args.weight:
            raise ValueError("--target, --test and --weight need a FILE to train on.")
        return {}
    from boostcore.files import read_examples

    def read(path: Path, **known: Any) -> tuple[Any, Any, Any]:
        return read_examples(path, args.target, options.read_options(args), weight=args.weight, **known)

    # No classes means that the target is read as numbers, however they are written.
    classes: list[Any] | None = [] if stated_task(_split(args.losses), args.task) == "regression" else None
    X, y, weights = read(args.file, classes=classes)
    data = {"X": X, "y": y, "sample_weight": weights, "title": args.file.name}
    if args.test:
        classes = list(set(y.tolist())) if y.dtype.kind in "OU" else []
        data["test_set"] = read(args.test, columns=Schema.infer(X)[0].columns, classes=classes)
    return data
