"""Pack features of few values into joint cells, so that a row makes one histogram add for all of them."""

import numpy as np

from libc.string cimport memset

from boostcore._core.dataset cimport ROW_MASK


cdef enum:
    OPEN_BUNDLES = 6
    ROWS_PER_JOINT_CELL = 100  # with fewer, folding the cells at each node costs more than the adds saved


cdef class Bundle:
    def __cinit__(self, Py_ssize_t n_rows):
        self.features = []
        self.column = np.zeros(n_rows, np.uint16)
        self.n_cells = 1

    cdef bint has_room(self, const Feature* feature, int capacity) noexcept:
        cdef int[MOST_JOINT_CELLS] last_block
        cdef int block, cell, n_cells = self.n_cells
        cdef Py_ssize_t at
        memset(last_block, -1, sizeof(last_block))
        for block in range(feature.n_cells):
            for at in range(feature.starts[block], feature.starts[block + 1]):
                cell = self.column[feature.order[at] & ROW_MASK]
                if last_block[cell] != block:
                    last_block[cell] = block
                    n_cells += 1
                    if n_cells > capacity:
                        return False
        return True

    cdef int add(self, const Feature* feature, int index) except -1:
        cdef uint16_t[MOST_JOINT_CELLS] children
        cdef int block, cell
        cdef Py_ssize_t at, row, n_new_rows = 0
        for block in range(feature.n_cells):
            memset(children, 0, sizeof(children))
            for at in range(feature.starts[block], feature.starts[block + 1]):
                row = feature.order[at] & ROW_MASK
                cell = self.column[row]
                if not children[cell]:
                    children[cell] = self.n_cells
                    self.parents[self.n_cells] = cell
                    self.members[self.n_cells] = index
                    self.blocks[self.n_cells] = block
                    self.n_cells += 1
                n_new_rows += cell == 0
                self.column[row] = children[cell]
        self.n_rows_stored += n_new_rows
        self.features.append(index)
        return 0

    cdef int clear(self, const Presorted* data) except -1:
        """Empty the bundle in time proportional to its entries, which matters for wide sparse data."""
        cdef Py_ssize_t index, at
        for index in self.features:
            for at in range(data.features[index].n_stored):
                self.column[data.features[index].order[at] & ROW_MASK] = 0
        self.features, self.n_cells, self.n_rows_stored = [], 1, 0
        return 0


cdef bint is_worth_keeping(Bundle bundle, Py_ssize_t n_rows):
    """A bundle costs an add for every row, so one that is mostly zeros is better left to a sparse group."""
    return len(bundle.features) > 1 and bundle.n_rows_stored >= 0.3 * n_rows


cdef list find_bundles(const Presorted* data, list features):
    """Put each small feature in the first of the last few bundles that has room."""
    cdef Py_ssize_t n_rows = data.matrix.n_rows
    cdef int index, capacity = min(<Py_ssize_t>MOST_JOINT_CELLS, n_rows // ROWS_PER_JOINT_CELL)
    cdef const Feature* feature
    cdef Bundle bundle
    kept, filling = [], []
    for index in features:
        feature = &data.features[index]
        if 2 * feature.n_cells > capacity:
            continue
        for bundle in filling:
            if bundle.has_room(feature, capacity):
                break
        else:
            bundle = filling.pop(0) if len(filling) == OPEN_BUNDLES else Bundle(n_rows)
            if is_worth_keeping(bundle, n_rows):
                kept.append(bundle)
                bundle = Bundle(n_rows)
            bundle.clear(data)
            filling.append(bundle)
        bundle.add(feature, index)
    return kept + [bundle for bundle in filling if is_worth_keeping(bundle, n_rows)]
