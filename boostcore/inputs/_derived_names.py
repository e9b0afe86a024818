"""Derived features as people read them. The numbers are rounded, and bounds and fills are left out."""

import math
import re
from collections import Counter

from boostcore.inputs._columns import Columns
from boostcore.inputs._derived import Derived, Formula

_MOST_TERMS_SHOWN = 3
_PLAIN_NAME = re.compile(r"[^\W\d][\w. ]*")


def name_formulas(derived: Derived, columns: Columns) -> tuple[str, ...]:
    """A name for each, which is that of no column and of no other."""
    names, taken, counts = [], set(columns.names or ()), Counter[str]()
    for formula in derived.formulas:
        is_long = len(formula.terms) > _MOST_TERMS_SHOWN
        name = stem = "linear score" if is_long else _write(formula, columns)
        while name in taken or (is_long and name == stem):
            counts[stem] += 1
            name = f"{stem} {counts[stem]}" if is_long else f"{stem} #{counts[stem] + 1}"
        taken.add(name)
        names.append(name)
    return tuple(names)


def _write(formula: Formula, columns: Columns) -> str:
    terms = formula.terms
    operands = [_operand(columns, *pair) for pair in terms[["column", "level"]].tolist()]
    weights, centres = terms["weight"].tolist(), terms["centre"].tolist()
    if formula.kind == "sum":
        text = "".join(f" {'+-'[w < 0]} {_times(abs(w))}{x}" for w, x in zip(weights, operands, strict=True))
        text += _less(sum(weight * centre for weight, centre in zip(weights, centres, strict=True)))
        return "-" * (weights[0] < 0) + text[3:]
    first, second = (f"({x}{_less(c)})" if c else x for x, c in zip(operands, centres, strict=True))
    if formula.kind == "product":
        return f"{_times(weights[0] * weights[1])}{first} * {second}"
    return f"{_times(weights[0] / weights[1] if weights[1] else math.nan)}{first} / {second}"


def _operand(columns: Columns, index: int, level: int) -> str:
    name = columns.names[index] if columns.names else f"feature {index}"
    name = name if _PLAIN_NAME.fullmatch(name) else f"`{name}`"  # or "a-b" would read as a difference
    return name if level < 0 else f"[{name} = {columns[index].levels[level]}]"


def _times(factor: float) -> str:
    return "" if (text := _round(factor)) == "1" else f"{text}*"


def _less(amount: float) -> str:
    return f" {'-+'[amount < 0]} {_round(abs(amount))}" if amount else ""


def _round(number: float) -> str:
    return f"{number:.0f}" if 100 <= abs(number) < 1e12 else f"{number:.3g}"
