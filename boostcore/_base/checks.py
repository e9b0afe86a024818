"""Checks of parameter values, with messages that name the parameter."""

import difflib
import math
import numbers
import os
import sys
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def check_integer(name: str, value: Any, low: int, high: int = 2**63 - 1) -> int:
    """Return `value` as an int, or raise unless it is an integer from `low` to `high`."""
    allowed = f"an integer from {low:,} " + ("up" if high == 2**63 - 1 else f"to {high:,}")
    if not is_integer(value):
        raise TypeError(f"{name} must be {allowed}, not {value!r}")
    if not low <= value <= high:
        raise ValueError(f"{name} must be {allowed}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, *, at_most: float = math.inf, allow_zero: bool = False) -> float:
    """Return `value` as a float, or raise unless it is finite, above zero and at most `at_most`."""
    allowed = "a finite number " + ("from 0 up" if allow_zero else "above 0")
    allowed += f" and at most {at_most:g}" if at_most < math.inf else ""
    if not isinstance(value, numbers.Real) or isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be {allowed}, not {value!r}")
    number = float(value)
    if not (math.isfinite(number) and 0 <= number <= at_most and (number or allow_zero)):
        raise ValueError(f"{name} must be {allowed}, not {value!r}")
    return number


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


class RowError(ValueError):
    """Some row fails a requirement. Whoever knows the row's place among the user's may say it better."""

    def __init__(self, row: int, requirement: str) -> None:
        super().__init__(row, requirement)
        self.row, self.requirement = row, requirement

    def __str__(self) -> str:
        return f"{self.requirement}, which fails in row {self.row}"


def check_rows(holds: Any, requirement: str) -> None:
    """Refuse the first row where the mask is false, as in check_rows(y > 0, "y must be positive")."""
    holds = np.atleast_2d(holds).all(axis=0)
    if not holds.all():
        raise RowError(int(holds.argmin()), requirement)


def warn_caller(message: str) -> None:
    """Warn at the line that called boostcore, however deep inside it this is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("boostcore."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or failing that all of them."""
    known = sorted(known)
    near = difflib.get_close_matches(name.lower(), known, n=2)
    # Of two near names, the one that starts as typed is the likelier.
    near.sort(key=lambda match: -len(os.path.commonprefix([match, name.lower()])))  # noqa: RUF071
    return f"Did you mean {near[0]!r}?" if near else f"The choices are: {', '.join(known) or 'none'}."
