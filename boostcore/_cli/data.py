"""The files of `train` and `compare`: the rows that they read, and the paths that they will write."""

import argparse
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from boostcore._cli import options
from boostcore._training.data import EvalSet
from boostcore.inputs import Notation, Schema
from boostcore.model import Model

# Training's messages give advice in Python.
_SPELLINGS = {
    r"groups=\.\.\.": "--groups COLUMN",
    r'\b(loss|task)="([\w-]+)"': r"--\1 \2",
    r"(?<=is about, as in )\{.*": "--monotonic-cst NAME:CLASS=1",
}


def add_column_options(parser: argparse.ArgumentParser) -> None:
    target = "The column to predict: a name, or a position (1 first, -1 last)."
    options.add_option(parser, "target", metavar="COLUMN", action="append", default=[], help=target)
    parser.add_argument("--weight", metavar="COLUMN", help="A column of row weights.")
    parser.add_argument("--groups", metavar="COLUMN", help="Each row's group. Groups are held out whole.")
    add_offset_options(parser)


def add_offset_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    offset = "A known part of a score, such as the log of an exposure. A model remembers the column."
    options.add_option(group, "offset", metavar="COLUMN", action="append", default=[], help=offset)
    options.add_option(group, "no_offset", action="store_true", help="Take a model's offset to be zero.")


def offset_columns(args: argparse.Namespace, model: Model | None) -> list[str] | None:
    """None stands for those that the model remembers."""
    if args.offset or args.no_offset or model is None or not model.target.has_offset:
        return list(args.offset)
    if model.notation and model.notation.offsets:
        return None
    raise ValueError(
        "the model was trained with an offset, and has no column's name for it. "
        "Give --offset COLUMN, or --no-offset for an offset of zero."
    )


def check_outputs(outputs: Mapping[str, Path], inputs: Sequence[Path | None]) -> None:
    """Fail now rather than after a long fit. `outputs` has each path under its option's name."""
    taken = [path for path in inputs if path]
    for name, path in outputs.items():
        if any(_is_same(path, other) for other in taken):
            raise ValueError(f"--{name} {path} is another file of this run, and would be overwritten.")
        taken.append(path)
        if path.is_dir():
            raise ValueError(f"cannot write --{name} {path}: it is a folder. Give a file's name.")
        try:
            if path.is_file():
                path.open("ab").close()
            if path.is_file() or not path.exists():  # a pipe or a device is written in place
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise ValueError(f"cannot write --{name} {path}: {error.strerror}") from None


def _is_same(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


def read(
    args: argparse.Namespace, held_out: Sequence[Path], as_numbers: bool, init_model: Model | None = None
) -> tuple[dict[str, Any], list[EvalSet], Notation]:
    """FILE's rows as keywords for training, the `held_out` files' rows read alike, and FILE's notation."""
    from boostcore.files._reading import Roles, read_rows

    weight, groups = ([] if name is None else [name] for name in (args.weight, args.groups))
    roles = Roles(args.target, weight, offset_columns(args, init_model), groups)
    zero = {"offset": 0} if init_model and init_model.target.has_offset else {}  # for --no-offset

    def examples(path: Path, **known: Any) -> tuple[dict[str, Any], Notation]:
        rows, notation = read_rows(path, roles, options.read_options(args), **known)
        return zero | rows, notation

    # With no classes the target is read as numbers, and with None the file decides.
    known: dict[str, Any] = {"columns": None, "classes": [] if as_numbers else None}
    if init_model is not None:
        classes = [] if init_model.classes_ is None else init_model.classes_.tolist()
        known = {"columns": init_model.schema.columns, "classes": classes, "notation": init_model.notation}
    rows, notation = examples(args.file, **known)
    if held_out and init_model is None:
        known["columns"] = Schema.infer(rows["X"], getattr(args, "categorical_features", None))[0].columns
        y = np.asarray(rows["y"] if len(args.target) < 2 else 0)
        known["classes"] = [] if y.dtype.kind in "iuf" else list(set(y.tolist()))
    return (
        rows,
        [EvalSet(**examples(path, **known | {"notation": notation})[0]) for path in held_out],
        notation,
    )


def in_file_terms(message: str, file: Path, held_out: Mapping[str, Path]) -> str:
    """Training counts an array's rows from 0. `held_out` has the other files by what training calls them."""
    for where, path in held_out.items():
        if f"in {where}: " in message:
            message, file = message.replace(f"in {where}: ", f"in {path}: "), path
    for python, option in _SPELLINGS.items():
        message = re.sub(python, option, message)
    return re.sub(r"(?<=but )row (\d+)", lambda row: f"data row {int(row[1]) + 1} of {file}", message)
