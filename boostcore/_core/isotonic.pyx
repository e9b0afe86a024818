"""Move a tree's leaf values as little as possible, by weighted least squares, so that the tree is monotone.

At a split with a direction, every leaf on one side must be no higher than every leaf on the other. Such an order is
met exactly from the bottom up: the leaves that break it are pooled at one level, which keeps the orders below.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t

from boostcore._core.kernels.growth cimport FALLING, FLAT, RISING, SPLIT_WEIGHT, Split
from boostcore._core.memory cimport Arena
from boostcore._core.trees cimport Trees


# One tree's values for one score. Each leaf heads a list of the leaves that later splits took from it.
cdef struct Leaves:
    double* values
    Py_ssize_t stride
    const double* weights
    int* following  # or -1
    int* last  # of the list that a leaf heads


cdef struct Pool:
    double sum
    double weight


def order_leaves(
    Trees trees not None, const int32_t[::1] slots not None, const int8_t[:, :, :] directions not None, double l2,
    double[:, :, ::1] values not None,
):
    """Change the `values` of the trees. A leaf weighs its hessian plus l2.

    `values` has shape (trees, leaves, width), and `directions` (trees, width, slots).
    """
    cdef Py_ssize_t tree, leaf, column, most = trees._max_leaves, width = values.shape[2]
    if not (len(values) == trees.count == len(directions) and values.shape[1] == most and directions.shape[1] == width):
        raise ValueError("the values are not those of these trees")
    cdef Arena arena = Arena()
    cdef int* links = <int*>arena.reserve(2 * most, sizeof(int))
    cdef double* weights = <double*>arena.reserve(most, sizeof(double))
    cdef Leaves leaves = Leaves(NULL, width, weights, links, links + most)
    for tree in range(trees.count):
        for leaf in range(most):
            weights[leaf] = max(trees.each[tree].leaf_sums[leaf * trees.width + SPLIT_WEIGHT] + l2, 1e-100)
        for column in range(width):
            leaves.values = &values[tree, 0, column]
            order_tree(&leaves, trees.each[tree].splits, trees.each[tree].n_leaves, slots, directions[tree, column])


cdef void order_tree(
    Leaves* leaves, const Split* splits, int n_leaves, const int32_t[::1] slots, const int8_t[:] directions
) noexcept nogil:
    cdef int left, right, direction, slot
    for left in range(n_leaves):
        leaves.following[left], leaves.last[left] = -1, left
    for right in range(n_leaves - 1, 0, -1):
        left, slot = splits[right - 1].leaf, slots[splits[right - 1].feature]
        direction = directions[slot] if slot >= 0 and splits[right - 1].threshold < INFINITY else 0
        if direction == RISING:
            keep_below(leaves, left, right)
        elif direction == FALLING:
            keep_below(leaves, right, left)
        leaves.following[leaves.last[left]] = right
        leaves.last[left] = leaves.last[right]
        if direction == FLAT:
            level_all(leaves, left)


cdef void add_beyond(const Leaves* leaves, int leaf, double level, double sign, Pool* pool) noexcept nogil:
    """Add the list's leaves that are above the level, or with a negative sign below it."""
    cdef double value
    while leaf >= 0:
        value = leaves.values[leaf * leaves.stride]
        if sign * value > sign * level:
            pool.sum += leaves.weights[leaf] * value
            pool.weight += leaves.weights[leaf]
        leaf = leaves.following[leaf]


cdef void clip(const Leaves* leaves, int leaf, double lowest, double highest) noexcept nogil:
    while leaf >= 0:
        leaves.values[leaf * leaves.stride] = min(max(leaves.values[leaf * leaves.stride], lowest), highest)
        leaf = leaves.following[leaf]


cdef double extreme(const Leaves* leaves, int leaf, double sign) noexcept nogil:
    cdef double most = -INFINITY
    while leaf >= 0:
        most = max(most, sign * leaves.values[leaf * leaves.stride])
        leaf = leaves.following[leaf]
    return sign * most


cdef void keep_below(const Leaves* leaves, int lower, int higher) noexcept nogil:
    """The level is the mean of the leaves that it clips. Each try at that is a Newton step, and bisection guards it."""
    cdef double low = extreme(leaves, higher, -1), high = extreme(leaves, lower, 1), level = low / 2 + high / 2, mean
    cdef Pool pool
    if low >= high:
        return
    while low < level < high:
        pool = Pool(0, 0)
        add_beyond(leaves, lower, level, 1, &pool)
        add_beyond(leaves, higher, level, -1, &pool)
        mean = pool.sum / pool.weight
        if mean == level:
            break
        low, high = (level, high) if mean > level else (low, level)
        level = mean if low < mean < high else low / 2 + high / 2
    clip(leaves, lower, -INFINITY, level)
    clip(leaves, higher, level, INFINITY)


cdef void level_all(const Leaves* leaves, int leaf) noexcept nogil:
    cdef Pool pool = Pool(0, 0)
    add_beyond(leaves, leaf, -INFINITY, 1, &pool)
    clip(leaves, leaf, pool.sum / pool.weight, pool.sum / pool.weight)
