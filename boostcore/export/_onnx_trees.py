"""Trees as the attributes of ONNX's TreeEnsemble operator (ai.onnx.ml version 5)."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx.numpy_helper import from_array

from boostcore._base.numerics import Floats
from boostcore._core.records import SPLIT
from boostcore._trees.forest import Tree
from boostcore.inspection import link_nodes

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6


class _Layer(NamedTuple):
    """A tree whose every leaf adds to one target, which is all that an ONNX leaf can do."""

    splits: np.ndarray  # records as bytes, which NumPy joins faster
    is_leaf: np.ndarray  # (splits, 2), for the left and the right child
    children: np.ndarray  # (splits, 2), the index of a leaf or of a split
    members: Floats  # each categorical split's codes, and a NaN to end them
    targets: np.ndarray
    weights: Floats


def ensemble_attributes(trees: Iterable[Tree]) -> dict[str, Any]:
    layers = [layer for tree in trees for layer in _layers(tree)]
    joined = _Layer(*map(np.concatenate, zip(*layers, strict=True)))
    splits, is_leaf = joined.splits.view(SPLIT), joined.is_leaf
    # ONNX numbers splits and leaves apart, each through the whole ensemble.
    n_splits = np.array([len(layer.children) for layer in layers])
    roots = n_splits.cumsum() - n_splits
    layer_of_split = np.arange(len(layers)).repeat(n_splits)[:, None]
    # onnxruntime before 1.24 misreads a tree whose root has a leaf and a split of the same number.
    n_unused = n_splits.max()
    children = joined.children + roots[layer_of_split] + is_leaf * (layer_of_split + n_unused)

    # The true branch is the left child of an ordered split, and the right child of a categorical one.
    is_categorical = splits["is_categorical"] > 0
    attributes = {
        "tree_roots": roots.tolist(),
        "nodes_featureids": splits["feature"].tolist(),
        "nodes_modes": from_array(np.where(is_categorical, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8)),
        "nodes_splits": from_array(splits["threshold"]),
        "nodes_missing_value_tracks_true": np.where(is_categorical, 0, splits["missing_left"]).tolist(),
        "leaf_targetids": np.pad(joined.targets, (n_unused, 0)).tolist(),
        "leaf_weights": from_array(np.pad(joined.weights, (n_unused, 0))),
    }
    for branch, is_right in (("true", is_categorical), ("false", ~is_categorical)):
        attributes[f"nodes_{branch}nodeids"] = np.choose(is_right, children.T).tolist()
        attributes[f"nodes_{branch}leafs"] = np.choose(is_right, is_leaf.T).astype(int).tolist()
    if joined.members.size:
        attributes["membership_values"] = from_array(joined.members)
    return attributes


def _layers(tree: Tree) -> Iterator[_Layer]:
    """The tree with each leaf's first non-zero value, then with its second, and so on."""
    if not len(tree.splits):
        # An ONNX tree starts at a split, so a lone leaf goes on both sides of one.
        tree = Tree(np.zeros(1, SPLIT), {}, tree.values.repeat(2, axis=0), tree.leaf_weights.repeat(2))
    nodes = link_nodes(tree)
    leaves, splits = nodes.leaf[1:].reshape(-1, 2), nodes.split[1:].reshape(-1, 2)
    is_leaf = leaves >= 0
    members = np.concatenate([[], *(np.append(codes, np.nan) for codes in tree.levels.values())])
    structure = tree.splits.view(f"V{SPLIT.itemsize}"), is_leaf, np.where(is_leaf, leaves, splits), members

    is_zero = tree.values == 0
    n_layers = max(1, (~is_zero).sum(axis=1).max())
    for targets in is_zero.argsort(axis=1, kind="stable").T[:n_layers].copy():
        yield _Layer(*structure, targets, tree.values[np.arange(len(targets)), targets])
