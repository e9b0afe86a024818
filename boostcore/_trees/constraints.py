"""Constraints on trees, as arrays by feature and score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostcore._core.records import FLAT

Directions = NDArray[np.int8]  # -1, 0 for any way, 1, or FLAT


@dataclass(frozen=True, eq=False)
class Monotone:
    slots: NDArray[np.int32]  # each feature's column of `directions`, or -1
    directions: Directions  # (outputs, constrained features)

    def of_trees(self, outputs: list[int], bases: list[int]) -> Directions:
        """A tree that moves a base the opposite way can follow a feature only if both scores may."""
        own = self.directions.take(outputs, axis=0, mode="clip")  # the grower refuses what is out of range
        if max(bases, default=-1) < 0:
            return own
        of_base = self.directions.take(bases, axis=0, mode="clip")
        return np.where(np.less(bases, 0)[:, None] | (own == -of_base), own, np.int8(FLAT))


@dataclass(frozen=True, eq=False)
class Interactions:
    sets: list[list[int]] | None  # the features on a path from the root are all in one of these
    most_on_path: int = 0  # or there are at most so many different ones

    def allows(self, path: set[int]) -> bool:
        return len(path) <= self.most_on_path if self.sets is None else any(map(path.issubset, self.sets))

    def as_arrays(self) -> tuple[Any, Any, int]:
        if self.sets is None:
            return None, None, self.most_on_path
        starts = np.cumsum([0, *map(len, self.sets)], dtype=np.int32)
        return starts, np.array([feature for members in self.sets for feature in members], np.int32), 0


@dataclass(frozen=True)
class Constraints:
    monotone: Monotone | None = None
    interactions: Interactions | None = None
