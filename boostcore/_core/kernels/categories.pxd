"""Shrink a categorical feature's levels by the evidence for them, and put them in an order to split in.

Sorting many levels by their mean gradient finds a large gain even in noise. So each node takes the levels' true
means for draws from one distribution, whose variance it estimates from how far they differ beyond what noise
explains. A level of weight H keeps the share H / (H + prior) of its distance from the centre, where the prior
grows with the noise's variance over that one. The shrunk cells then split like any other blocks.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memset

from boostcore._core.kernels.criteria cimport Node
from boostcore._core.kernels.growth cimport (
    CLASS_GINI, CLASSES, COUNT, GRADIENT, SPLIT_WEIGHT, SQUARED_GRADIENT, SQUARES, Scratch,
)
from boostcore._core.kernels.cells cimport copy_cell
from boostcore._core.memory cimport round_up
from boostcore._core.radix cimport key_of, radix_sort


# An ordered feature's best threshold gains by chance too, and is not shrunk. The first two even that out.
cdef enum:
    FREE_LEVELS = 5  # so many are not shrunk, and their noise is not held against more
    PRIOR_DIVISOR = 4
    DAMPING_ROWS = 30  # average rows added to each level, so that a tiny one sorts near the centre
    NOISE_ROWS = 5
    COMMON_ROWS = 20  # in the average level


# A feature's levels that have rows in a node. The missing rows are a level too.
cdef struct Levels:
    const double* cells
    uint32_t* places  # among the cells
    int count
    int leading_sum  # that they are ordered by: the gradient, or the class whose share differs most between them
    double prior  # infinite if they differ no more than noise does, and so offer no split


cdef inline const double* level_cell(const Node* node, const Levels* levels, Py_ssize_t i) noexcept nogil:
    return levels.cells + <Py_ssize_t>levels.places[i] * node.width


cdef inline int first_sum(const Node* node) noexcept nogil:
    return CLASSES if node.criterion >= CLASS_GINI else GRADIENT


cdef inline int end_of_sums(const Node* node) noexcept nogil:
    return node.width if node.criterion >= CLASS_GINI else GRADIENT + 1


cdef inline double damping_of(const Node* node) noexcept nogil:
    return DAMPING_ROWS * node.weight / node.count


cdef inline double noise_of(const Node* node, const Levels* levels) noexcept nogil:
    """The variance that a level's sums would have by chance, for each unit of its weight.

    It is measured within the levels, or one strong level would pass for noise. Tiny levels show little of it, so
    each gets a few more rows that have the node's whole variance.
    """
    cdef double squares = node.totals[node.width + SQUARED_GRADIENT] * node.square_unit
    cdef double overall = squares, within = squares
    cdef const double* cell
    cdef Py_ssize_t i
    cdef int sum
    for sum in range(first_sum(node), end_of_sums(node)):
        overall -= node.totals[sum] * node.totals[sum] / node.count
        for i in range(levels.count):
            cell = level_cell(node, levels, i)
            within -= cell[sum] * cell[sum] / cell[COUNT]
    cdef double added = NOISE_ROWS * levels.count
    cdef double by_row = (max(within, 0) + added * max(overall, 0) / node.count) / (node.count - levels.count + added)
    return by_row * node.count / node.weight


# How far levels lie from the node's mean, and what would be expected.
cdef struct Spread:
    double found
    double by_noise  # for each unit of the noise's variance
    double by_levels  # for each unit of the variance of the levels' true means


cdef inline Spread measure_spread(const Node* node, const Levels* levels, int sum) noexcept nogil:
    cdef double mean = node.totals[sum] / node.weight, inverse_total = 1 / node.weight, damping = damping_of(node)
    cdef double weight, excess, inverse, freedom
    cdef Spread spread = Spread(0, 0, 0)
    cdef Py_ssize_t i
    for i in range(levels.count):
        weight = level_cell(node, levels, i)[SPLIT_WEIGHT]
        excess, inverse = level_cell(node, levels, i)[sum] - weight * mean, 1 / (weight + damping)
        freedom = weight * inverse * (1 - weight * inverse_total)
        spread.found += excess * excess * inverse
        spread.by_noise += freedom
        spread.by_levels += freedom * weight
    return spread


cdef inline double estimate_prior(const Node* node, const Levels* levels, Spread spread) noexcept nogil:
    """By the method of moments, counting as evidence only what exceeds the noise by a standard deviation."""
    cdef double noise = noise_of(node, levels) * (levels.count - FREE_LEVELS) / (levels.count - 1)
    cdef double evidence = spread.found - noise * (spread.by_noise + sqrt(2 * max(spread.by_noise, 0)))
    cdef double prior = noise * max(spread.by_levels, 0) / evidence / PRIOR_DIVISOR if evidence > 0 else INFINITY
    # Common levels always offer a split, which gains less than an ordered feature's does by chance. It is a last
    # resort, and may open an interaction.
    if node.count >= COMMON_ROWS * levels.count:
        return min(prior, node.weight / sqrt(levels.count))
    return prior


cdef inline Levels weigh_levels(
    const Node* node, const double* cells, int n_filled, int missing_cell, Scratch* scratch
) noexcept nogil:
    """`missing_cell` is -1 if no row is missing."""
    cdef Levels levels = Levels(cells, scratch.levels.rows, n_filled + (missing_cell >= 0), first_sum(node), INFINITY)
    cdef Spread spread
    cdef double found = 0, widest = 0
    cdef int i, sum
    for i in range(n_filled):
        levels.places[i] = i
    levels.places[n_filled] = missing_cell
    if levels.count < 2:
        return levels
    for sum in range(first_sum(node), end_of_sums(node)):
        spread = measure_spread(node, &levels, sum)
        found += spread.found
        if spread.found > widest:
            levels.leading_sum, widest = sum, spread.found
    spread.found = found
    levels.prior = estimate_prior(node, &levels, spread) if levels.count > FREE_LEVELS else 0
    return levels


cdef inline double centre_of(const Node* node, const Levels* levels, int sum) noexcept nogil:
    """The mean that the levels are shrunk towards. With this one, shrinking leaves the node's total as it is."""
    cdef double inverse, sums = 0, weights = 0
    cdef const double* cell
    cdef Py_ssize_t i
    if not levels.prior:
        return node.totals[sum] / node.weight
    for i in range(levels.count):
        cell = level_cell(node, levels, i)
        inverse = 1 / (cell[SPLIT_WEIGHT] + levels.prior)
        sums += cell[sum] * inverse
        weights += cell[SPLIT_WEIGHT] * inverse
    return sums / weights


