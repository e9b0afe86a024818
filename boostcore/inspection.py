"""A model's trees as linked nodes, and its trees and derived features as tables."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostcore._trees.forest import Forest, Tree
from boostcore.inputs import Schema
from boostcore.inputs._derived import KINDS


class Nodes(NamedTuple):
    """One tree's nodes. Node 0 is the root, and split i makes the nodes 2i + 1 (left) and 2i + 2 (right)."""

    left: NDArray[np.int32]  # -1 at a leaf
    right: NDArray[np.int32]  # -1 at a leaf
    split: NDArray[np.int32]  # its index in Tree.splits and its key in Tree.levels; -1 at a leaf
    leaf: NDArray[np.int32]  # its row of Tree.values, as `Model.apply` gives it; -1 at a split
    depth: NDArray[np.int32]  # 0 at the root
    weight: NDArray[np.float64]  # the training weight that reached it


def link_nodes(tree: Tree) -> Nodes:
    """Turn splits in growth order into nodes that name their children, each parent before its children."""
    node_of_leaf, node_of_split, depth = [0], [], [0]
    for index, leaf in enumerate(tree.splits["leaf"].tolist()):
        parent = node_of_leaf[leaf]
        node_of_split.append(parent)
        node_of_leaf[leaf] = 2 * index + 1
        node_of_leaf.append(2 * index + 2)
        depth += [depth[parent] + 1] * 2
    weight = np.zeros(len(depth))
    weight[node_of_leaf] = tree.leaf_weights
    for index, parent in reversed(list(enumerate(node_of_split))):
        weight[parent] = weight[2 * index + 1] + weight[2 * index + 2]
    splits, leaves = np.full((2, len(depth)), -1, np.int32)
    splits[node_of_split] = np.arange(len(node_of_split))
    leaves[node_of_leaf] = np.arange(len(node_of_leaf))
    left, right = (np.where(splits < 0, -1, 2 * splits + side) for side in (1, 2))
    return Nodes(left, right, splits, leaves, np.array(depth, np.int32), weight)


def trees_table(forest: Forest, schema: Schema, n_outputs: int) -> dict[str, np.ndarray]:
    """Columns with a row for each node, tree after tree. docs/inspection.md describes them."""
    nodes = _join_nodes([link_nodes(tree) for tree in forest.trees(n_outputs)])
    n_leaves = forest.shapes["n_leaves"].astype(np.int64)
    tree = np.repeat(np.arange(len(n_leaves)), 2 * n_leaves - 1)
    first_leaf = (np.cumsum(n_leaves) - n_leaves)[tree]
    shapes = forest.shapes[tree]
    return {
        "round": np.repeat(np.arange(forest.n_rounds), forest.round_sizes)[tree],
        "tree": tree,
        "class": np.where(shapes["width"] > 1, -1, shapes["output"]),
        "base": shapes["base"].copy(),
        "node": np.arange(len(tree)) - (2 * first_leaf - tree),
        "left": nodes.left,
        "right": nodes.right,
        "depth": nodes.depth,
        **_split_columns(forest, schema, np.where(nodes.split < 0, -1, first_leaf - tree + nodes.split)),
        "weight": nodes.weight,
        "leaf": nodes.leaf,
        **_value_columns(forest, n_outputs, tree, nodes.leaf),
    }


def derived_table(schema: Schema) -> dict[str, np.ndarray]:
    """Columns with a row for each term, feature after feature. docs/inspection.md describes them."""
    heads, terms = schema.derived.heads, schema.derived.terms
    formula = np.repeat(np.arange(len(heads)), heads["n_terms"])
    levels = np.full(len(terms), None)
    for at in np.flatnonzero(terms["level"] >= 0):
        levels[at] = schema.columns[terms["column"][at]].levels[terms["level"][at]]
    return {
        "feature": schema.n_features + formula,
        "name": _names_of(schema.n_features + formula, schema),
        "kind": np.array(KINDS, object)[heads["kind"][formula]],
        "column": terms["column"].copy(),
        "column_name": _names_of(terms["column"], schema),
        "level": levels,
        **{name: terms[name].copy() for name in ("low", "high", "fill", "centre", "weight")},
    }


def gain_shares(forest: Forest, schema: Schema) -> NDArray[np.float64]:
    """The share of the gain of all splits, for each column and then for each derived feature."""
    gains = np.minimum(forest.splits["gain"], 1e290)
    totals = np.bincount(forest.splits["feature"], gains, schema.n_split_features).astype(float)
    return totals / (totals.sum() or 1)


def _names_of(features: np.ndarray, schema: Schema) -> NDArray[np.object_]:
    """None for -1, and for a column without a name."""
    distinct, which = np.unique(features, return_inverse=True)
    first_named = 0 if schema.names else schema.n_features
    names = [schema.feature_name(each) if each >= first_named else None for each in distinct.tolist()]
    return np.array(names, object)[which]


def _join_nodes(trees: list[Nodes]) -> Nodes:
    no_nodes = (*np.empty((5, 0), np.int32), np.empty(0))  # for a model without trees
    return Nodes(*map(np.concatenate, zip(no_nodes, *trees, strict=True)))


def _split_columns(forest: Forest, schema: Schema, split: NDArray[np.int64]) -> dict[str, np.ndarray]:
    """`split` is each node's index in the forest's splits, or -1 at a leaf."""
    splits = forest.splits

    def by_node(by_split: np.ndarray, at_leaf: Any) -> np.ndarray:
        return np.append(by_split, np.array(at_leaf, by_split.dtype))[split]

    feature = by_node(splits["feature"], -1)
    return {
        "feature": feature,
        "name": _names_of(feature, schema),
        "threshold": by_node(np.where(splits["is_categorical"], np.nan, splits["threshold"]), np.nan),
        "levels": by_node(_levels_by_split(forest, schema), None),
        "missing_left": by_node(splits["missing_left"] > 0, False),
        "gain": by_node(splits["gain"], np.nan),
    }


def _levels_by_split(forest: Forest, schema: Schema) -> NDArray[np.object_]:
    levels, codes = np.full(len(forest.splits), None), iter(forest.levels.tolist())
    for split, count in zip(
        np.flatnonzero(forest.splits["is_categorical"]), forest.level_counts, strict=True
    ):
        known = schema.columns[forest.splits["feature"][split]].levels
        levels[split] = tuple(known[code] for code in islice(codes, count))
    return levels


def _value_columns(
    forest: Forest, n_outputs: int, tree: NDArray[np.int64], leaf: NDArray[np.int32]
) -> dict[str, np.ndarray]:
    """One column, and if any tree has a value for every class in its leaves, one more for each class."""
    n_leaves, width = forest.shapes["n_leaves"].astype(np.int64), forest.shapes["width"]
    place = (np.cumsum(n_leaves * width) - n_leaves * width)[tree] + leaf
    columns = {"value": np.where((leaf >= 0) & (width[tree] == 1), forest.values[place], np.nan)}
    if (width > 1).any():
        values = np.concatenate([each.values for each in forest.trees(n_outputs)])
        values = values[(np.cumsum(n_leaves) - n_leaves)[tree] + leaf]
        values[leaf < 0] = np.nan
        columns |= {f"value_{output}": column for output, column in enumerate(values.T)}
    return columns
