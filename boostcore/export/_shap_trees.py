"""A model as the dictionary of trees that shap.TreeExplainer reads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._trees.forest import Tree
from boostcore.export._ensemble import ExportError, decision_start, decision_trees
from boostcore.export._shap_thresholds import Float32Thresholds
from boostcore.inputs._tables import describe_column
from boostcore.inspection import Nodes, link_nodes
from boostcore.model import Model

# shap's rounding error about doubles with each different feature on a path. Depth alone does little harm.
_MOST_PATH_FEATURES = 36
# With a background set, shap holds binomial coefficients in 32 bits and node numbers in 16.
_MOST_BACKGROUND_PATH_FEATURES = 30
_MOST_BACKGROUND_LEAVES = 16_384


class _Weights(np.ndarray):
    """Node weights that tell when shap clears them, which is the only sign that it has a background set."""

    on_clearing: Callable[[], None]

    def fill(self, value: Any) -> None:
        self.on_clearing()
        super().fill(value)


class _ShapTree(dict[str, np.ndarray]):
    """One tree. Each explainer reads copies, as a background set changes the weights and the thresholds."""

    def __init__(self, tree: Tree, factor: float, rounding: Float32Thresholds) -> None:
        nodes = link_nodes(tree)

        def by_node(field: str) -> np.ndarray:
            return np.append(tree.splits[field], -1)[nodes.split]  # a leaf's -1 picks the filler

        super().__init__(
            children_left=nodes.left,
            children_right=nodes.right,
            children_default=np.where(by_node("missing_left"), nodes.left, nodes.right),
            features=by_node("feature"),
            thresholds=by_node("threshold"),
            # shap works out the inner nodes' values from the weights.
            values=np.where(nodes.leaf[:, None] < 0, 0.0, factor * tree.values[nodes.leaf]),
            node_sample_weight=nodes.weight,
        )
        self._rounding, self._n_leaves = rounding, len(tree.values)
        self._n_path_features = _count_path_features(nodes, self["features"])
        self._check_paths(_MOST_PATH_FEATURES, "shap's values")

    def __getitem__(self, key: str) -> np.ndarray:
        array = super().__getitem__(key).copy()
        if key == "thresholds":
            self._last_thresholds = array
        elif key == "node_sample_weight":
            weights, thresholds = array.view(_Weights), self._last_thresholds
            weights.on_clearing = lambda: self._suit_background(thresholds)
            return weights
        return array

    def _suit_background(self, thresholds: Floats) -> None:
        self._check_paths(_MOST_BACKGROUND_PATH_FEATURES, "with a background set, shap's values")
        if self._n_leaves > _MOST_BACKGROUND_LEAVES:
            raise ExportError(
                f"a tree has {self._n_leaves:,} leaves, and with a background set shap takes at most "
                f"{_MOST_BACKGROUND_LEAVES:,}. Leave the background set out"
            )
        features = self["features"]
        thresholds[features >= 0] = self._rounding.move(features[features >= 0], thresholds[features >= 0])

    def _check_paths(self, limit: int, what: str) -> None:
        if self._n_path_features > limit:
            raise ExportError(
                f"a tree is too deep for shap: one path tests {self._n_path_features} different features, "
                f"and {what} may not add up beyond {limit}. Use model.explain(X), "
                f"or train with max_depth={limit} or less"
            )


def build(model: Model, only: str | None, rows: Floats | None) -> dict[str, Any]:
    _refuse_categories(model)
    factor = model.log_odds_factor if model.target.is_mirrored and only is None else 1.0
    if factor is None:
        raise ExportError(
            f"the log-odds of {model.origin} are not a sum of trees, so shap cannot explain them. "
            'Pass only="scores" to explain decision_function'
        )
    rounding = Float32Thresholds(model, rows)
    # With no objective named, shap refuses model_output="probability", which it would get wrong.
    return {
        "trees": [_ShapTree(tree, factor, rounding) for tree in decision_trees(model)],
        "base_offset": factor * decision_start(model),
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
    }


def _refuse_categories(model: Model) -> None:
    splits = model.forest.splits
    features = splits["feature"][splits["is_categorical"] > 0].tolist()
    if features:
        column = describe_column(model.schema.columns[features[0]].name, features[0])
        raise ExportError(
            f"shap cannot read categorical splits, and the model has some on {column}. Use model.explain(X), "
            "or train on one-hot columns, or on the codes as numbers: train(export.encode(model, X), y)"
        )


def _count_path_features(nodes: Nodes, features: np.ndarray) -> int:
    """The most different features on a path from the root to a leaf."""
    above: list[set[int]] = [set()] * len(features)
    for node in np.flatnonzero(nodes.split >= 0):
        above[nodes.left[node]] = above[nodes.right[node]] = above[node] | {features[node]}
    return max(map(len, above))