cdef inline double shrunk_mean(const double* cell, int sum, double centre, double prior) noexcept nogil:
    return (cell[sum] + prior * centre) / (cell[SPLIT_WEIGHT] + prior)


cdef inline double bound_levels(const Node* node, const Levels* levels) noexcept nogil:
    """For least squares, without a sort: two sides gain no more than a leaf for each level would."""
    cdef double centre = centre_of(node, levels, GRADIENT), mean = node.gradient / node.weight, gap, gain = 0
    cdef Py_ssize_t i
    for i in range(levels.count):
        gap = shrunk_mean(level_cell(node, levels, i), GRADIENT, centre, levels.prior) - mean
        gain += level_cell(node, levels, i)[SPLIT_WEIGHT] * gap * gap
    cdef double rounding = 1e-9 * (gain + mean * node.gradient)
    return gain * node.weight / (node.weight + node.l2) + node.waived_cost + rounding


cdef inline void shrink_ordered(const Node* node, const Levels* levels, double* ordered_cells) noexcept nogil:
    cdef double centre
    cdef double* cell
    cdef Py_ssize_t i
    cdef int sum
    for sum in range(first_sum(node), end_of_sums(node)):
        centre = centre_of(node, levels, sum)
        for i in range(levels.count):
            cell = ordered_cells + i * node.width
            cell[sum] = cell[SPLIT_WEIGHT] * shrunk_mean(cell, sum, centre, levels.prior)


cdef inline void order_levels(const Node* node, const Levels* levels, Scratch* scratch) noexcept nogil:
    """Sort levels.places by their shrunk means, and write their shrunk cells to scratch.ordered_cells."""
    cdef Py_ssize_t i, width = node.width, count = levels.count
    cdef int sum = levels.leading_sum
    cdef double centre = centre_of(node, levels, sum), prior = levels.prior
    if node.criterion == SQUARES:
        prior = max(PRIOR_DIVISOR * prior, damping_of(node))
    for i in range(count):
        scratch.levels.keys[i] = key_of(shrunk_mean(level_cell(node, levels, i), sum, centre, prior))
    radix_sort(scratch.levels, scratch.spare_levels, count)
    for i in range(count):
        copy_cell(scratch.ordered_cells + i * width, level_cell(node, levels, i), width)
    memset(scratch.ordered_cells + count * width, 0, (round_up(count, 4) - count) * width * sizeof(double))
    if levels.prior:
        shrink_ordered(node, levels, scratch.ordered_cells)
