"""The files of `train` and `compare`: the rows that they read, and the paths that they will write."""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from boostcore._cli import options
from boostcore.inputs import Notation, Schema
from boostcore.model import Model


def add_column_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", metavar="COLUMN", help="The column to predict: a name, or a position (1 first, -1 last).")
    add("--weight", metavar="COLUMN", help="A column of row weights.")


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
    args: argparse.Namespace, held_out: Sequence[Path], regression: bool, init_model: Model | None = None
) -> tuple[dict[str, Any], list[tuple[Any, ...]], Notation]:
    """FILE's rows as keywords for training, the `held_out` files' rows read alike, and FILE's notation."""
    from boostcore.files import read_examples

    def examples(path: Path, **known: Any) -> tuple[Any, Any, Any, Notation]:
        return read_examples(path, args.target, options.read_options(args), weight=args.weight, **known)

    # With no classes the target is read as numbers, and with None the file decides.
    known: dict[str, Any] = {"columns": None, "classes": [] if regression else None}
    if init_model is not None:
        classes = [] if init_model.classes_ is None else init_model.classes_.tolist()
        known = {"columns": init_model.schema.columns, "classes": classes, "notation": init_model.notation}
    X, y, weights, notation = examples(args.file, **known)
    rows = {"X": X, "y": y, "sample_weight": weights}
    if not held_out:
        return rows, [], notation
    if init_model is None:
        known["columns"] = Schema.infer(X, getattr(args, "categorical_features", None))[0].columns
        known["classes"] = [] if y.dtype.kind in "iuf" else list(set(y.tolist()))
    return rows, [examples(path, **known | {"notation": notation})[:3] for path in held_out], notation
