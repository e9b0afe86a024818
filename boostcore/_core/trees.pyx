"""The grower's results, as a loss sees them. On small tables, NumPy would take as long over them as growing does."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from boostcore._core.kernels.growth cimport ABSOLUTE_GRADIENT, CLASSES, COUNT, GRADIENT, SPLIT_WEIGHT, Split
from boostcore._core.memory cimport address, round_up

from boostcore._core.records import SPLIT


cdef enum:
    N_LEAVES
    OUTPUT
    BASE


cdef Trees allocate_trees(const Batch* batch, Py_ssize_t count):
    """Each tree's share starts on a cache line of its own."""
    cdef Trees trees = Trees.__new__(Trees)
    cdef Py_ssize_t index, max_leaves = batch.settings.max_leaves
    cdef Py_ssize_t splits_at = max_leaves * batch.width * sizeof(double)
    cdef Py_ssize_t levels_at = splits_at + max_leaves * sizeof(Split)
    cdef Py_ssize_t rows_at = round_up(levels_at + max_leaves * batch.level_set_size, 64)
    cdef Py_ssize_t size = rows_at + batch.padded_rows * sizeof(uint16_t)
    trees.memory = trees.records = np.empty(count * (sizeof(Grown) + size) + 64, np.uint8)
    trees.each, trees.count, trees.n_rows = <Grown*>address(trees.memory), count, batch.data.matrix.n_rows
    trees.width, trees.level_set_size, trees._max_leaves = batch.width, batch.level_set_size, max_leaves
    cdef char* at = <char*>round_up(<Py_ssize_t>(trees.each + count), 64)
    for index in range(count):
        memset(at, 0, rows_at)
        trees.each[index] = Grown(
            0, 0, -1, <Split*>(at + splits_at), <uint8_t*>(at + levels_at), <double*>at, <uint16_t*>(at + rows_at)
        )
        at += size
    return trees


cdef class Trees:
    """Trees with no leaf values yet. Sums are over a leaf's sampled rows, times their sample weights.

    Arrays of shape (trees, leaves) hold zero past a tree's last leaf.
    """

    def __len__(self):
        return self.count

    def __copy__(self):
        return self  # they never change

    def __deepcopy__(self, memo):
        return self

    def take(self, indices):
        """Some of the trees, without a copy of their rows."""
        cdef Trees some = Trees.__new__(Trees)
        cdef Py_ssize_t place
        chosen = np.asarray(indices, np.intp).tolist()
        some.records = np.empty(len(chosen) * sizeof(Grown), np.uint8)
        some.each, some.count, some.memory = <Grown*>address(some.records), len(chosen), self.memory
        some.n_rows, some.width, some.level_set_size = self.n_rows, self.width, self.level_set_size
        some._max_leaves, some._grower = self._max_leaves, self._grower
        for place in range(some.count):
            some.each[place] = self.tree_at(chosen[place])[0]
        return some

    @property
    def n_leaves(self):
        return self.integers(N_LEAVES)

    @property
    def outputs(self):
        """The score that each tree was grown for."""
        return self.integers(OUTPUT)

    @property
    def bases(self):
        """The score that each tree was grown against, or -1."""
        return self.integers(BASE)

    @property
    def gradient(self):
        return self.sums(GRADIENT, 1, ())

    @property
    def hessian(self):
        return self.sums(SPLIT_WEIGHT, 1, ())

    @property
    def absolute_gradient(self):
        """The sum of |gradient|, which with `gradient` gives the sum of either sign exactly."""
        return self.sums(ABSOLUTE_GRADIENT, 1, ())

    @property
    def weight(self):
        return self.sums(COUNT, 1, ())

    def class_weights(self, Py_ssize_t n_classes):
        """Each class's weight, of shape (trees, leaves, classes), for a tree grown on classes."""
        if not 0 <= n_classes <= self.width - CLASSES:
            raise ValueError(f"these trees were not grown on {n_classes} classes")
        return self.sums(CLASSES, n_classes, (n_classes,))

    def newton_steps(self, double l2, double share=1):
        """-gradient / (hessian + l2), or zero where that divides by zero. Trees with no base take only a share."""
        steps = np.empty((self.count, self._max_leaves))
        cdef double* out = <double*>address(steps)
        cdef const double* sums
        cdef Py_ssize_t tree, leaf
        for tree in range(self.count):
            for leaf in range(self._max_leaves):
                sums = self.each[tree].leaf_sums + leaf * self.width
                out[leaf] = -sums[GRADIENT] / (sums[SPLIT_WEIGHT] + l2) if sums[SPLIT_WEIGHT] + l2 > 0 else 0
                out[leaf] *= share if self.each[tree].base < 0 else 1
            out += self._max_leaves
        return steps

    def leaf_of_row(self, Py_ssize_t tree):
        """The leaf of every training row, sampled or not, in one tree."""
        return self.view(self.tree_at(tree).leaf_of_row, np.uint16, self.n_rows)

    def splits(self, Py_ssize_t tree):
        """One tree's splits, in order: records of feature, threshold, gain, leaf and missing_left."""
        return self.view(self.tree_at(tree).splits, SPLIT, self.tree_at(tree).n_leaves - 1).copy()

    cdef const Grown* tree_at(self, Py_ssize_t index) except NULL:
        if not -self.count <= index < self.count:
            raise IndexError(f"there is no tree {index} among {self.count}")
        return self.each + (index if index >= 0 else self.count + index)

    cdef sums(self, Py_ssize_t first, Py_ssize_t n_columns, tuple shape):
        sums = np.empty((self.count, self._max_leaves) + shape)
        cdef double* out = <double*>address(sums)
        cdef Py_ssize_t tree, leaf
        for tree in range(self.count):
            for leaf in range(self._max_leaves):
                memcpy(out, self.each[tree].leaf_sums + leaf * self.width + first, n_columns * sizeof(double))
                out += n_columns
        return sums

    cdef integers(self, Py_ssize_t field):
        integers = np.empty(self.count, np.int32)
        cdef const Grown* grown
        cdef int32_t* out = <int32_t*>address(integers)
        cdef Py_ssize_t tree
        for tree in range(self.count):
            grown = &self.each[tree]
            out[tree] = grown.n_leaves if field == N_LEAVES else grown.output if field == OUTPUT else grown.base
        return integers

    cdef view(self, const void* start, dtype, Py_ssize_t count):
        """It is read-only, since compiled code trusts what the grower wrote."""
        offset = <const char*>start - <const char*>address(self.memory)
        return np.frombuffer(memoryview(self.memory).toreadonly(), dtype, count, offset)
