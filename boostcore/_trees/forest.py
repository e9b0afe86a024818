"""A model's trees as flat arrays: all that prediction, saving and export need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostcore import limits
from boostcore._core.predictor import Predictor
from boostcore._core.records import SPLIT, TREE

# Far above any real score, and low enough that no link overflows.
LARGEST_SCORE = 1e300


class Tree(NamedTuple):
    """One tree. Split i moves some rows of leaf splits["leaf"][i] right, to the new leaf i + 1."""

    splits: NDArray[np.void]  # of records.SPLIT
    levels: dict[int, NDArray[np.uint16]]  # by categorical split, the codes that go right; all else goes left
    values: NDArray[np.float64]  # (leaves, outputs), added to the scores
    leaf_weights: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Forest:
    """Each array runs tree by tree, in the order of training. `_core/records.py` describes the records."""

    round_sizes: NDArray[np.int32]  # trees in each round
    shapes: NDArray[np.void]  # a TREE for each tree
    splits: NDArray[np.void]  # a SPLIT for each leaf but a tree's first
    level_counts: NDArray[np.int32]  # for each categorical split
    levels: NDArray[np.uint16]  # ascending in each split
    values: NDArray[np.float64]  # in a tree, output by output and then leaf by leaf
    leaf_weights: NDArray[np.float64]  # the training weight in each leaf

    @classmethod
    def empty(cls) -> "Forest":
        return cls(*(np.empty(0, dtype) for dtype in DTYPES.values()))

    @classmethod
    def join(cls, forests: Sequence["Forest"]) -> "Forest":
        # As bytes, because NumPy compares record types anew for every array.
        return cls(
            *(
                np.frombuffer(b"".join(getattr(forest, name).tobytes() for forest in forests), dtype)
                for name, dtype in DTYPES.items()
            )
        )

    @property
    def n_rounds(self) -> int:
        return len(self.round_sizes)

    @property
    def n_bytes(self) -> int:
        return sum([array.nbytes for array in vars(self).values()])

    def first_rounds(self, n_rounds: int) -> "Forest":
        round_sizes = self.round_sizes[:n_rounds]
        shapes = self.shapes[: round_sizes.sum()]
        n_leaves = shapes["n_leaves"].astype(np.int64)
        splits = self.splits[: n_leaves.sum() - len(shapes)]
        level_counts = self.level_counts[: np.count_nonzero(splits["is_categorical"])]
        levels, values = self.levels[: level_counts.sum()], self.values[: n_leaves @ shapes["width"]]
        return Forest(
            round_sizes, shapes, splits, level_counts, levels, values, self.leaf_weights[: n_leaves.sum()]
        )

    def regrouped(self, round_of_tree: NDArray[np.intp]) -> "Forest":
        """The same trees, sorted into other rounds, of which none may be empty."""
        order, n_leaves = round_of_tree.argsort(kind="stable"), self.shapes["n_leaves"].astype(np.int64)
        split_order = _take_runs(n_leaves - 1, order)
        is_categorical = self.splits["is_categorical"] > 0
        set_order = (is_categorical.cumsum() - 1)[split_order[is_categorical[split_order]]]
        return Forest(
            np.bincount(round_of_tree).astype(np.int32),
            self.shapes[order],
            self.splits[split_order],
            self.level_counts[set_order],
            self.levels[_take_runs(self.level_counts, set_order)],
            self.values[_take_runs(n_leaves * self.shapes["width"], order)],
            self.leaf_weights[_take_runs(n_leaves, order)],
        )

    def trees(self, n_outputs: int) -> Iterator[Tree]:
        """The trees one by one, with dense leaves."""
        level_sets = iter(np.split(self.levels, _starts(self.level_counts)[1:]))
        leaf = value = 0
        for index, (n_leaves, width, output, base) in enumerate(self.shapes.tolist()):
            splits = self.splits[leaf - index :][: n_leaves - 1]
            values = np.zeros((n_leaves, n_outputs))
            values[:, output : output + width] = self.values[value:][: n_leaves * width].reshape(width, -1).T
            if base >= 0:
                values[:, base] = -values[:, output]
            levels = {split: next(level_sets) for split in np.flatnonzero(splits["is_categorical"]).tolist()}
            yield Tree(splits, levels, values, self.leaf_weights[leaf:][:n_leaves])
            leaf, value = leaf + n_leaves, value + n_leaves * width

    def compile(self, n_features: int, n_outputs: int) -> Predictor:
        """The forest must come from training, or have passed `check`."""
        arrays = self.shapes, self.splits, self.level_counts, self.levels, self.values
        return Predictor(*arrays, n_features, n_outputs)

    def check(self, feature_levels: NDArray[np.int32], n_outputs: int) -> None:
        """Raise ValueError unless compiled code can trust the arrays. `feature_levels` is -1 if ordered."""
        for name, dtype in DTYPES.items():
            array = getattr(self, name)
            _require(array.dtype == dtype and array.ndim == 1, f"{name} has the wrong type")
        self._check_shapes(n_outputs)
        self._check_splits(feature_levels)
        self._check_levels(feature_levels)
        with np.errstate(all="ignore"):
            _require(np.abs(self.values).sum() < LARGEST_SCORE, "a leaf value is not finite, or too large")
            is_weighted = (self.leaf_weights > 0).all() and self.leaf_weights.sum() < np.inf
            _require(is_weighted, "a leaf weight is not positive and finite")
            _require((self.splits["gain"] >= 0).all(), "a split's gain is negative or NaN")

    def _check_shapes(self, n_outputs: int) -> None:
        n_leaves, width, output, base = (self.shapes[name].astype(np.int64) for name in TREE.names or ())
        _require(self.round_sizes > 0, "a round has no trees")
        _require(self.round_sizes.sum(dtype=np.int64) == len(self.shapes), "the rounds do not hold the trees")
        _require((n_leaves >= 1) & (n_leaves <= limits.MAX_LEAVES), "a tree's leaf count is out of range")
        _require(
            (width >= 1) & (output >= 0) & (output + width <= n_outputs), "a tree's class is out of range"
        )
        is_pair = (width == 1) & (base >= 0) & (base < n_outputs) & (base != output)
        _require((base == -1) | is_pair, "a tree's base class is out of range")
        sizes = len(self.splits), len(self.values), len(self.leaf_weights)
        expected = (n_leaves - 1).sum(), (n_leaves * width).sum(), n_leaves.sum()
        _require(sizes == expected, "the splits and leaves do not match the trees' sizes")

    def _check_splits(self, feature_levels: NDArray[np.int32]) -> None:
        splits, n_splits = self.splits, self.shapes["n_leaves"] - 1
        # A split can name only a leaf that is older than it, which also rules out cycles.
        place = np.arange(len(splits)) - np.repeat(_starts(n_splits)[:-1], n_splits)
        _require(splits["leaf"] <= place, "a split's leaf index is out of range or forms a cycle")
        feature = splits["feature"]
        _require((feature >= 0) & (feature < len(feature_levels)), "a split's feature is out of range")
        _require(
            splits["is_categorical"] == (feature_levels[feature] >= 0), "a split does not fit its column"
        )
        missing_left = splits["missing_left"]
        _require(
            (missing_left <= 1) & (missing_left >= splits["is_categorical"]), "a missing side is invalid"
        )
        _require(~np.isnan(splits["threshold"]), "a threshold is NaN")

    def _check_levels(self, feature_levels: NDArray[np.int32]) -> None:
        features, counts = self.splits["feature"][self.splits["is_categorical"] > 0], self.level_counts
        is_complete = len(counts) == len(features) and counts.sum(dtype=np.int64) == len(self.levels)
        _require(is_complete and (counts > 0).all(), "the level lists do not match the categorical splits")
        _require(self.levels < np.repeat(feature_levels[features], counts), "a level is out of range")
        keys = np.repeat(np.arange(len(counts)) << 16, counts) + self.levels
        _require(np.diff(keys) > 0, "a split's levels are out of order")


DTYPES: dict[str, np.dtype[Any]] = {
    "round_sizes": np.dtype("<i4"),
    "shapes": TREE,
    "splits": SPLIT,
    "level_counts": np.dtype("<i4"),
    "levels": np.dtype("<u2"),
    "values": np.dtype("<f8"),
    "leaf_weights": np.dtype("<f8"),
}


def _starts(sizes: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _take_runs(sizes: NDArray[Any], order: NDArray[np.intp]) -> NDArray[np.int64]:
    """The positions that put consecutive runs of these sizes in another order."""
    starts = _starts(sizes[order])
    return np.repeat(_starts(sizes)[order] - starts[:-1], sizes[order]) + np.arange(starts[-1])


def _require(holds: Any, problem: str) -> None:
    if not np.all(holds):
        raise ValueError(problem)
