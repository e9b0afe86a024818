"""Find the columns that a user or a model names among a file's columns."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol


class ModelColumn(Protocol):
    """What a model remembers of one input column."""

    @property
    def name(self) -> str | None: ...
    @property
    def kind(self) -> str: ...  # "number", "category", "datetime" or "duration"
    @property
    def levels(self) -> Sequence[Any]: ...


def default_name(index: int) -> str:
    return f"column{index + 1}"


def is_position(wanted: str | int) -> bool:
    return re.fullmatch(r"-?[0-9]+", str(wanted)) is not None


def check_distinct(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(
                f"{count} columns are named {name!r}. Rename them, or give --skip if this is no header."
            )


def find(wanted: str | int, names: Sequence[str], option: str) -> str:
    """The column with this name, or at this position: 1 is the first and -1 the last."""
    if isinstance(wanted, str) and (name := _named(wanted, names)) is not None:
        return name
    if is_position(wanted) and 0 < abs(position := int(wanted)) <= len(names):
        return names[position - 1 if position > 0 else position]
    raise ValueError(
        f"there is no column {wanted!r} for {option}. {_suggestion(str(wanted), names)} "
        f"A position also works: 1 to {len(names)}, or -1 for the last."
    )


def match_model(
    columns: Sequence[ModelColumn], names: Sequence[str], has_header: bool, ignore: Sequence[str]
) -> list[str]:
    """For each of the model's columns, the name of the file's column that holds it."""
    wanted = [column.name or "" for column in columns]
    trained_headerless = all(map(_default_index, wanted))
    if has_header and any(wanted):
        found = [_named(name, names) for name in wanted]
        if None not in found:
            return [name for name in found if name is not None]
        if not trained_headerless:
            missing = wanted[found.index(None)]
            raise ValueError(f"the model's column {missing!r} is missing. {_suggestion(missing, names)}")
    ignored = {find(name, names, "--ignore") for name in ignore}
    kept = [name for name in names if name not in ignored]
    if len(kept) == len(wanted):
        return kept
    # Default names are positions in the training file, so the one that they leave out was the target's.
    if trained_headerless and len(kept) == len(wanted) + 1 >= max(map(_default_index, wanted)):
        return [kept[_default_index(name) - 1] for name in wanted]
    raise ValueError(
        f"it has {len(kept)} columns and the model has {len(wanted)}, and there are no names to match them "
        "by. Name the target and any other extra column in --ignore, by position (-1 is the last)."
    )


def _default_index(name: str) -> int:
    """The 3 of column3; 0 for any other name."""
    match = re.fullmatch(r"column([1-9][0-9]*)", name)
    return int(match[1]) if match else 0


def _named(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def _suggestion(wanted: str, names: Sequence[str]) -> str:
    if close := difflib.get_close_matches(wanted, names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The columns are {', '.join(map(repr, names[:12]))}{', ...' if len(names) > 12 else ''}."
