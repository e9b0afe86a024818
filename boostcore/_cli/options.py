"""Options that several commands share: the training parameters, and how to read a file."""

import argparse
import ast
import csv
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from boostcore._base.metrics import FORMULAS
from boostcore._base.parameters import PARAMETER_NAMES, Parameters

if TYPE_CHECKING:
    from boostcore.files import ReadOptions

_WORDS = {"none": None, "true": True, "false": False}


def parse_value(text: str) -> Any:
    """An integer, a number, None, True or False if the text spells one, and otherwise the text."""
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return _WORDS.get(text.lower(), text)


def _parse_pair(text: str) -> tuple[str, Any]:
    key, equals, value = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key, parse_value(value)


def _parse_loss_parameter(text: str) -> tuple[str, Any]:
    """As a pair, but the value may be a list: anything in brackets, or numbers with commas between them."""
    key, value = _parse_pair(text)
    if not isinstance(value, str):
        return key, value
    with suppress(ValueError, SyntaxError, TypeError):
        if isinstance(items := ast.literal_eval(value), (list, tuple)):
            return key, list(items)
    if value.startswith("[") != value.endswith("]"):
        raise argparse.ArgumentTypeError(f"the list in {text!r} lacks a bracket. Write it without spaces")
    items = [parse_value(item.strip()) for item in value.strip("[]").split(",")]
    is_list = value.startswith("[") or all(isinstance(item, (int, float)) for item in items)
    return key, items if is_list else value


def _parse_class_weight(text: str) -> Any:
    return text if text == "balanced" else _parse_pair(text)


def _parse_directions(text: str) -> list[Any]:
    """Names may hold commas, so only one that follows a direction starts another pair."""
    return [text] if text == "none" else list(map(_parse_pair, re.split(r"(?<==[01]),|(?<==[-+]1),", text)))


# Parameters that are not one plain value. `Parameters` checks all values, so none is checked here.
_FORMS: dict[str, dict[str, Any]] = {
    "loss": {"metavar": "NAME", "help": "One of the names that `boostcore losses` lists."},
    "loss_params": {"metavar": "KEY=VALUE", "type": _parse_loss_parameter, "action": "append"},
    "class_weight": {"metavar": "balanced|LABEL=WEIGHT", "type": _parse_class_weight, "action": "append"},
    "monotonic_cst": {
        "metavar": "NAME[:CLASS]=1|-1",
        "type": _parse_directions,
        "action": "extend",
        "help": "A column with which predictions, or one class's or target's, must rise (1) or fall (-1). "
        "Repeat the option for more.",
    },
    "interaction_cst": {
        "metavar": "NAME,NAME...",
        "action": "append",
        "help": "Columns that a branch may combine; or pairwise, or no_interactions.",
    },
    "categorical_features": {"metavar": "NAME", "action": "append"},
    "eval_metric": {
        "metavar": "NAME",
        "action": "append",
        "help": f"One of {', '.join(FORMULAS)}, to measure on validation rows. Stopping follows the first.",
    },
    "verbose": {"action": argparse.BooleanOptionalAction},
}


def add_option(group: Any, name: str, **settings: Any) -> None:
    """Add --a-name, and --a_name as a spelling that the help leaves out."""
    if settings.get("action") == "append":
        settings["help"] += " Repeat the option for more."
    group.add_argument("--" + name.replace("_", "-"), **{"dest": name} | settings)
    if "_" in name:
        group.add_argument("--" + name, **{"dest": name} | settings | {"help": argparse.SUPPRESS})


def add_training_options(
    parser: argparse.ArgumentParser,
    exclude: Collection[str] = (),
    title: str = "training parameters",
    helps: dict[str, str] | None = None,
) -> None:
    """One option for each training parameter whose Python name is not in `exclude`."""
    group = parser.add_argument_group(title)
    names = [name for name in PARAMETER_NAMES if name not in exclude]
    for parameter in fields(Parameters):
        if parameter.name in names:
            form = _FORMS.get(parameter.name, {"type": parse_value, "metavar": "VALUE"})
            settings = {"help": parameter.metadata["help"], "default": argparse.SUPPRESS} | form
            settings["help"] = (helps or {}).get(parameter.name, settings["help"])
            if parameter.default is not None:
                settings["help"] += f" Default: {parameter.default}."
            add_option(group, parameter.name, **settings)
    # A command may give an excluded name another meaning, such as a list of values.
    parser.set_defaults(training_names=names)


