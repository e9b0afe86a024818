"""Tighter bounds for a leaf whose rows all want nearly the same step, as in a class that is already separated.

Such rows have large gradients, and yet hardly move the D of criteria.pxd, so bounds from their magnitudes rule
nothing out. One pass over them finds the most that a row moves D for each unit of its weight, which gives the travel.
"""

from libc.math cimport INFINITY, fabs

from boostcore._core.kernels.criteria cimport Node, describe, step_of_rounding
from boostcore._core.kernels.growth cimport ABSOLUTE_GRADIENT, ROW_LIST, SQUARES, Leaf, Tree, feature_bounds
from boostcore._core.kernels.partition cimport list_rows


cdef enum:
    LOOSE = 4  # times the best gain known


cdef inline double measure_steepest(const Tree* tree, const Node* node) noexcept nogil:
    """Of the listed rows. The lightest owe their slopes to the grid, so that much is left to the slack."""
    cdef double step, steepest = 0, rounding = step_of_rounding(node), weight = node.weight + 2 * node.l2
    cdef const double* pairs
    cdef Py_ssize_t chunk, i
    for chunk in range(tree.n_listed_chunks):
        pairs = tree.row_pairs + 2 * chunk * ROW_LIST
        for i in range(tree.chunk_counts[chunk]):
            step = fabs(pairs[2 * i] * weight - pairs[2 * i + 1] * node.gradient) - rounding
            if step > steepest * pairs[2 * i + 1]:
                steepest = step / pairs[2 * i + 1]
    return steepest


cdef inline void tighten_bounds(Tree* tree, int number, double reached) noexcept nogil:
    """If that is likely to repay the pass. The features' old bounds are then forgotten."""
    cdef Leaf* leaf = &tree.leaves[number]
    cdef double* bounds = feature_bounds(tree, number)
    cdef Py_ssize_t index
    if leaf.is_measured or leaf.unexplored < LOOSE * reached or tree.batch.settings.random_thresholds:
        return
    cdef Node node = describe(tree, number)
    if node.criterion != SQUARES or node.totals[ABSOLUTE_GRADIENT] != fabs(node.gradient):
        return
    list_rows(tree, number)
    cdef double steepest = measure_steepest(tree, &node)
    leaf.is_measured = True
    if steepest < fabs(node.gradient):  # then every block's travel is less than it was
        leaf.steepest = steepest
        for index in range(tree.batch.data.matrix.n_features):
            bounds[index] = INFINITY if bounds[index] > -INFINITY else -INFINITY
