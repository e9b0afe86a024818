"""What a round returns, and how it becomes scores and model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._core import arithmetic, isotonic, packing
from boostcore._trees.constraints import Monotone
from boostcore._trees.forest import Forest
from boostcore._trees.grower import Trees
from boostcore.inputs import Target


@dataclass(frozen=True)
class Step:
    """A round's trees and their leaf values, before clipping and shrinkage.

    Values of shape (trees, leaves) are added to each tree's output and taken from its base; with two
    classes, the base is always the other class. Values of shape (trees, leaves, outputs) go to every score.
    """

    trees: Trees
    values: Floats
    notes: Mapping[str, Any] = field(default_factory=dict)  # numbers or flat arrays, for `model.history`
    stop_reason: str | None = None  # makes this round the last
    state: Mapping[str, Any] = field(default_factory=dict)  # new values for some of the loss's `state`

    def __post_init__(self) -> None:
        if not isinstance(self.trees, Trees):
            raise ValueError(f"a Step first takes the Trees from fit.grow, not {type(self.trees).__name__}")
        if self.values is None:
            raise ValueError("the leaf values are None")
        for name in ("notes", "state"):
            if not isinstance(getattr(self, name), Mapping):
                raise ValueError(f"a Step's {name} must be a dict, not {getattr(self, name)!r}")


@dataclass(frozen=True)
class Stop:
    """Returned in place of a step, it ends training without another round."""

    reason: str


class Update:
    """A checked step, clipped and shrunk."""

    def __init__(
        self, step: Step, target: Target, max_step: float | None, learning_rate: float, l2: float = 0.0
    ) -> None:
        trees = self._trees = step.trees
        values, n_outputs = np.asarray(step.values, np.float64), target.n_outputs
        shape = (len(trees), trees._grown.leaf_sums.shape[1])
        if not len(trees):
            raise ValueError("the step has no trees")
        if values.shape not in (shape, (*shape, n_outputs)):
            raise ValueError(f"the leaf values have shape {values.shape}, not (trees, leaves) = {shape}")
        n_leaves = trees.n_leaves
        self._shapes = packing.describe_trees(
            n_leaves, trees.outputs, trees.bases, n_outputs, target.is_mirrored, values.ndim == 3
        )
        self.has_splits = max(n_leaves.tolist()) > 1
        if (
            target.has_class_scores and not self.has_splits
        ):  # or the weights' rounding would part tied classes
            values = _drop_rounding(values, trees)
        limit = math.inf if max_step is None else max_step
        if trees._monotone:
            values = _make_monotone(np.minimum(np.maximum(values, -limit), limit), trees, trees._monotone, l2)
        self.values, self.largest = packing.pack_values(
            values.reshape(*shape, -1), n_leaves, limit, learning_rate
        )

    def apply(self, scores: Floats, out: Floats) -> None:
        trees = self._trees
        leaves = trees._grown.leaf_of_row
        arithmetic.add_leaves(current_team(), scores, out, self._shapes, self.values, leaves, trees._which)

    def as_forest(self) -> Forest:
        splits, level_counts, levels, leaf_weights = packing.pack_trees(
            self._trees._grown, self._trees._which
        )
        round_sizes = np.array([len(self._shapes)], np.int32)
        return Forest(round_sizes, self._shapes, splits, level_counts, levels, self.values, leaf_weights)


def _make_monotone(values: Floats, trees: Trees, monotone: Monotone, l2: float) -> Floats:
    """The search's intervals will not do for this, since a loss's own values may be in any units."""
    if values.ndim == 2:
        directions = monotone.of_trees(trees.outputs, trees.bases)[:, None]
    else:
        directions = np.broadcast_to(monotone.directions, (len(trees), *monotone.directions.shape))
    ordered = np.ascontiguousarray(values.reshape(*values.shape[:2], -1))
    isotonic.order_leaves(trees._grown, trees._which, monotone.slots, directions, l2, ordered)
    return ordered


def _drop_rounding(values: Floats, trees: Trees) -> Floats:
    """Round to 24 binary places, or to more if the loss keeps its scores on a smaller scale than 1."""
    with np.errstate(all="ignore"):
        # The step that the leaves would take if all their rows pulled the same way.
        by_unit = np.fmin(np.abs(values).max() / np.abs(trees.gradient).max(), 1 / trees.hessian.max())
        scale = by_unit * trees.absolute_gradient.max()
        places = 24 - (math.frexp(scale)[1] if 0 < scale < 1 else 0)
        return np.ldexp(np.rint(np.ldexp(values, places)), -places) + 0.0
