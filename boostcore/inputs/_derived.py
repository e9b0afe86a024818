"""Features computed from a table's own columns: sums, products and ratios of terms.

A term reads one column x of the encoded matrix, and takes these steps in float64:

    x = 1 if x == level else 0      only for a category, whose level is a code; a gap stays a gap
    x = clip(x, low, high)          which tames infinities and values far from those of training
    x = fill if x is a gap          the default fill is itself a gap
    (x - centre) * weight

A formula combines its terms from left to right, so its bits are the same on every processor. It is a gap if
a term is one, if it divides by zero, or if it is undefined, as infinity minus infinity is.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._core.derived import compute
from boostcore.inputs._tables import Matrix

KINDS = ("sum", "product", "ratio")
# These two records, and the order of KINDS, are also in _core/derived.pyx and in the model file.
HEAD = np.dtype([("kind", "<i4"), ("n_terms", "<i4")])
TERM = np.dtype(
    [
        ("column", "<i4"),
        ("level", "<i4"),
        *((name, "<f8") for name in ("low", "high", "fill", "centre", "weight")),
    ]
)
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Formula:
    """One derived feature. Formulas with the same numbers are equal, and can be keys."""

    kind: str  # of KINDS
    packed: bytes  # a TERM for each term

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not len(self.terms) or (self.kind != "sum" and len(self.terms) != 2):
            raise ValueError("a derived feature must be a sum of terms, or a product or ratio of two")

    @classmethod
    def of(
        cls,
        kind: str,
        columns: ArrayLike,
        *,
        level: ArrayLike = -1,
        low: ArrayLike = -math.inf,
        high: ArrayLike = math.inf,
        fill: ArrayLike = math.nan,
        centre: ArrayLike = 0.0,
        weight: ArrayLike = 1.0,
    ) -> "Formula":
        """A term for each of `columns`. The other arguments have one value for all terms, or one for each.

        Formula.of("sum", [0, 1], weight=[1, -1])              x0 - x1
        Formula.of("product", [0, 1], centre=means)            (x0 - means[0]) * (x1 - means[1])
        Formula.of("ratio", [0, 1], low=lows, high=highs)      x0 / x1, each held to its bounds
        Formula.of("sum", [0, 5, 5], level=[-1, 0, 1], fill=means, weight=w)    a linear score with two levels
        """
        terms = np.empty(np.size(columns), TERM)
        for name, value in zip(
            TERM.names or (), (columns, level, low, high, fill, centre, weight), strict=True
        ):
            terms[name] = value
        # Processors differ in the sign of the NaN that they make.
        terms["fill"][np.isnan(terms["fill"])] = math.nan
        return cls(kind, terms.tobytes())

    @property
    def terms(self) -> NDArray[np.void]:
        return np.frombuffer(self.packed, TERM)

    def column_shares(self) -> tuple[NDArray[np.int32], Floats]:
        """The columns that it reads, and the share of its importance that each is given.

        In a sum of more than two terms, that goes by how far a column can move the sum within its bounds.
        """
        terms = self.terms
        columns, which = np.unique(terms["column"], return_inverse=True)
        reach = np.zeros(len(columns))
        with np.errstate(all="ignore"):
            spans = np.where(terms["level"] < 0, terms["high"] - terms["low"], 1)
            np.maximum.at(reach, which, np.abs(terms["weight"]) * spans)
            is_even = len(terms) <= 2 or not 0 < reach.sum() < math.inf
        return columns, np.full(len(columns), 1 / len(columns)) if is_even else reach / reach.sum()


@dataclass(frozen=True, init=False)
class Derived:
    """Derived features in order. Trees number them after the table's own columns."""

    formulas: tuple[Formula, ...]

    def __init__(self, formulas: Iterable[Formula] = ()) -> None:
        object.__setattr__(self, "formulas", tuple(formulas))

    def __len__(self) -> int:
        return len(self.formulas)

    def __reduce__(self) -> tuple[Any, ...]:
        return Derived, (self.formulas,)

    @classmethod
    def from_arrays(cls, heads: NDArray[np.void], terms: NDArray[np.void]) -> "Derived":
        """Rebuild it from untrusted `heads` and `terms`, or raise ValueError."""
        kinds, n_terms = heads["kind"], heads["n_terms"].astype(np.int64)
        if not ((kinds >= 0) & (kinds < len(KINDS))).all():
            raise ValueError("a derived feature's kind is unknown")
        if (n_terms < 1).any() or n_terms.sum() != len(terms):
            raise ValueError("the terms do not match the derived features' sizes")
        parts = np.split(terms, n_terms.cumsum())
        return cls(Formula(KINDS[kind], part.tobytes()) for kind, part in zip(kinds, parts, strict=False))

    @cached_property
    def heads(self) -> NDArray[np.void]:
        return np.array([(KINDS.index(formula.kind), len(formula.terms)) for formula in self.formulas], HEAD)

    @cached_property
    def terms(self) -> NDArray[np.void]:
        """Those of the first formula, then of the second, and so on."""
        return np.frombuffer(bytearray().join(formula.packed for formula in self.formulas), TERM)

    @cached_property
    def columns(self) -> NDArray[np.int32]:
        """Those that any term reads, ascending."""
        return np.unique(self.terms["column"])

    def values(self, matrix: Matrix) -> Floats:
        """The features of an encoded matrix, dense or sparse, as (rows, features) in Fortran order."""
        values = np.empty((matrix.shape[0], len(self)), order="F")
        self._require_columns(matrix.shape[1])
        for rows, part in _cut(matrix, len(self.columns) + len(self)) if self else ():
            read = part[:, self.columns]
            read = np.asfortranarray(read if isinstance(read, np.ndarray) else read.toarray("F"), np.float64)
            out = np.empty((len(read), len(self)), order="F")
            compute(self.heads, self._gathered, read, out, current_team())
            values[rows] = out
        return values

    def append_to(self, matrix: Matrix) -> Matrix:
        """The matrix and then `values`, in float64. It is sparse if the matrix is."""
        if not self:
            return matrix
        if not isinstance(matrix, np.ndarray):
            import scipy.sparse

            values = type(matrix)(self.values(matrix))
            return scipy.sparse.hstack([matrix, values], matrix.format, np.float64)
        n_rows, n_columns = matrix.shape
        wide = np.empty((n_rows, n_columns + len(self)), order="F")
        wide[:, :n_columns] = matrix
        self._require_columns(n_columns)
        compute(self.heads, self.terms, wide[:, :n_columns], wide[:, n_columns:], current_team())
        return wide

    def batches(self, matrix: Matrix) -> Iterator[tuple[slice, Matrix]]:
        """`append_to` for a few rows at a time, so that its memory does not grow with the table."""
        is_dense = isinstance(matrix, np.ndarray)
        for rows, part in _cut(matrix, len(self) + (matrix.shape[1] if is_dense else 0)):
            yield rows, self.append_to(part)

    def check(self, level_counts: NDArray[np.int32]) -> None:
        """Raise ValueError unless the terms suit columns with these `Schema.level_counts`."""
        self._require_columns(len(level_counts))
        terms = self.terms
        level, n_levels = terms["level"], level_counts[terms["column"]]
        problems = {
            "a level that its column lacks": np.where(
                n_levels < 0, level != -1, (level < 0) | (level >= n_levels)
            ),
            "bounds that hold no number": ~(
                (terms["low"] <= terms["high"]) & (terms["low"] < math.inf) & (terms["high"] > -math.inf)
            ),
            "a centre or weight that is not finite": ~np.isfinite([terms["centre"], terms["weight"]]),
            "an infinite fill": np.isinf(terms["fill"]),
        }
        for problem, is_found in problems.items():
            if is_found.any():
                raise ValueError(f"a derived feature has {problem}")

    @cached_property
    def _gathered(self) -> NDArray[np.void]:
        """The terms, for a matrix of only `columns`."""
        terms = self.terms.copy()
        terms["column"] = np.searchsorted(self.columns, terms["column"])
        return terms

    def _require_columns(self, n_columns: int) -> None:
        if self and not 0 <= self.columns[0] <= self.columns[-1] < n_columns:
            raise ValueError("a derived feature reads a column that is out of range")


def _cut(matrix: Matrix, width: int) -> Iterator[tuple[slice, Matrix]]:
    """Consecutive rows, as many at a time as a dense array of this width should have."""
    n_rows, step = matrix.shape[0], max(1024, _CELLS_AT_ONCE // width)
    if n_rows <= step:
        yield slice(None), matrix
        return
    by_rows = matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()
    for first in range(0, n_rows, step):
        yield slice(first, first + step), by_rows[first : first + step]
