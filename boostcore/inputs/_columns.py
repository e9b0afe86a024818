"""The description of a model's columns, and its JSON form."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias, overload

from boostcore import limits

Kind: TypeAlias = Literal["number", "category", "datetime", "duration"]

# JSON has no infinity, and a bare "inf" is a text level.
_INFINITIES = {math.inf: {"infinity": 1}, -math.inf: {"infinity": -1}}


@dataclass(frozen=True)
class Column:
    """One feature. A category's code is its index in `levels`, which start with the commonest."""

    name: str | None
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()

    @cached_property
    def code_of(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def level_is_text(self) -> frozenset[bool]:
        """Holds True if some level is text, and False if some level is a number."""
        return frozenset(isinstance(level, str) for level in self.levels)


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
        "non_numbers": [
            {"index": index, "kind": column.kind, "levels": [_INFINITIES.get(v, v) for v in column.levels]}
            for index, column in sorted(columns.non_numbers.items())
        ],
    }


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
        index, kind, levels = _fields(entry, "index", "kind", "levels")
        _require(type(index) is int and previous < index < length, "an index is out of range or order")
        _require(kind in ("category", "datetime", "duration"), "a column's kind is unknown")
        _require(kind == "category" or levels == [], "only categories have levels")
        non_numbers[index] = Column(names[index] if names else None, kind, _levels_from_json(levels))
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


def _fields(obj: Any, *keys: str) -> list[Any]:
    _require(type(obj) is dict and obj.keys() == set(keys), f"expected an object with the keys {keys}")
    return [obj[key] for key in keys]


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"invalid description of columns: {problem}")
