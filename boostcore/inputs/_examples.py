"""Encoded rows, with all that travels with them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boostcore._base.numerics import Floats, total
from boostcore.inputs._tables import Matrix
from boostcore.inputs._vectors import renumber


@dataclass(frozen=True)
class Rows:
    X: Matrix  # or None, where only the targets matter
    y: np.ndarray  # class numbers or values, of shape (rows,), or (columns, rows) if there are several
    weights: Floats | None = None  # after `select`, positive with mean 1
    offset: Floats | None = None  # (columns, rows); in training, a column for each score
    groups: NDArray[np.intp] | None = None  # numbered from 0
    positions: NDArray[np.intp] | None = None  # among the user's rows, if some were left out

    def __len__(self) -> int:
        return self.y.shape[-1]

    @property
    def is_weighed(self) -> NDArray[np.bool_]:
        return np.ones(len(self), bool) if self.weights is None else self.weights > 0

    def select(self, mask: NDArray[np.bool_]) -> "Rows":
        if mask.all():
            return Rows(self.X, self.y, _normalise(self.weights), self.offset, self.groups, self.positions)
        kept = np.flatnonzero(mask)
        return Rows(
            None if self.X is None else self.X[kept],
            self.y.take(kept, axis=-1),
            None if self.weights is None else _normalise(self.weights[kept]),
            None if self.offset is None else self.offset.take(kept, axis=-1),
            None if self.groups is None else renumber(self.groups[kept]),
            kept if self.positions is None else self.positions[kept],
        )


def _normalise(weights: Floats | None) -> Floats | None:
    if weights is None:
        return None
    # Rounding to 36 bits removes the last-bit noise that scaling all weights would add, and with it any
    # difference in how ties between splits fall.
    fractions, exponents = np.frexp(np.maximum(weights / weights.max(), 1e-200))
    weights = np.ldexp(np.rint(fractions * 2.0**36), exponents - 36)
    return None if weights.min() == 1 else weights / (total(weights) / len(weights))
