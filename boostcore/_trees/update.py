"""What a round returns, and how it becomes scores and model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._core import isotonic
from boostcore._core.packing import Update
from boostcore._core.trees import Trees
from boostcore._trees.constraints import Monotone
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
            if not isinstance(getattr(self, name), (dict, Mapping)):  # the first is much quicker
                raise ValueError(f"a Step's {name} must be a dict, not {getattr(self, name)!r}")


@dataclass(frozen=True)
class Stop:
    """Returned in place of a step, it ends training without another round."""

    reason: str


def make_update(
    step: Step, target: Target, max_step: float | None, learning_rate: float, l2: float = 0.0
) -> Update:
    """Check a step, clip it and shrink it."""
    trees, values, n_outputs = step.trees, np.asarray(step.values, np.float64), target.n_outputs
    shape = (len(trees), trees._max_leaves)
    if not shape[0]:
        raise ValueError("the step has no trees")
    if values.shape != shape and values.shape != (*shape, n_outputs):
        raise ValueError(f"the leaf values have shape {values.shape}, not (trees, leaves) = {shape}")
    limit, has_vector_leaves = math.inf if max_step is None else max_step, values.ndim == 3
    # Without a split, the weights' rounding would part tied classes.
    if target.has_class_scores and max(trees.n_leaves.tolist()) == 1:
        values = _drop_rounding(values, trees)
    if monotone := trees._grower.monotone:
        values = _make_monotone(np.minimum(np.maximum(values, -limit), limit), trees, monotone, l2)
    values = values.reshape(*shape, -1)
    return Update(trees, values, has_vector_leaves, n_outputs, target.is_mirrored, limit, learning_rate)


def _make_monotone(values: Floats, trees: Trees, monotone: Monotone, l2: float) -> Floats:
    """The search's intervals will not do for this, since a loss's own values may be in any units."""
    if values.ndim == 2:
        directions = monotone.of_trees(trees.outputs.tolist(), trees.bases.tolist())[:, None]
    else:
        directions = np.broadcast_to(monotone.directions, (len(trees), *monotone.directions.shape))
    ordered = np.ascontiguousarray(values.reshape(*values.shape[:2], -1))
    isotonic.order_leaves(trees, monotone.slots, directions, l2, ordered)
    return ordered


def _drop_rounding(values: Floats, trees: Trees) -> Floats:
    """Round to 24 binary places, or to more if the loss keeps its scores on a smaller scale than 1."""
    with np.errstate(all="ignore"):
        # The step that the leaves would take if all their rows pulled the same way.
        by_unit = np.fmin(np.abs(values).max() / np.abs(trees.gradient).max(), 1 / trees.hessian.max())
        scale = by_unit * trees.absolute_gradient.max()
        places = 24 - (math.frexp(scale)[1] if 0 < scale < 1 else 0)
        return np.ldexp(np.rint(np.ldexp(values, places)), -places) + 0.0
