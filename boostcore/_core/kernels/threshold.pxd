"""Turn a candidate into a threshold, and find a threshold's place in a feature."""

from libc.math cimport INFINITY

from boostcore._core.dataset cimport ROW_MASK, Feature, Presorted
from boostcore._core.kernels.growth cimport AT_AN_EDGE, Candidate, Split
from boostcore._core.kernels.search cimport Search, block_at
from boostcore._core.kernels.walk cimport Order, is_member, order_of
from boostcore._core.matrix cimport stored_value


cdef inline int first_block_above(const Feature* feature, double value) noexcept nogil:
    """The first that holds a larger value, or n_blocks."""
    cdef int low = 0, high = feature.n_blocks, middle
    while low < high:
        middle = (low + high) // 2
        if feature.highs[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


cdef inline Py_ssize_t first_position_above(const Presorted* data, const Split* split, int block) noexcept nogil:
    cdef const Feature* feature = &data.features[split.feature]
    cdef Py_ssize_t low = feature.starts[block], high, middle
    if block == feature.n_blocks or feature.lows[block] > split.threshold:
        return low
    high = feature.starts[block + 1]
    while low < high:
        middle = (low + high) // 2
        if stored_value(&data.matrix, feature.order[middle] & ROW_MASK, split.feature) > split.threshold:
            high = middle
        else:
            low = middle + 1
    return low


cdef inline double extreme_value(const Search* search, int cell, bint is_largest) noexcept nogil:
    """Of the leaf's in a block."""
    cdef int block = block_at(search, cell)
    if search.feature.lows[block] == search.feature.highs[block]:
        return search.feature.lows[block]
    cdef Order order = order_of(search, cell, cell + 1)
    cdef Py_ssize_t at = order.count - 1 if is_largest else 0
    while not is_member(search, &order, at):
        at += -1 if is_largest else 1
    return stored_value(&search.tree.batch.data.matrix, order.rows[at] & ROW_MASK, search.index)


cdef inline double midway(double low, double high) noexcept nogil:
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low


cdef inline double find_threshold(const Search* search, const Candidate* split) noexcept nogil:
    """Midway between the leaf's nearest values on the two sides; with max_bins, between two bins."""
    cdef const Presorted* data = search.tree.batch.data
    cdef int block
    if split.last_left != AT_AN_EDGE:
        return midway(
            stored_value(&data.matrix, split.last_left, search.index),
            stored_value(&data.matrix, split.first_right, search.index),
        )
    if split.cell + 1 == search.blocks.count:
        return INFINITY  # only missing rows go right
    if data.is_binned:
        block = (block_at(search, split.cell) + block_at(search, split.cell + 1) + 1) // 2
        return midway(search.feature.highs[block - 1], search.feature.lows[block])
    return midway(extreme_value(search, split.cell, True), extreme_value(search, split.cell + 1, False))
