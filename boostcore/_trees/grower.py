"""Growing trees from Python: the compiled grower's arguments and results, checked and named."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostcore._base.checks import check_choice
from boostcore._base.numerics import Floats, as_floats
from boostcore._base.parameters import count_features
from boostcore._core import packing
from boostcore._core.dataset import Dataset
from boostcore._core.grower import Grower, Grown
from boostcore._core.team import Team
from boostcore._trees.constraints import Constraints, Interactions, Monotone
from boostcore.inputs import Matrix

_FREE = Constraints()


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees with no leaf values yet. Sums are over a leaf's sampled rows, times their sample weights.

    Arrays of shape (trees, leaves) hold zero past a tree's last leaf.
    """

    outputs: NDArray[np.int32]  # the score that each tree was grown for
    bases: NDArray[np.int32]  # the score that it was grown against, or -1
    _grown: Grown
    _which: NDArray[np.int64]  # these trees' places in `_grown`
    _monotone: Monotone | None = None  # what their values must keep to

    def __len__(self) -> int:
        return len(self._which)

    def take(self, indices: ArrayLike) -> "Trees":
        """Some of the trees, without a copy of their rows."""
        chosen = np.asarray(indices, np.intp)
        return Trees(
            self.outputs[chosen], self.bases[chosen], self._grown, self._which[chosen], self._monotone
        )

    @property
    def n_leaves(self) -> NDArray[np.int32]:
        return self._grown.n_leaves.take(self._which)

    @property
    def gradient(self) -> Floats:
        return self._sums(0)

    @property
    def hessian(self) -> Floats:
        return self._sums(1)

    @property
    def absolute_gradient(self) -> Floats:
        """The sum of |gradient|, which with `gradient` gives the sum of either sign exactly."""
        return self._sums(2)

    @property
    def weight(self) -> Floats:
        return self._sums(3)

    def newton_steps(self, l2: float) -> Floats:
        """-gradient / (hessian + l2), or zero where that would divide by zero."""
        return packing.newton_steps(self._grown.leaf_sums, self._which, l2)

    def class_weights(self, n_classes: int) -> Floats:
        """Each class's weight, of shape (trees, leaves, classes), for a tree grown on classes."""
        return self._grown.leaf_sums[self._which, :, 4 : 4 + n_classes]

    def leaf_of_row(self, tree: int) -> NDArray[np.uint16]:
        """The leaf of every training row, sampled or not, in one tree."""
        leaves = self._grown.leaf_of_row[self._which[tree]]
        leaves.flags.writeable = False
        return leaves

    def splits(self, tree: int) -> NDArray[np.void]:
        """One tree's splits, in order: records of feature, threshold, gain, leaf and missing_left."""
        index = self._which[tree]
        return self._grown.splits[index, : self._grown.n_leaves[index] - 1].copy()

    def _sums(self, column: int) -> Floats:
        return self._grown.leaf_sums[:, :, column].take(self._which, axis=0)


def presort(X: Matrix, is_categorical: ArrayLike, max_bins: int | None, team: Team) -> Dataset:
    return Dataset(X, np.ascontiguousarray(is_categorical, np.uint8), max_bins, team)


class TreeGrower:
    """Sorts X once, unless `presort` has, and then grows any number of trees on it."""

    def __init__(
        self,
        X: "Matrix | Dataset",
        is_categorical: ArrayLike,
        team: Team,
        *,
        sample_weight: Floats | None = None,
        max_leaf_nodes: int,
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        l2_regularization: float = 0.0,
        max_bins: int | None = None,
        max_features: int | float | str | None = None,
        random_thresholds: bool = False,
        constraints: Constraints = _FREE,
    ) -> None:
        dataset = X if isinstance(X, Dataset) else presort(X, is_categorical, max_bins, team)
        self.n_rows, n_usable = dataset.n_rows, dataset.n_usable_features
        max_leaves = min(max_leaf_nodes, self.n_rows // min_samples_leaf, 2 ** min(max_depth or 16, 16))
        self.max_leaves = max(2, max_leaves)
        self._grower = Grower(
            dataset,
            team,
            sample_weight,
            max_leaves=self.max_leaves,
            max_depth=min(max_depth or self.max_leaves, self.max_leaves),
            min_rows=min_samples_leaf,
            l2=l2_regularization,
            features_per_node=count_features(max_features, n_usable) if max_features else 0,
            random_thresholds=random_thresholds,
        )
        self.monotone, interactions = constraints.monotone, constraints.interactions or Interactions(None)
        self._grower.constrain(self.monotone.slots if self.monotone else None, *interactions.as_arrays())

    def refuse_monotone(self) -> None:
        if self.monotone:
            raise ValueError(
                "it grows one tree for all scores, whose splits cannot follow monotonic_cst. "
                "Use a loss with a tree for each class, such as robust-logit"
            )

    def sample(self, in_sample: NDArray[np.bool_]) -> None:
        self._grower.sample(in_sample.view(np.uint8))

    def grow(
        self,
        gradient: ArrayLike,
        hessian: ArrayLike,
        outputs: Sequence[int] | NDArray[Any],
        *,
        bases: Sequence[int] | NDArray[Any] | None = None,
        coupling: ArrayLike | None = None,
        criterion: str = "squares",
        split_by: str = "hessian",
        seed: int = 0,
    ) -> Trees:
        """Grow a tree for each output. `Fit.grow` explains the arguments."""
        check_choice("criterion", criterion, ("squares", "error"))
        check_choice("split_by", split_by, ("hessian", "rows"))
        outputs = np.array(outputs, np.int32)
        bases = np.array([-1] * len(outputs) if bases is None else bases, np.int32)
        arrays = as_floats(gradient), as_floats(hessian), None if coupling is None else as_floats(coupling)
        rule = "sign-error" if criterion == "error" else criterion
        directions = self.monotone.of_trees(outputs, bases) if self.monotone else None
        grown = self._grower.grow(*arrays, outputs, bases, rule, split_by == "rows", seed, directions)
        if min(grown.n_leaves.tolist(), default=0) < 0:
            raise ValueError(
                _describe_fault(dict(zip(("gradient", "hessian", "coupling"), arrays, strict=True)))
            )
        return Trees(outputs, bases, grown, np.arange(len(outputs)), self.monotone)

    def grow_on_classes(
        self, y: ArrayLike, n_classes: int, weights: ArrayLike, *, criterion: str = "gini", seed: int = 0
    ) -> Trees:
        """Grow one tree that parts the classes, by weighted Gini impurity or weighted error."""
        check_choice("criterion", criterion, ("gini", "error"))
        self.refuse_monotone()
        labels, weights = np.ascontiguousarray(y, np.int32), as_floats(weights)
        rule = "class-error" if criterion == "error" else criterion
        grown = self._grower.grow_on_classes(labels, n_classes, weights, rule, seed)
        if grown.n_leaves[0] < 0:
            raise ValueError(_describe_fault({"weight": weights}))
        return Trees(np.zeros(1, np.int32), np.full(1, -1, np.int32), grown, np.arange(1))


def _describe_fault(statistics: dict[str, Floats | None]) -> str:
    for name, values in statistics.items():
        if values is None:
            continue
        is_bad = ~np.isfinite(values) | ((values < 0) & (name in ("hessian", "weight")))
        if is_bad.any():
            index = np.unravel_index(is_bad.argmax(), is_bad.shape)
            problem = (
                "NaN" if np.isnan(values[index]) else "infinite" if np.isinf(values[index]) else "negative"
            )
            return f"the {name} is {problem} at row {index[-1]}"
    return "the statistics overflow when summed, or the hessian along a pair of classes is negative"
