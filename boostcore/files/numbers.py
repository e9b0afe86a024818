"""Numbers written as text, with either decimal mark."""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files.cells import Cells

_GROUP_MARKS = " '\u00a0\u202f"
_OTHER_MARK = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_GROUP_MARKS}]\d{{3}})+)"
    return rf"[-+\x{{2212}}]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


NUMBER = {mark: _pattern(mark) for mark in ".,"}
# Wider than what is read: $5, 5%, 5 kg and (5) must get a message instead of becoming categories.
NUMBER_LIKE = (
    rf"{NUMBER['.']}|{NUMBER[',']}|[-+(]?(?:\p{{Sc}} ?)?-?\p{{Nd}}+(?:[.,{_GROUP_MARKS}]\p{{Nd}}{{2,3}})*"
    r"(?:[.,\x{ff0e}]\p{Nd}+\pL{0,3})?(?:\pZ?[%\p{Sc}]|\pZ\PN{1,4})?[-)]?"
)


def plain_numbers(cells: Cells) -> pa.ChunkedArray | None:
    """The column as float64 if it needs no cleaning: the usual case, and far quicker than a pattern."""
    with suppress(pa.ArrowInvalid):
        return cells.text.cast(pa.float64())
    return None


def decimal_mark(columns: Iterable[Cells], separator: str | None) -> str | None:
    """The mark that the number columns show, or None if none of them holds a point or comma."""
    undecided = []
    for cells in columns:
        marked = pc.match_substring_regex(cells.text, "[.,]")
        if not pc.any(marked).as_py():
            continue
        point, comma = cells.matches(NUMBER["."]), cells.matches(NUMBER[","])
        points, commas = (pc.sum(matching).as_py() for matching in (point, comma))
        if points != commas:
            return "." if points > commas else ","
        undecided.append((cells, pc.and_(marked, point)))
    for cells, marked in undecided:
        # Semicolons come from the locales that write a thousand as 1.000.
        cells.refuse(
            marked if separator == ";" else pc.and_(marked, pc.match_substring(cells.text, ",")),
            "could have a decimal mark or a thousands mark. Give --decimal '.' or --decimal ','.",
        )
    return "." if undecided else None


def read_numbers(cells: Cells, mark: str, advice: str = "") -> pa.ChunkedArray:
    if mark == "." and (values := plain_numbers(cells)) is not None:
        return values
    cells.refuse(
        pc.invert(cells.matches(NUMBER[mark])),
        f"is not a number with the decimal mark {mark!r} (--decimal). Correct the cell, or give --null "
        f"if it means a missing value{advice}.",
    )
    text = pc.replace_substring_regex(cells.text, f"[{_OTHER_MARK[mark]}{_GROUP_MARKS}]", "")
    return pc.replace_substring(pc.replace_substring(text, mark, "."), "\u2212", "-").cast(pa.float64())


def keep_large_integers(cells: Cells, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Use int64 where float64 may have merged integers, so that training sees them as written."""
    if (pc.max(pc.abs(values)).as_py() or 0) < 2**53 or not pc.all(cells.matches(r"-?\d+")).as_py():
        return values
    cells.refuse(
        pc.greater_equal(pc.abs(values), 2.0**63),
        "has too many digits for a number. Name the column in --text or --ignore.",
    )
    return cells.text.cast(pa.int64())


def are_codes(cells: Cells) -> bool:
    """Whether the column is all digits, some with a leading zero, such as 007."""
    return bool(
        pc.any(pc.starts_with(cells.text, "0")).as_py()
        and pc.any(cells.matches(r"0\d+")).as_py()
        and pc.all(cells.matches(r"\d+")).as_py()
    )
