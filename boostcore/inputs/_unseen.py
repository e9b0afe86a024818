"""Warns when far more of a column's cells are unknown levels than its training rows led one to expect."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore._base.checks import warn_caller
from boostcore.inputs._columns import Columns
from boostcore.inputs._tables import describe_column

_FALSE_ALARMS = 0.01  # the most often that rows like the training rows may cause a warning
_HARMLESS_SHARE = 0.01


class UnseenLevels:
    """Counts the unknown levels of all the tables that `Schema.encode` is given it with."""

    def __init__(self) -> None:
        self._n_known: Counter[int] = Counter()  # these three are by column
        self._n_unknown: Counter[int] = Counter()
        self._example: dict[int, Any] = {}

    def add(self, index: int, codes: np.ndarray, unknown: Mapping[Any, int]) -> None:
        """Count one column's encoded cells. `unknown` has the rows of each value that got no code."""
        self._n_known[index] += int(np.count_nonzero(codes >= 0))
        if unknown:
            self._n_unknown[index] += sum(unknown.values())
            self._example.setdefault(index, max(unknown, key=unknown.__getitem__))

    def warn(self, columns: Columns, where: str = "") -> None:
        """Give one warning for each surprising column that has levels in `columns`, which are a model's."""
        for index, n_unknown in self._n_unknown.items():
            column, n_values = columns[index], n_unknown + self._n_known[index]
            if column.levels and _is_surprising(n_unknown / n_values, column.unseen_share, n_values):
                warn_caller(
                    f"{describe_column(column.name, index)}{where and f' of {where}'} holds levels that the "
                    f"model does not know, such as {self._example[index]!r:.60}, in "
                    f"{n_unknown / n_values:.0%} of its values ({n_unknown:,} of {n_values:,}). They count "
                    f"as missing. The known levels include {column.levels[0]!r:.60}"
                )


def _is_surprising(share: float, expected: float, n_values: int) -> bool:
    """Whether the share is far above the expected one, and by more than chance explains in so few values."""
    if share <= min(2 * expected, (1 + expected) / 2) + _HARMLESS_SHARE:
        return False
    # Chernoff's bound on the binomial tail, which is exact when every value is unknown.
    pairs = (share, expected), (1 - share, 1 - expected)
    log_chance = n_values * sum(found * math.log(usual / found) for found, usual in pairs if found and usual)
    return not expected or log_chance < math.log(_FALSE_ALARMS)
