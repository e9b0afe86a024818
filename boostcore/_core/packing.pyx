"""Pack a round's trees from the grower's padded arrays into a forest's flat ones.

On small tables, doing this in NumPy would take as long as growing the trees.
"""

import numpy as np

from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

from boostcore._core.kernels.growth cimport COUNT, GRADIENT, SPLIT_WEIGHT, Split
from boostcore._core.kernels.scores cimport TreeShape
from boostcore._core.kernels.vector cimport count_bits, lowest_bit
from boostcore._core.memory cimport address

from boostcore._core.records import SPLIT, TREE


def describe_trees(
    const int32_t[::1] n_leaves not None, const int32_t[::1] outputs not None, const int32_t[::1] bases not None,
    int n_outputs, bint is_mirrored, bint has_vector_leaves,
):
    """A TREE record for each. With two mirrored outputs, a tree's base is always the other."""
    cdef Py_ssize_t tree
    cdef int32_t output, base
    if not len(n_leaves) == len(outputs) == len(bases):
        raise ValueError("each tree needs an output and a base")
    records = np.empty(len(n_leaves), TREE)
    cdef TreeShape* shapes = <TreeShape*>address(records)
    for tree in range(len(n_leaves)):
        output, base = outputs[tree], 1 - outputs[tree] if is_mirrored else bases[tree]
        if has_vector_leaves:
            shapes[tree] = TreeShape(n_leaves[tree], n_outputs, 0, -1)
        elif 0 <= output < n_outputs and -1 <= base < n_outputs:
            shapes[tree] = TreeShape(n_leaves[tree], 1, output, base)
        else:
            raise ValueError(f"a tree's output or base is not one of the {n_outputs} scores")
    return records


def newton_steps(const double[:, :, ::1] leaf_sums not None, const int64_t[::1] which not None, double l2):
    """Of the trees at these places, with shape (trees, leaves)."""
    steps = np.empty((len(which), leaf_sums.shape[1]))
    cdef double* out = <double*>address(steps)
    cdef const double* sums
    cdef Py_ssize_t tree, leaf
    for tree in range(len(which)):
        for leaf in range(leaf_sums.shape[1]):
            sums = &leaf_sums[which[tree], leaf, 0]
            out[0] = -sums[GRADIENT] / (sums[SPLIT_WEIGHT] + l2) if sums[SPLIT_WEIGHT] + l2 > 0 else 0
            out += 1
    return steps


def pack_values(const double[:, :, :] values not None, const int32_t[::1] n_leaves not None, double limit, double rate):
    """Clip and shrink values of shape (trees, leaves, width). Return them flat, and their largest magnitude."""
    cdef Py_ssize_t tree, column, leaf, size = 0
    cdef double value, largest = 0
    for tree in range(values.shape[0]):
        size += n_leaves[tree] * values.shape[2]
    flat = np.empty(size)
    cdef double* out = <double*>address(flat)
    for tree in range(values.shape[0]):
        for column in range(values.shape[2]):
            for leaf in range(n_leaves[tree]):
                value = values[tree, leaf, column]
                value = rate * (limit if value > limit else -limit if value < -limit else value)
                if not isfinite(value):
                    raise ValueError("a leaf value is NaN or infinite")
                out[0], largest = value, max(largest, fabs(value))
                out += 1
    return flat, largest


def pack_trees(grown, const int64_t[::1] which not None):
    """The splits, level counts, levels and leaf weights of the trees at these places in a `Grown`."""
    cdef const int32_t[::1] n_leaves = grown.n_leaves
    cdef const double[:, :, ::1] leaf_sums = grown.leaf_sums
    cdef const Split* padded = <Split*>address(grown.splits)
    cdef Py_ssize_t i, leaf, tree, done = 0, max_splits = leaf_sums.shape[1] - 1
    for i in range(len(which)):
        done += n_leaves[which[i]]
    splits, leaf_weights = np.empty(done - len(which), SPLIT), np.empty(done)
    cdef Split* split = <Split*>address(splits)
    cdef double* weight = <double*>address(leaf_weights)
    for i in range(len(which)):
        tree = which[i]
        memcpy(split, padded + tree * max_splits, (n_leaves[tree] - 1) * sizeof(Split))
        for leaf in range(n_leaves[tree]):
            weight[leaf] = leaf_sums[tree, leaf, <int>COUNT]
        split, weight = split + n_leaves[tree] - 1, weight + n_leaves[tree]
    return splits, *list_levels(grown.level_sets, n_leaves, which), leaf_weights


cdef tuple list_levels(const uint8_t[:, :, ::1] sets, const int32_t[::1] n_leaves, const int64_t[::1] which):
    """A categorical split lists at least one level, and any other none."""
    cdef Py_ssize_t i, split, byte, count, n_sets = 0, n_levels = 0
    cdef uint8_t bits
    for i in range(len(which)):
        for split in range(n_leaves[which[i]] - 1):
            count = 0
            for byte in range(sets.shape[2]):
                count += count_bits(sets[which[i], split, byte]) if sets[which[i], split, byte] else 0
            n_sets, n_levels = n_sets + (count > 0), n_levels + count
    level_counts, levels = np.empty(n_sets, np.int32), np.empty(n_levels, np.uint16)
    cdef int32_t* next_count = <int32_t*>address(level_counts)
    cdef uint16_t* next_level = <uint16_t*>address(levels)
    for i in range(len(which) if n_sets else 0):
        for split in range(n_leaves[which[i]] - 1):
            count = 0
            for byte in range(sets.shape[2]):
                bits = sets[which[i], split, byte]
                while bits:
                    next_level[count] = 8 * byte + lowest_bit(bits)
                    count, bits = count + 1, bits & (bits - 1)
            if count:
                next_count[0] = count
                next_count, next_level = next_count + 1, next_level + count
    return level_counts, levels
