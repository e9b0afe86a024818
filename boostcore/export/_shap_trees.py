"""A model as the dictionary of trees that shap.TreeExplainer reads."""

from typing import Any

import numpy as np

from boostcore._trees.forest import Tree
from boostcore.export._ensemble import ExportError, decision_start, decision_trees
from boostcore.inputs._tables import describe_column
from boostcore.inspection import link_nodes
from boostcore.model import Model


class _CopiedOnRead(dict[str, np.ndarray]):
    """shap overwrites the node weights with a background set's, which would reach the next explainer."""

    def __getitem__(self, key: str) -> np.ndarray:
        return super().__getitem__(key).copy()


def build(model: Model) -> dict[str, Any]:
    _refuse_categories(model)
    # With no objective named, shap refuses model_output="probability", which it would get wrong.
    return {
        "trees": [_describe(tree) for tree in decision_trees(model)],
        "base_offset": decision_start(model),
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
    }


def _refuse_categories(model: Model) -> None:
    splits = model.forest.splits
    features = splits["feature"][splits["is_categorical"] > 0].tolist()
    if features:
        column = describe_column(model.schema.columns[features[0]].name, features[0])
        raise ExportError(
            f"shap cannot read categorical splits, and the model has some on {column}. For SHAP values, "
            "train on one-hot columns, or on the codes as numbers: train(export.encode(model, X), y)"
        )


def _describe(tree: Tree) -> dict[str, np.ndarray]:
    nodes = link_nodes(tree)

    def by_node(field: str) -> np.ndarray:
        return np.append(tree.splits[field], -1)[nodes.split]  # a leaf's -1 picks the filler

    return _CopiedOnRead(
        children_left=nodes.left,
        children_right=nodes.right,
        children_default=np.where(by_node("missing_left"), nodes.left, nodes.right),
        features=by_node("feature"),
        thresholds=by_node("threshold"),
        # shap works out the inner nodes' values from the weights.
        values=np.where(nodes.leaf[:, None] < 0, 0.0, tree.values[nodes.leaf]),
        node_sample_weight=nodes.weight,
    )
