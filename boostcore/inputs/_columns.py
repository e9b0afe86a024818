"""The description of a model's columns, and its JSON form."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias, overload

import numpy as np

from boostcore import limits

Kind: TypeAlias = Literal["number", "category", "datetime", "duration"]
LevelType: TypeAlias = Literal["text", "numbers", "mixed"]

# JSON has no infinity, and a bare "inf" is a text level.
_INFINITIES = {math.inf: {"infinity": 1}, -math.inf: {"infinity": -1}}
_NARROW_FLOATS = [(narrow, float(np.finfo(narrow).max)) for narrow in (np.float32, np.float16)]


@dataclass(frozen=True)
class Column:
    """One feature. A category's code is its index in `levels`. Any other value counts as missing."""

    name: str | None
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    level_type: LevelType | None = None  # of the training values, even if none is kept; None without any
    unseen_share: float = 0.0  # of new values, the share that the training rows suggest will be no level

    def __post_init__(self) -> None:
        # Three digits are plenty, and some JSON parsers that read the exports would alter a 17th.
        object.__setattr__(self, "unseen_share", float(f"{self.unseen_share:.3g}"))
        if self.levels and self.level_type is None:
            object.__setattr__(self, "level_type", type_of_levels(self.levels))

    @property
    def is_unused(self) -> bool:
        """Whether it is categories of which no tree can ask about any."""
        return self.kind == "category" and not self.levels

    def codes(self, values: Sequence[Any]) -> list[float]:
        """Each value's code, or NaN. Fractions also match across float types: 0.1 as float32 is 0.1."""
        code_of, nan = self.code_of, math.nan
        codes = [code_of.get(as_level(value) if type(value) is bytes else value, nan) for value in values]
        if nan in codes and self._by_rounding:
            pairs = zip(values, codes, strict=True)
            return [self._code_by_rounding(value) if code is nan else code for value, code in pairs]
        return codes

    @cached_property
    def code_of(self) -> dict[Any, float]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _by_rounding(self) -> dict[tuple[type, float], list[int]]:
        """The codes of the fractional levels, by what each narrow type makes of them."""
        codes: dict[tuple[type, float], list[int]] = {}
        for code, level in enumerate(self.levels):
            for key in _roundings(level):
                codes.setdefault(key, []).append(code)
        return codes

    def _code_by_rounding(self, value: Any) -> float:
        for narrow, rounded in _roundings(value):
            codes = self._by_rounding.get((narrow, rounded), [])
            # 0.10000000149 shows that it was rounded, since its short form is another number. 0.5 does not.
            is_rounded = len(codes) == 1 and rounded in (value, self.levels[codes[0]])
            if is_rounded and float(str(narrow(rounded))) != rounded:
                return codes[0]
        return math.nan


def as_level(value: Any) -> Any:
    """Return the one spelling of a category: 3 for 3.0, and text for bytes."""
    if type(value) is bytes:
        return value.decode(errors="backslashreplace")
    if type(value) is float and value.is_integer() and abs(value) <= 2**64:
        return int(value)
    return value


def type_of_levels(levels: Iterable[Any]) -> LevelType | None:
    are_text = {issubclass(kind, str) for kind in set(map(type, levels))}
    if len(are_text) == 1:
        return "text" if True in are_text else "numbers"
    return "mixed" if are_text else None


def _roundings(value: Any) -> list[tuple[type, float]]:
    """A fraction in each narrower type. Whole numbers are identifiers, whose neighbours must stay apart."""
    if type(as_level(value)) is not float:
        return []
    return [(narrow, float(narrow(value))) for narrow, largest in _NARROW_FLOATS if abs(value) <= largest]


@dataclass(frozen=True)
class Columns(Sequence[Column]):
    """A sequence of Column that stores nothing for a number column but its name."""

    length: int
    names: tuple[str, ...] | None = None
    non_numbers: dict[int, Column] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, columns: Iterable[Column]) -> "Columns":
        listed = list(columns)
        names = tuple(column.name for column in listed if column.name is not None)
        if names and len(set(names)) != len(listed):
            raise ValueError("either every column has a name of its own, or none has a name")
        non_numbers = {index: column for index, column in enumerate(listed) if column.kind != "number"}
        return cls(len(listed), names or None, non_numbers)

    def __len__(self) -> int:
        return self.length

    @overload
    def __getitem__(self, index: int) -> Column: ...
    @overload
    def __getitem__(self, index: slice) -> list[Column]: ...
    def __getitem__(self, index: int | slice) -> Column | list[Column]:
        at = range(self.length)[index]
        if isinstance(at, range):
            return [self[position] for position in at]
        return self.non_numbers.get(at) or Column(self.names[at] if self.names else None)


def columns_to_json(columns: Columns) -> dict[str, Any]:
    return {
        "n_features": columns.length,
        "names": None if columns.names is None else list(columns.names),
        "non_numbers": [_entry(index, column) for index, column in sorted(columns.non_numbers.items())],
    }


def _entry(index: int, column: Column) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "index": index,
        "kind": column.kind,
        "levels": [_INFINITIES.get(v, v) for v in column.levels],
    }
    if column.kind == "category":
        entry |= {"level_type": column.level_type, "unseen_share": column.unseen_share}
    return entry


def columns_from_json(obj: Any) -> Columns:
    length, names, entries = _fields(obj, "n_features", "names", "non_numbers")
    _require(type(length) is int and 1 <= length <= limits.MAX_FEATURES, "n_features is out of range")
    if names is not None:
        _require(type(names) is list and all(type(name) is str for name in names), "names must be text")
        _require(len(names) == len(set(names)) == length, "each feature needs a name of its own")
        names = tuple(names)
    _require(type(entries) is list, "non_numbers must be a list")
    non_numbers, previous = {}, -1
    for entry in entries:
        index, kind, levels, level_type, share = _fields(
            entry, "index", "kind", "levels", level_type=None, unseen_share=0.0
        )
        _require(type(index) is int and previous < index < length, "an index is out of range or order")
        _require(kind in ("category", "datetime", "duration"), "a column's kind is unknown")
        _require(kind == "category" or levels == [], "only categories have levels")
        levels = _levels_from_json(levels)
        level_types = [type_of_levels(levels)] if levels else ["text", "numbers"]
        _require(level_type in (None, "mixed", *level_types), "level_type does not fit the levels")
        _require(type(share) is float and 0 <= share <= 1, "unseen_share must be from 0 to 1")
        non_numbers[index] = Column(names[index] if names else None, kind, levels, level_type, share)
        previous = index
    return Columns(length, names, non_numbers)


def _levels_from_json(items: Any) -> tuple[Any, ...]:
    _require(
        type(items) is list and len(items) <= limits.MAX_LEVELS, "levels must be a list within the limit"
    )
    levels = tuple(item["infinity"] * math.inf if item in _INFINITIES.values() else item for item in items)
    _require(all(type(v) in (str, int, float, bool) and v == v for v in levels), "a level is no plain value")
    _require(len(set(levels)) == len(levels), "a level is repeated")
    return levels


def _fields(obj: Any, *keys: str, **defaults: Any) -> list[Any]:
    is_whole = type(obj) is dict and obj.keys() - defaults.keys() == set(keys)
    _require(is_whole, f"expected an object with the keys {keys}")
    return [obj[key] for key in keys] + [obj.get(key, default) for key, default in defaults.items()]


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"invalid description of columns: {problem}")
