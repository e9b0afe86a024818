"""Decides from the training data what each column is, and refuses what would be misread."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from boostcore import limits
from boostcore.inputs._cells import EXACT_INTEGERS, Cells, Coded, Numbers, Times, add_up, as_coded, is_text
from boostcore.inputs._columns import Column, as_level, type_of_levels
from boostcore.inputs._text import refuse_numbers_as_text

# One row teaches nothing about its level, whose name may well identify a person.
_FEWEST_ROWS_OF_A_LEVEL = 2


def resolve_categorical(requested: Any, names: tuple[str, ...] | None, n_features: int) -> set[int]:
    """Return the positions that `categorical_features` selects by name, position or mask."""
    if requested is None:
        return set()
    if is_text(requested) or not isinstance(requested, Iterable):
        raise ValueError(
            f"categorical_features must be a list of names, positions or booleans, not {requested!r}"
        )
    items = [item.item() if isinstance(item, np.generic) else item for item in requested]
    if items and all(type(item) is bool for item in items):
        if len(items) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {n_features} columns"
            )
        return {index for index, chosen in enumerate(items) if chosen}
    position_of = {name: index for index, name in enumerate(names or ())}
    for item in items:
        if isinstance(item, str):
            if item not in position_of:
                lack = "no such column" if names else "no column names"
                raise ValueError(f"categorical_features names {item!r}, but X has {lack}")
        elif type(item) is not int or not 0 <= item < n_features:
            raise ValueError(
                f"categorical_features holds {item!r}, not a position from 0 to {n_features - 1}"
            )
    return {position_of.get(item, item) for item in items}


def infer_column(
    cells: Cells, name: str | None, requested: bool, rows: np.ndarray | None, what: str
) -> Column:
    """Describe a column from the rows that count; `requested` if it is in categorical_features."""
    if isinstance(cells, Times):
        if requested:
            raise ValueError(f"{what} holds ordered {cells.kind}s: convert it to text to make it categorical")
        return Column(name, cells.kind)
    if isinstance(cells, Numbers) and not requested:
        refuse_merged_integers(cells, rows, what)
        return Column(name)
    coded = as_coded(cells)
    if not (requested or coded.declared_category):
        if not (coded.declared_text or any(map(is_text, coded.values))):
            _refuse_merged_values(coded, rows, what)
            return Column(name)
        _refuse_mixed(coded, what)
    counts = count_levels(coded, rows)
    if not (requested or coded.declared_category):
        # Rows that are only held out are read too, so a stray cell among them is as telling.
        refuse_numbers_as_text(counts if rows is None else count_levels(coded, None), what)
    return add_levels(Column(name, "category"), counts)


def count_levels(coded: Coded, rows: np.ndarray | None) -> dict[Any, int]:
    """The rows of each value, under its one spelling."""
    counts = coded.counts(rows)
    return counts if set(map(type, counts)) == {str} else add_up(list(map(as_level, counts)), counts.values())


def add_levels(column: Column, counts: dict[Any, int]) -> Column:
    """Append the values that the column lacks, commonest first, so that its old codes keep their meaning."""
    if not counts:
        return column
    repeated = [value for value, count in counts.items() if count >= _FEWEST_ROWS_OF_A_LEVEL]
    new = [value for value, code in zip(repeated, column.codes(repeated), strict=True) if code != code]
    if column.levels and column.level_type != "mixed":  # encoding refuses the other type
        new = [value for value in new if isinstance(value, str) == (column.level_type == "text")]
    room = limits.MAX_LEVELS - len(column.levels)
    added = heapq.nsmallest(room, new, key=lambda v: (-counts[v], isinstance(v, str), v))
    # Good and Turing's estimate: the share of the rows whose value would be no level without that row.
    left_out = set(new).difference(added)
    n_rare = sum(n for value, n in counts.items() if n <= _FEWEST_ROWS_OF_A_LEVEL or value in left_out)
    return replace(
        column,
        levels=(*column.levels, *added),
        level_type=column.level_type if column.levels else type_of_levels(counts),
        unseen_share=(n_rare + 0.5) / (sum(counts.values()) + 1),  # never quite 0, however few the rows
    )


def refuse_merged_integers(cells: Numbers, rows: np.ndarray | None, what: str) -> None:
    if may_merge(cells.data):
        _refuse_merged_values(as_coded(cells), rows, what)


def may_merge(data: np.ndarray) -> bool:
    """Tell whether an array holds integers too large for float64 to keep all of them apart."""
    if data.dtype.kind not in "iu" or data.dtype.itemsize < 8:
        return False
    return int(data.max(initial=0)) > EXACT_INTEGERS or int(data.min(initial=0)) < -EXACT_INTEGERS


def refuse_stringified_numbers(cells: Cells, what: str) -> None:
    """NumPy turns a list of mixed rows into strings, numbers included, without a word."""
    values = list(cells.counts()) if isinstance(cells, Coded) else []
    try:
        np.array(values, dtype=np.float64)
    except ValueError:
        return
    if values:
        raise ValueError(
            f"{what} of this string array holds only numbers, such as {values[0]!r}. Build the array "
            "with dtype=object to keep them numbers, or list the column in categorical_features"
        )


def _refuse_merged_values(coded: Coded, rows: np.ndarray | None, what: str) -> None:
    if not any(type(value) is int and abs(value) > EXACT_INTEGERS for value in coded.values):
        return
    first_with: dict[float, Any] = {}
    for value in coded.counts(rows):
        try:
            other = first_with.setdefault(float(value), value)
        except OverflowError:
            raise ValueError(f"{what} holds an integer too large for float64") from None
        if other != value:
            raise ValueError(
                f"{what} holds the integers {other} and {value}, which float64 cannot tell apart. "
                "Subtract an offset, convert the column to float, or list it in categorical_features"
            )


def _refuse_mixed(coded: Coded, what: str) -> None:
    if set(map(type, coded.values)) - {str, bytes, type(None)}:
        number = next(value for value in coded.values if value is not None and not is_text(value))
        text = next(filter(is_text, coded.values))
        raise ValueError(
            f"{what} mixes numbers such as {number!r} with text such as {text!r}. "
            "Write missing values as None or NaN, or list the column in categorical_features"
        )
