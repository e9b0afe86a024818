"""The exhaustive stump search, for a boosting loop of one's own or for choosing features."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostcore import inputs
from boostcore._base.numerics import Floats
from boostcore._base.parameters import Parameters
from boostcore._base.threads import count_threads, current_team
from boostcore._core.team import Team
from boostcore._core.trees import Trees
from boostcore._trees.forest import Forest
from boostcore._trees.grower import TreeGrower
from boostcore._trees.update import Step, make_update
from boostcore.inputs import Schema, Target


@dataclass(frozen=True, eq=False)
class Stump:
    """One split, and a prediction for either side. If no split helps, `feature` is None and all goes left."""

    left: Any  # a label, or a mean
    right: Any
    error: float  # the share of the weight that is labelled wrongly, or the weighted mean squared error
    _schema: Schema = field(repr=False)
    _forest: Forest = field(repr=False)
    feature: int | None = None
    name: str | None = None  # of the feature, if X had names
    threshold: float | None = None  # values above it go right
    levels: tuple[Any, ...] | None = None  # for a category column, those that go right
    missing_left: bool = True
    gain: float = 0.0  # how far the criterion falls below the best constant's, for weights that sum to 1

    def goes_right(self, X: Any) -> NDArray[np.bool_]:
        predictor = self._forest.compile(self._schema.n_features, 1)
        return predictor.find_leaves(self._schema.encode(X), current_team())[:, 0] == 1

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.goes_right(X), self.right, self.left)


class StumpSearcher:
    """Sorts X once, and then finds the best stump for any targets and row weights.

    X and the keywords are as in `train`. Weights may have any scale, and rows of weight zero are left out.
    Ties go to the lower feature, then the lower threshold. A searcher serves one thread at a time.
    """

    def __init__(
        self,
        X: Any,
        *,
        categorical_features: Any = None,
        min_samples_leaf: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        checked = Parameters(min_samples_leaf=min_samples_leaf, n_jobs=n_jobs)
        self._schema, matrix = Schema.infer(X, categorical_features)
        self._grower = TreeGrower(
            matrix,
            self._schema.level_counts >= 0,
            Team(count_threads(checked.n_jobs)),
            max_leaf_nodes=2,
            min_samples_leaf=checked.min_samples_leaf or 1,
        )
        self._in_sample = np.ones(self._grower.n_rows, bool)

    def least_error(self, y: Any, weights: Any = None) -> Stump:
        """The stump that labels the least weight wrongly. With two classes, its sides get opposite labels."""
        return self._part_classes(y, weights, "error")

    def gini(self, y: Any, weights: Any = None) -> Stump:
        """The stump with the least weighted Gini impurity. Each side gets its heaviest class."""
        return self._part_classes(y, weights, "gini")

    def least_squares(self, y: Any, weights: Any = None) -> Stump:
        """The stump with the least weighted squared error. Each side gets its weighted mean."""
        values, shares = inputs.encode_values(y, self._grower.n_rows), self._weigh(weights)
        mean = (shares * values).sum()
        centred = values - mean  # or a large offset would use up the precision of the grower's sums
        trees = self._grower.grow([shares * centred], [shares], [0])
        sides = trees.leaf_of_row(0)
        means = np.bincount(sides, shares * centred) / np.bincount(sides, shares)
        return self._describe(trees, (mean + means).tolist(), (shares * (centred - means[sides]) ** 2).sum())

    def _part_classes(self, y: Any, weights: Any, criterion: str) -> Stump:
        classes, codes = inputs.encode_labels(y, self._grower.n_rows)
        shares, n_classes = self._weigh(weights), len(classes)
        has_polarity = n_classes == 2 and criterion == "error"
        if has_polarity:
            trees = self._grower.grow([shares * (2 * codes - 1)], [shares], [0], criterion="error")
        else:
            trees = self._grower.grow_on_classes(codes, n_classes, shares, criterion=criterion)
        sides, n_sides = trees.leaf_of_row(0).astype(np.intp), trees.n_leaves[0]
        by_side = np.bincount(sides * n_classes + codes, shares, n_sides * n_classes).reshape(n_sides, -1)
        labels = by_side.argmax(axis=1)
        if has_polarity and n_sides == 2:
            labels = np.array([0, 1] if by_side.trace() >= by_side[::-1].trace() else [1, 0])
        by_side[np.arange(n_sides), labels] = 0
        return self._describe(trees, classes[labels].tolist(), by_side.sum())

    def _weigh(self, weights: Any) -> Floats:
        """Scale the weights to sum to 1, and keep the grower off the rows that have none."""
        n_rows = self._grower.n_rows
        checked = inputs.check_weights(weights, n_rows)
        scaled = np.ones(n_rows) if checked is None else checked / checked.max()
        shares = scaled / scaled.sum()
        if not np.array_equal(shares > 0, self._in_sample):
            self._in_sample = shares > 0
            self._grower.sample(self._in_sample)
        return shares

    def _describe(self, trees: Trees, predictions: list[Any], error: float) -> Stump:
        forest = Forest(*make_update(Step(trees, np.zeros((1, 2))), Target.plain(None), None, 1).pack())
        schema = self._schema.keep_levels_of(forest.splits["feature"].tolist())
        common = predictions[0], predictions[-1], float(error), schema, forest
        if not len(forest.splits):
            return Stump(*common)
        split = forest.splits[0]
        column, is_categorical = self._schema.columns[int(split["feature"])], split["is_categorical"]
        return Stump(
            *common,
            feature=int(split["feature"]),
            name=column.name,
            threshold=None if is_categorical else float(split["threshold"]),
            levels=tuple(column.levels[code] for code in forest.levels) if is_categorical else None,
            missing_left=bool(split["missing_left"]),
            gain=float(split["gain"]),
        )
