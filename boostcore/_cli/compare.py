"""`boostcore compare`."""

import argparse
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from boostcore._base.checks import check_integer
from boostcore._base.metrics import FORMULAS
from boostcore._cli import data, options
from boostcore.comparison import _tables as tables
from boostcore.comparison import compare
from boostcore.comparison._candidates import grid_values, stated_task
from boostcore.comparison._plots import require_matplotlib
from boostcore.inputs import CLASSIFICATION, TASKS

_OUTPUTS = {"csv": "the table", "json": "the table and all P-values", "html": "a report with plots"}
_GRIDS = {
    "max_leaf_nodes": "Leaves in a tree. Default: 20 for every loss, or tuned.",
    "learning_rate": "Shrinkage of each round. Default: each loss's own, or tuned.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE --target COLUMN] [options]"
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, nargs="?", help="A data file. Default: the Letter data.")
    data.add_column_options(parser)
    add("--task", choices=TASKS, help="Default: from the losses, or else from the target.")
    listed: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--losses", metavar="NAME", help="Default: every installed loss that fits the target.", **listed)
    add("--peers", action="store_true", help="Add LightGBM, XGBoost, CatBoost and scikit-learn if installed.")
    for name, text in _GRIDS.items():
        options.add_option(parser, name, metavar="VALUE", help=f"{text} Several make a grid.", **listed)
    add(
        "--tuning",
        metavar="off|quick|thorough",
        help="How to tune each loss on the training rows; peers then keep their defaults. Default: off.",
    )
    add("--workers", type=int, default=1, metavar="N", help="Processes that train side by side. Default: 1.")
    rows = parser.add_argument_group("test rows").add_mutually_exclusive_group()
    rows.add_argument("--test", metavar="FILE", type=Path, help="Test on these rows, which are like FILE's.")
    options.add_option(rows, "test_fraction", type=float, metavar="SHARE", help="Default: 0.25, by class.")
    rows.add_argument("--folds", type=int, metavar="N", help="Cross-validate on this many folds.")
    output = parser.add_argument_group("output")
    for name, content in _OUTPUTS.items():
        output.add_argument(f"--{name}", metavar="FILE", type=Path, help=f"Write {content}.")
    ranks = f"The first ranks the results. One of {', '.join(FORMULAS)}. Default: error, or rmse."
    options.add_training_options(parser, exclude=("loss", "tuning", *_GRIDS), helps={"eval_metric": ranks})
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    import joblib

    keywords = options.training_keywords(args)
    keywords |= {name: _grid(args, name) for name in _GRIDS}
    keywords |= {"tuning": args.tuning} if args.tuning else {}
    outputs = {name: path for name in _OUTPUTS if (path := getattr(args, name))}
    data.check_outputs(outputs, [args.file, args.test])
    if args.html:
        require_matplotlib()
    n_workers = check_integer("--workers", args.workers, 1, 1024)
    rows: dict[str, Any] = {}
    if args.file:
        as_numbers = stated_task(_split(args.losses), args.task) not in (None, CLASSIFICATION)
        rows, test_sets, _ = data.read(args, [args.test] if args.test else [], as_numbers)
        keywords |= rows | {"test_set": test_sets[0] if test_sets else None, "title": args.file.name}
    elif args.target or args.test or args.weight or args.offset or args.groups:
        raise ValueError("--target, --test, --weight, --offset and --groups need a FILE to train on.")
    keywords = options.match_names(keywords, rows)
    keywords |= {name: getattr(args, name) for name in ("task", "peers", "folds", "test_fraction")}
    reword = partial(data.in_file_terms, file=args.file, held_out={"the test set": args.test})
    try:
        with joblib.parallel_config(n_jobs=n_workers):
            comparison = compare(losses=_split(args.losses), curves=bool(args.html), **keywords)
    except ValueError as error:
        raise ValueError(reword(str(error))) from error
    results = [replace(result, failure=result.failure and reword(result.failure)) for result in comparison]
    comparison = replace(comparison, results=results)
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
