"""Give a round's trees their values, add them to the scores, and pack them into a forest's flat arrays."""

import numpy as np

from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy

from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.growth cimport COUNT, Grown, Split
from boostcore._core.kernels.scores cimport UPDATE_ROWS, TreeShape, Update as Adding
from boostcore._core.kernels.vector cimport lowest_bit
from boostcore._core.memory cimport address, divide_up
from boostcore._core.team cimport Team
from boostcore._core.trees cimport Trees

from boostcore._core.records import SPLIT, TREE


cdef class Update:
    """Trees with their values, clipped to `limit` and times `rate`.

    The values have shape (trees, leaves, width). With two mirrored outputs, a tree's base is always the other.
    """

    cdef Trees trees
    cdef Py_ssize_t n_leaves
    cdef Py_ssize_t n_outputs
    cdef object shapes
    cdef readonly object values  # as in a Forest
    cdef readonly double largest  # magnitude among them
    cdef readonly bint has_splits

    def __cinit__(
        self, Trees trees not None, const double[:, :, :] values not None, bint has_vector_leaves, int n_outputs,
        bint is_mirrored, double limit, double rate,
    ):
        cdef Py_ssize_t tree, width = n_outputs if has_vector_leaves else 1
        if values.shape[0] != trees.count or values.shape[1] != trees._max_leaves or values.shape[2] != width:
            raise ValueError("the values are not those of these trees")
        self.trees, self.n_outputs, self.shapes = trees, n_outputs, np.empty(trees.count, TREE)
        cdef TreeShape* shapes = <TreeShape*>address(self.shapes)
        for tree in range(trees.count):
            if has_vector_leaves:
                shapes[tree] = TreeShape(trees.each[tree].n_leaves, n_outputs, 0, -1)
            else:
                shapes[tree] = shape_of(&trees.each[tree], n_outputs, is_mirrored)
            self.n_leaves += shapes[tree].n_leaves
        self.has_splits = self.n_leaves > trees.count
        self.values = np.empty(self.n_leaves * width)
        self.largest = pack_values(values, shapes, limit, rate, <double*>address(self.values))

    def apply(self, Team team not None, const double[:, ::1] scores not None, double[:, ::1] out not None):
        """Set `out`, which may be the scores, to the scores plus the leaves."""
        cdef Trees trees = self.trees
        cdef Py_ssize_t n_rows = trees.n_rows
        if not (scores.shape[0] == out.shape[0] == self.n_outputs and scores.shape[1] == out.shape[1] == n_rows):
            raise ValueError("the trees were grown on other rows")
        cdef Adding job = Adding(
            &scores[0, 0], &out[0, 0], self.n_outputs, n_rows, trees.count, <TreeShape*>address(self.shapes),
            <double*>address(self.values), trees.each,
        )
        cdef double columns = 2 * trees.count + (job.n_outputs if job.out != job.scores else 0)
        team.run(kernels().update_rows, &job, divide_up(n_rows, UPDATE_ROWS), columns * n_rows)

    def pack(self):
        """The arrays of a Forest of this one round."""
        cdef Trees trees = self.trees
        cdef const Grown* tree
        cdef Py_ssize_t index, leaf
        round_sizes, leaf_weights = np.empty(1, np.int32), np.empty(self.n_leaves)
        splits = np.empty(self.n_leaves - trees.count, SPLIT)
        (<int32_t*>address(round_sizes))[0] = trees.count
        cdef Split* split = <Split*>address(splits)
        cdef double* weight = <double*>address(leaf_weights)
        for index in range(trees.count):
            tree = trees.each + index
            memcpy(split, tree.splits, (tree.n_leaves - 1) * sizeof(Split))
            for leaf in range(tree.n_leaves):
                weight[leaf] = tree.leaf_sums[leaf * trees.width + COUNT]
            split, weight = split + tree.n_leaves - 1, weight + tree.n_leaves
        return round_sizes, self.shapes, splits, *pack_levels(trees), self.values, leaf_weights


cdef TreeShape shape_of(const Grown* tree, int n_outputs, bint is_mirrored) except *:
    cdef int32_t base = 1 - tree.output if is_mirrored else tree.base
    if not (0 <= tree.output < n_outputs and -1 <= base < n_outputs):
        raise ValueError(f"a tree's output or base is not one of the {n_outputs} scores")
    return TreeShape(tree.n_leaves, 1, tree.output, base)


cdef double pack_values(
    const double[:, :, :] values, const TreeShape* shapes, double limit, double rate, double* out
) except -1:
    """Return their largest magnitude."""
    cdef Py_ssize_t tree, column, leaf
    cdef double value, largest = 0
    for tree in range(values.shape[0]):
        for column in range(values.shape[2]):
            for leaf in range(shapes[tree].n_leaves):
                value = values[tree, leaf, column]
                value = rate * (limit if value > limit else -limit if value < -limit else value)
                if not isfinite(value):
                    raise ValueError("a leaf value is NaN or infinite")
                out[0], largest = value, max(largest, fabs(value))
                out += 1
    return largest


cdef Py_ssize_t list_levels(const uint8_t* level_set, Py_ssize_t n_bytes, uint16_t* levels) noexcept:
    """If `levels` is NULL, they are only counted."""
    cdef Py_ssize_t byte, count = 0
    cdef uint8_t bits
    for byte in range(n_bytes):
        bits = level_set[byte]
        while bits:
            if levels:
                levels[count] = 8 * byte + lowest_bit(bits)
            count, bits = count + 1, bits & (bits - 1)
    return count


cdef tuple pack_levels(Trees trees):
    """The level counts and the levels."""
    cdef Py_ssize_t index, split, size = trees.level_set_size, n_sets = 0, n_levels = 0
    for index in range(trees.count):
        for split in range(trees.each[index].n_leaves - 1):
            if trees.each[index].splits[split].is_categorical:
                n_sets += 1
                n_levels += list_levels(trees.each[index].level_sets + split * size, size, NULL)
    level_counts, levels = np.empty(n_sets, np.int32), np.empty(n_levels, np.uint16)
    cdef int32_t* next_count = <int32_t*>address(level_counts)
    cdef uint16_t* next_level = <uint16_t*>address(levels)
    for index in range(trees.count):
        for split in range(trees.each[index].n_leaves - 1):
            if trees.each[index].splits[split].is_categorical:
                next_count[0] = list_levels(trees.each[index].level_sets + split * size, size, next_level)
                next_count, next_level = next_count + 1, next_level + next_count[0]
    return level_counts, levels