def training_keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The parameters that the user gave, checked, as keywords for `train`."""
    keywords = {name: getattr(args, name) for name in args.training_names if hasattr(args, name)}
    if "loss_params" in keywords:
        keywords["loss_params"] = dict(keywords["loss_params"])
    for name in ("eval_metric", "monotonic_cst", "interaction_cst"):
        if keywords.get(name) == ["none"]:  # undoes those of --init-model
            keywords[name] = None
    if pairs := keywords.get("monotonic_cst"):
        if "none" in pairs or len(dict(pairs)) < len(set(pairs)):
            raise ValueError("the values of --monotonic-cst contradict each other.")
        keywords["monotonic_cst"] = dict(pairs)
    if sets := keywords.get("interaction_cst"):
        is_word = sets in (["pairwise"], ["no_interactions"], ["no-interactions"])
        lists = csv.reader(sets, skipinitialspace=True)
        keywords["interaction_cst"] = sets[0].replace("-", "_") if is_word else list(lists)
    if weights := keywords.get("class_weight"):
        if "balanced" in weights and len(weights) > 1:
            raise ValueError("--class-weight takes either 'balanced' or LABEL=WEIGHT pairs, not both.")
        keywords["class_weight"] = "balanced" if "balanced" in weights else dict(weights)
    try:
        Parameters.from_keywords(keywords)
    except TypeError as error:
        raise ValueError(str(error)) from None
    return keywords


def match_names(keywords: dict[str, Any], rows: dict[str, Any]) -> dict[str, Any]:
    """The keywords with their labels and columns, which arrive as text, as the `rows` have them."""
    from boostcore.files._columns import named

    features, targets = (getattr(rows.get(key), "column_names", []) for key in ("X", "y"))
    is_text = not targets and np.asarray(rows.get("y", [""])[:1]).dtype.kind in "OU"

    def label(text: str) -> Any:
        return text if is_text else named(text, targets) or parse_value(text)

    def column(text: str) -> Any:
        return named(text, features) or (int(text) if text.isdecimal() and not features else text)

    matched: dict[str, Any] = {}
    if isinstance(weights := keywords.get("class_weight"), dict):
        matched["class_weight"] = {label(text): weight for text, weight in weights.items()}
    if isinstance(sets := keywords.get("interaction_cst"), list):
        matched["interaction_cst"] = [list(map(column, names)) for names in sets]
    for text, sign in (keywords.get("monotonic_cst") or {}).items():
        # Both a column's name and a label may hold colons.
        ends = [end for end, mark in enumerate(text + ":") if mark == ":"]
        end = max((end for end in ends if named(text[:end], features)), default=ends[0])
        signs, name = matched.setdefault("monotonic_cst", {}), column(text[:end])
        if name in signs and not (text[end:] and isinstance(signs[name], dict)):
            raise ValueError(
                f"--monotonic-cst names {name!r} twice. Name a class each time, as NAME:CLASS=1."
            )
        signs[name] = signs.get(name, {}) | {label(text[end + 1 :]): sign} if text[end:] else sign
    return keywords | matched


def add_file_options(parser: argparse.ArgumentParser, exclude: Collection[str] = ()) -> None:
    """One option for each field of `ReadOptions`. The command adds its own FILE and --target."""
    group = parser.add_argument_group(
        "reading files", "Needed only where a message asks for one. A COLUMN is a name or a position."
    )

    def add(name: str, help: str, **settings: Any) -> None:
        settings["dest"] = "read_" + settings.get("dest", name)
        if name not in exclude:
            add_option(group, name, help=help, default=argparse.SUPPRESS, **settings)

    add("format", "csv (also for ARFF), parquet or libsvm. Default: from the file's name.", metavar="NAME")
    add("separator", "The character between cells, 'tab', or 'space' for any run of blanks.", metavar="CHAR")
    add("decimal", "The decimal mark: '.' or ','.", metavar="CHAR")
    add("header", "Whether the table starts with column names.", action=argparse.BooleanOptionalAction)
    add("skip", "Lines above the table.", type=int, metavar="N")
    add("date_format", "As for strptime, such as %%d/%%m/%%Y.", metavar="FORMAT")
    add("encoding", "Such as cp1252 or utf-16. Default: utf-8.", metavar="NAME")
    add("null", "Another spelling of a missing value.", dest="nulls", action="append", metavar="TEXT")
    add("text", "A column to read as categories.", action="append", metavar="COLUMN")
    add("number", "A column to read as numbers.", dest="numbers", action="append", metavar="COLUMN")
    add("ignore", "A column to leave out.", action="append", metavar="COLUMN")


def read_options(args: argparse.Namespace) -> "ReadOptions":
    from boostcore.files import ReadOptions

    given = {name: value for name, value in vars(args).items() if name.startswith("read_")}
    return ReadOptions(**{name.removeprefix("read_"): value for name, value in given.items()})
