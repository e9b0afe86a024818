"""Tells text that spells numbers or dates from text that names categories, in files and in tables alike.

`text` is an Arrow array of strings. Arrow is slow to import, so each function does that for itself.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore.inputs._columns import Kind

NULLS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
DASHES = ("\u2013", "\u2014", *("-" * length for length in range(1, 41)))
# These can name a category, so they mean "missing" only among numbers and dates.
NULLS_AMONG_NUMBERS = (*NULLS, *DASHES, "None", "none", "na", ".")

# By decimal mark: the characters that may part the thousands, and a number's pattern.
GROUPING = {".": ", '\u00a0\u202f", ",": ". '\u00a0\u202f"}
NUMBER = {
    mark: rf"[-+\x{{2212}}]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:e[-+]?\d+)?|inf|infinity)"
    for mark, groups in GROUPING.items()
}
ANY_NUMBER = "|".join(NUMBER.values())
# Wider than what is read: $5, 5%, 5 kg and (5) must get a message instead of becoming categories.
NUMBER_LIKE = (
    rf"{ANY_NUMBER}|[-+(]?(?:\p{{Sc}} ?)?-?\p{{Nd}}+(?:[.{GROUPING['.']}]\p{{Nd}}{{2,3}})*"
    r"(?:[.,\x{ff0e}]\p{Nd}+\pL{0,3})?(?:\pZ?[%\p{Sc}]|\pZ\PN{1,4})?[-)]?"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_LIKE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|{_MONTH})[-/. ]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}"
    rf"|\d\d?[-/](?:\d\d?|{_MONTH})[-/]\d\d|\d\d\.\d\d\.\d\d)(?:[ t]\d.*)?"
)


def matches(text: Any, pattern: str) -> Any:
    import pyarrow.compute as pc

    return pc.match_substring_regex(text, f"^(?i:{pattern})$")


def kind_of_text(distinct: Any, counts: Any) -> Kind:
    """What a column spells, from its distinct values and the rows of each. Leave NULLS_AMONG_NUMBERS out.

    It is dates or numbers if over half of the rows, or over half of the distinct values, look like them.
    """
    rows = np.asarray(counts)

    def mostly(pattern: str) -> bool:
        hits = np.asarray(matches(distinct, pattern))
        return bool(2 * hits.sum() > len(hits) or 2 * rows[hits].sum() > rows.sum())

    if mostly(DATE_LIKE):
        return "datetime"
    return "number" if mostly(NUMBER_LIKE) and not are_codes(distinct) else "category"


def are_codes(text: Any) -> bool:
    """Whether the column is all digits, some with a leading zero, such as 007."""
    import pyarrow.compute as pc

    return bool(pc.all(pc.ascii_is_decimal(text)).as_py() and pc.any(matches(text, r"0\d+")).as_py())


def refuse_numbers_as_text(counts: Mapping[str, int], what: str) -> None:
    """One stray cell makes a reader return a whole number column as text. `counts` has each value's rows."""
    if not any(map(str.isdecimal, "".join(counts))):
        return
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = list(counts)
    # As bytes, since Arrow refuses half of a surrogate pair.
    text = pa.array([cell.strip().encode(errors="replace") for cell in cells], pa.large_string())
    if pc.all(matches(text, r"-?\d+(?:\.0)?")).as_py():
        return  # no reader leaves whole numbers as text unasked: they are codes
    present = ~np.asarray(pc.is_in(text, pa.array(NULLS_AMONG_NUMBERS, text.type)))
    if kind_of_text(text.filter(present), np.array(list(counts.values()))[present]) != "number":
        return
    strays = np.flatnonzero(~np.asarray(matches(text, NUMBER["."])))
    if len(strays):
        found = f"mostly numbers, but is text because of cells such as {cells[strays[0]][:60]!r}"
        remedy = "Correct them or read them as missing (na_values in pandas), so that the column is numbers"
    else:
        found, remedy = f"numbers as text, such as {cells[0][:60]!r}", "Convert the column to numbers"
    raise ValueError(
        f"{what} holds {found}. {remedy}. If it holds categories, list it in categorical_features"
    )
