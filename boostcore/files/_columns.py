"""Find the columns that a user or a model names among a file's columns."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence


def default_name(index: int) -> str:
    return f"column{index + 1}"


def loose(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def find(wanted: str | int, names: Sequence[str], option: str) -> str:
    """The column with this name, or at this position: 1 is the first and -1 the last."""
    if isinstance(wanted, str) and (name := named(wanted, names)):
        return name
    if re.fullmatch(r"-?[0-9]+", str(wanted)) and 0 < abs(position := int(wanted)) <= len(names):
        return names[position - 1 if position > 0 else position]
    if all(named(part, names) for part in str(wanted).split(",")):
        raise ValueError(f"there is no column {wanted!r}. Give one column each time that you write {option}.")
    raise ValueError(
        f"there is no column {wanted!r} for {option}. {_suggestion(str(wanted), names)} "
        f"A position also works: 1 to {len(names)}, or -1 for the last."
    )


def match_model(
    wanted: list[str], names: list[str], has_header: bool, left_out: set[str], carried: Collection[str]
) -> list[str]:
    """For each of the model's column names, which may be empty, the file's column that holds it."""
    positions = [int(match[1]) for name in wanted if (match := re.fullmatch(r"column([1-9][0-9]*)", name))]
    trained_headerless = len(positions) == len(wanted)
    if has_header and any(wanted):
        exact = set(names)
        found = [name if name in exact else named(name, names) for name in wanted]
        if all(found):
            return found
        if not trained_headerless:
            missing = wanted[found.index("")]
            raise ValueError(f"the model's column {missing!r} is missing. {_suggestion(missing, names)}")
    kept = [name for name in names if name not in left_out]
    if len(kept) == len(wanted):
        return kept
    # Default names are positions in the training file, so the one that they leave out was the target's.
    if trained_headerless and len(kept) == len(wanted) + 1 >= max(positions):
        found = [kept[position - 1] for position in positions]
        if set(found).isdisjoint(carried):  # or else the extra column may be that one, and not the target
            return found
    raise ValueError(
        f"it has {len(kept)} columns and the model has {len(wanted)}, and there are no names to match them "
        "by. Name the target and any other extra column in --ignore, by position (-1 is the last)."
    )


def named(wanted: str, names: Sequence[str]) -> str:
    alike = [wanted] if wanted in names else [name for name in names if loose(name) == loose(wanted)]
    return alike[0] if len(alike) == 1 else ""


def _suggestion(wanted: str, names: Sequence[str]) -> str:
    if close := difflib.get_close_matches(wanted, names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The columns are {', '.join(map(repr, names[:12]))}{', ...' if len(names) > 12 else ''}."
