"""Growing trees from Python: the compiled grower's arguments and results, checked and named."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostcore._base.checks import check_choice
from boostcore._base.numerics import Floats, as_floats
from boostcore._base.parameters import count_features
from boostcore._core.dataset import Dataset
from boostcore._core.grower import Grower
from boostcore._core.team import Team
from boostcore._core.trees import Trees
from boostcore._trees.constraints import Constraints, Interactions
from boostcore.inputs import Matrix

_FREE = Constraints()


def presort(
    X: Matrix, is_categorical: ArrayLike, max_bins: int | None, team: Team, min_rows: int = 1
) -> Dataset:
    return Dataset(X, np.ascontiguousarray(is_categorical, np.uint8), max_bins, team, min_rows)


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
        dataset = (
            X if isinstance(X, Dataset) else presort(X, is_categorical, max_bins, team, min_samples_leaf)
        )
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
        grown_for = np.asarray(outputs, np.int32).tolist()
        against = [-1] * len(grown_for) if bases is None else np.asarray(bases, np.int32).tolist()
        arrays = as_floats(gradient), as_floats(hessian), None if coupling is None else as_floats(coupling)
        rule = "sign-error" if criterion == "error" else criterion
        directions = self.monotone.of_trees(grown_for, against) if self.monotone else None
        trees = self._grower.grow(*arrays, grown_for, against, rule, split_by == "rows", seed, directions)
        if trees is None:
            raise ValueError(
                _describe_fault(dict(zip(("gradient", "hessian", "coupling"), arrays, strict=True)))
            )
        trees._grower = self
        return trees

    def grow_on_classes(
        self, y: ArrayLike, n_classes: int, weights: ArrayLike, *, criterion: str = "gini", seed: int = 0
    ) -> Trees:
        """Grow one tree that parts the classes, by weighted Gini impurity or weighted error."""
        check_choice("criterion", criterion, ("gini", "error"))
        self.refuse_monotone()
        labels, weights = np.ascontiguousarray(y, np.int32), as_floats(weights)
        rule = "class-error" if criterion == "error" else criterion
        trees = self._grower.grow_on_classes(labels, n_classes, weights, rule, seed)
        if trees is None:
            raise ValueError(_describe_fault({"weight": weights}))
        trees._grower = self
        return trees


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
