"""Put a categorical feature's levels in an order, after which they split like any other blocks."""

from libc.math cimport sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memset

from boostcore._core.dataset cimport Feature
from boostcore._core.kernels.criteria cimport Node
from boostcore._core.kernels.growth cimport (
    ABSOLUTE_GRADIENT, CLASS_ERROR, CLASS_GINI, CLASSES, COUNT, GRADIENT, SIGN_ERROR, SPLIT_WEIGHT, SQUARES,
    Scratch, Tree,
)
from boostcore._core.kernels.histogram cimport copy_cell
from boostcore._core.kernels.vector cimport load, quad, store
from boostcore._core.memory cimport round_up
from boostcore._core.radix cimport key_of, radix_sort


cdef enum:
    PRIOR_ROWS = 10  # a level's mean is pulled towards the node's by this many average rows
    POOL = 0xFFFF  # in place of a block: the missing rows together with the levels that are rare in the node


cdef inline Py_ssize_t list_common_levels(
    const Tree* tree, const Feature* feature, const double* cells, uint32_t* blocks
) noexcept nogil:
    cdef Py_ssize_t block, count = 0, width = tree.batch.width
    cdef double fewest = tree.batch.settings.min_level_rows
    for block in range(feature.n_blocks):
        blocks[count] = block
        count += cells[block * width + COUNT] >= fewest
    return count


cdef inline void pool_the_rest(
    const Node* node, const double* cells, const uint32_t* blocks, Py_ssize_t count, double* pool
) noexcept nogil:
    cdef Py_ssize_t part, i, width = node.width
    cdef quad rest
    for part in range(0, width, 4):
        rest = load(node.totals + part)
        for i in range(count):
            rest = rest - load(cells + blocks[i] * width + part)
        store(pool + part, rest)


cdef inline double excess(const Node* node, const double* cell, int sum) noexcept nogil:
    """How far one of a cell's sums is above its share of the node's."""
    return cell[sum] - cell[SPLIT_WEIGHT] * (node.totals[sum] / node.weight)


cdef inline int sum_to_order_by(const Node* node, const Feature* feature, const double* cells) noexcept nogil:
    """The gradient, or the class whose share differs most between levels."""
    cdef int sum, block, chosen = CLASSES
    cdef double spread, widest = 0
    cdef const double* cell
    if node.criterion < CLASS_GINI:
        return GRADIENT
    for sum in range(CLASSES, node.width):
        spread = 0
        for block in range(feature.n_cells):
            cell = cells + <Py_ssize_t>block * node.width
            if cell[COUNT]:
                spread += excess(node, cell, sum) * excess(node, cell, sum) / cell[SPLIT_WEIGHT]
        if spread > widest:
            chosen, widest = sum, spread
    return chosen


cdef inline int order_levels(
    const Tree* tree, const Node* node, const Feature* feature, const double* cells, Scratch* scratch
) noexcept nogil:
    """Sort the levels into scratch.levels and their cells into scratch.ordered_cells; return how many."""
    cdef Py_ssize_t width = node.width, i, count = list_common_levels(tree, feature, cells, scratch.levels.rows)
    cdef int sum = sum_to_order_by(node, feature, cells)
    cdef bint by_sign = node.criterion != SQUARES and sum == GRADIENT
    cdef double prior = PRIOR_ROWS * node.weight / node.count
    cdef double* pool = scratch.left
    cdef const double* pooled = pool
    cdef const double* cell
    pool_the_rest(node, cells, scratch.levels.rows, count, pool)
    if pool[COUNT]:
        scratch.levels.rows[count] = POOL
        count += 1
    for i in range(count):
        cell = pooled if scratch.levels.rows[i] == POOL else cells + scratch.levels.rows[i] * width
        scratch.levels.keys[i] = key_of(
            (cell[sum] if by_sign else excess(node, cell, sum)) / (cell[SPLIT_WEIGHT] + prior)
        )
    radix_sort(scratch.levels, scratch.spare_levels, count)
    for i in range(count):
        cell = pooled if scratch.levels.rows[i] == POOL else cells + scratch.levels.rows[i] * width
        copy_cell(scratch.ordered_cells + i * width, cell, width)
    memset(scratch.ordered_cells + count * width, 0, (round_up(count, 4) - count) * width * sizeof(double))
    return count


cdef inline double gain_by_chance(const Tree* tree, const Node* node, int n_levels) noexcept nogil:
    """About what sorting this many levels of pure noise would gain beyond sorting two."""
    cdef double variance = 0, share
    cdef double extra_deviations = 0.8 * max(sqrt(n_levels) - sqrt(2), 0)  # E|z| = 0.8 for each level's sum
    cdef int sum
    if node.criterion == SIGN_ERROR:
        return extra_deviations * sqrt(tree.typical_gradient * node.totals[ABSOLUTE_GRADIENT])
    if node.criterion == CLASS_ERROR:
        return extra_deviations * sqrt(tree.typical_gradient * node.weight) / 2
    if node.criterion == SQUARES:
        variance = tree.typical_gradient * node.totals[ABSOLUTE_GRADIENT] * node.inverse_weight
    else:
        for sum in range(CLASSES, node.width):
            share = node.totals[sum] / node.weight
            variance = max(variance, 2 * tree.typical_gradient * share * (1 - share))
    return 0.6366 * max(n_levels - 2, 0) * variance  # 2/pi of the gradient's variance for each level
