"""What a round returns, and how it becomes scores and model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._core import arithmetic
from boostcore._core.records import SPLIT, TREE
from boostcore._trees.forest import Forest
from boostcore._trees.grower import Trees


@dataclass(frozen=True)
class Step:
    """A round's trees and their leaf values, before clipping and shrinkage.

    Values of shape (trees, leaves) are added to each tree's output and taken from its base; with two
    classes, the base is always the other class. Values of shape (trees, leaves, classes) go to every class.
    """

    trees: Trees
    values: Floats
    notes: Mapping[str, Any] = field(default_factory=dict)  # numbers or flat arrays, for `model.history`
    stop_reason: str | None = None  # makes this round the last

    def __post_init__(self) -> None:
        if not isinstance(self.trees, Trees):
            raise ValueError(f"a Step first takes the Trees from fit.grow, not {type(self.trees).__name__}")
        if self.values is None:
            raise ValueError("the leaf values are None")
        if not isinstance(self.notes, Mapping):
            raise ValueError(f"a Step's notes must be a dict, not {self.notes!r}")


@dataclass(frozen=True)
class Stop:
    """Returned in place of a step, it ends training without another round."""

    reason: str


class Update:
    """A checked step, clipped and shrunk."""

    def __init__(self, step: Step, n_outputs: int, max_step: float | None, learning_rate: float) -> None:
        trees = self._trees = step.trees
        values = np.asarray(step.values, np.float64)
        shape = (len(trees), trees.grown.leaf_sums.shape[1])
        if not len(trees):
            raise ValueError("the step has no trees")
        if values.shape not in (shape, (*shape, n_outputs)):
            raise ValueError(f"the leaf values have shape {values.shape}, not (trees, leaves) = {shape}")
        self._shapes = _describe_trees(trees, values.ndim == 3, n_outputs)
        self._has_leaf = np.arange(shape[1]) < self._shapes["n_leaves"][:, None]
        if values.ndim == 3:
            values = values.transpose(0, 2, 1)[np.repeat(self._has_leaf[:, None], n_outputs, axis=1)]
        else:
            values = values[self._has_leaf]
        if max_step is not None:
            values = values.clip(-max_step, max_step)
        with np.errstate(over="ignore"):
            if n_outputs > 1 and not self.has_splits:  # or the weights' rounding would part tied classes
                values = np.rint(values * 2.0**24) / 2.0**24 + 0.0
            self.values = values * learning_rate
        if not np.isfinite(self.values).all():
            raise ValueError("a leaf value is NaN or infinite")

    @property
    def has_splits(self) -> bool:
        return bool(self._has_leaf[:, 1].any())

    def apply(self, scores: Floats, out: Floats) -> None:
        trees = self._trees
        leaves = trees.grown.leaf_of_row
        arithmetic.add_leaves(current_team(), scores, out, self._shapes, self.values, leaves, trees.which)

    def as_forest(self) -> Forest:
        grown, which, has_split = self._trees.grown, self._trees.which, self._has_leaf[:, 1:]
        # As opaque bytes, which NumPy copies several times faster than records.
        splits = grown.splits.view(f"V{SPLIT.itemsize}")[which][has_split].view(SPLIT)
        level_counts, levels = np.empty(0, np.int32), np.empty(0, np.uint16)
        if grown.level_sets.size:
            level_sets = grown.level_sets[which][has_split][splits["is_categorical"] > 0]
            is_listed = np.unpackbits(level_sets, axis=1, bitorder="little")
            level_counts, levels = (
                is_listed.sum(axis=1, dtype=np.int32),
                is_listed.nonzero()[1].astype(np.uint16),
            )
        leaf_weights = self._trees.weight[self._has_leaf]
        round_sizes = np.array([len(which)], np.int32)
        return Forest(round_sizes, self._shapes, splits, level_counts, levels, self.values, leaf_weights)


def _describe_trees(trees: Trees, has_vector_leaves: bool, n_outputs: int) -> np.ndarray:
    shapes = np.empty((len(trees), 4), np.int32)
    shapes[:, 0] = trees.n_leaves
    if has_vector_leaves:
        shapes[:, 1:] = n_outputs, 0, -1
    else:
        shapes[:, 1], shapes[:, 2] = 1, trees.outputs
        shapes[:, 3] = 1 - trees.outputs if n_outputs == 2 else trees.bases
        if shapes[:, 2:].max() >= n_outputs or trees.outputs.min() < 0:
            raise ValueError(f"a tree's output or base is not one of the {n_outputs} scores")
    return shapes.view(TREE)[:, 0]
