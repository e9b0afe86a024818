"""A model's trees as linked nodes, and as a table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostcore.forest import Tree
from boostcore.model import Model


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
