"""The second stage of the search: look inside the blocks whose bound reaches the best gain known."""

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy

from boostcore._core.dataset cimport ROW_MASK, Group
from boostcore._core.kernels.criteria cimport Node, class_gain, gains_of, leaves_enough_rows
from boostcore._core.kernels.growth cimport (
    CLASS_GINI, CLASSES, COUNT, GRADIENT, SPLIT_WEIGHT, Candidate, Finding, feature_bounds,
)
from boostcore._core.kernels.histogram cimport add_cells
from boostcore._core.kernels.search cimport Search, cell_at, is_better, is_edge, scan_side, turn_to
from boostcore._core.kernels.vector cimport (
    even_lanes, join, lane, larger, largest_lane, load, load_pair, odd_lanes, pair, prefetch, quad, splat,
)


cdef enum:
    STRETCH = 512  # presorted rows looked at in one go


cdef inline Py_ssize_t find_members(
    const Search* search, Py_ssize_t start, Py_ssize_t stop, uint32_t* rows
) noexcept nogil:
    """List the node's rows in a stretch of the feature's order, padded with a row whose statistics are zero."""
    cdef const uint32_t* order = search.feature.order + start
    cdef const uint16_t* leaves = search.tree.leaf_of_row
    cdef Py_ssize_t i, count = 0
    cdef uint16_t leaf = search.leaf
    if search.node.count == search.tree.batch.data.matrix.n_rows:
        count = stop - start
        for i in range(count):
            rows[i] = order[i] & ROW_MASK
    else:
        for i in range(stop - start):
            rows[count] = order[i] & ROW_MASK
            count += leaves[order[i] & ROW_MASK] == leaf
    for i in range(4):
        rows[count + i] = search.tree.batch.padded_rows
    return count


cdef inline double most_inside(const Search* search, int block) noexcept nogil:
    """The best gain after any of the block's rows, allowed or not. Free of branches, it spares most walks."""
    cdef Node node = search.node
    cdef const double* pairs = search.tree.pairs
    cdef Py_ssize_t i, count, start = search.feature.starts[block], stop = search.feature.starts[block + 1]
    cdef uint32_t[STRETCH + 4] rows
    cdef pair first, second, third, last, fourth = load_pair(search.scratch.left)
    cdef quad even, odd, most = splat(-INFINITY)
    while start < stop:
        count = find_members(search, start, min(start + STRETCH, stop), rows)
        for i in range(count):
            prefetch(pairs + 2 * <Py_ssize_t>rows[i])
        for i in range(0, count, 4):
            first = load_pair(pairs + 2 * <Py_ssize_t>rows[i])
            second = first + load_pair(pairs + 2 * <Py_ssize_t>rows[i + 1])
            third = second + load_pair(pairs + 2 * <Py_ssize_t>rows[i + 2])
            last = third + load_pair(pairs + 2 * <Py_ssize_t>rows[i + 3])
            even, odd = join(first, third) + join(fourth, fourth), join(second, last) + join(fourth, fourth)
            fourth = fourth + last
            most = larger(gains_of(&node, even_lanes(even, odd), odd_lanes(even, odd)), most)
        start += STRETCH
    return largest_lane(most)


cdef inline double gain_of(const Node* node, const double* left) noexcept nogil:
    if node.criterion >= CLASS_GINI:
        return class_gain(node, left)
    return lane(gains_of(node, splat(left[GRADIENT]), splat(left[SPLIT_WEIGHT])), 0)


cdef inline void walk_block(const Search* search, int block, bint missing_left, Candidate* best) noexcept nogil:
    """Try every threshold between the node's rows inside a block. scratch.left sums the rows before it."""
    cdef const Node* node = &search.node
    cdef const uint32_t* order = search.feature.order
    cdef double needed = max(best.gain, search.tree.leaves[search.leaf].reached)
    if node.criterion < CLASS_GINI and most_inside(search, block) < needed:
        return
    cdef double* left = search.scratch.left + node.width
    cdef Candidate split = Candidate(0, search.scratch.left[COUNT], search.index, missing_left, block, 0)
    cdef const double* statistics
    cdef Py_ssize_t at
    cdef bint is_new_value = False
    memcpy(left, search.scratch.left, node.width * sizeof(double))
    for at in range(search.feature.starts[block], search.feature.starts[block + 1]):
        is_new_value |= order[at] >> 31
        if search.tree.leaf_of_row[order[at] & ROW_MASK] != search.leaf:
            continue
        if is_new_value and split.position and leaves_enough_rows(node, split.left_rows):
            split.gain = gain_of(node, left)
            if split.gain >= needed and is_better(&split, best):
                best[0] = split
        statistics = search.tree.pairs + 2 * <Py_ssize_t>(order[at] & ROW_MASK)
        if node.criterion >= CLASS_GINI:
            left[CLASSES + <int>statistics[0]] += statistics[1]
        else:
            left[GRADIENT] += statistics[0]
        left[SPLIT_WEIGHT] += statistics[1]
        split.left_rows += 1
        split.position, is_new_value = at + 1, False


cdef inline void try_edge(const Search* search, int block, bint missing_left, Candidate* best) noexcept nogil:
    cdef double left_rows = search.scratch.left[COUNT] + cell_at(search, block)[COUNT]
    cdef Candidate edge = Candidate(
        search.scratch.gains[block], left_rows, search.index, missing_left, block, 0xFFFFFFFFU
    )
    if is_edge(search, block) and is_better(&edge, best):
        best[0] = edge


cdef inline double explore_side(
    const Search* search, bint missing_left, double floor, double ceiling, Candidate* best
) noexcept nogil:
    """Examine the edges and insides that can gain from `floor` to `ceiling`; return the largest gain below."""
    cdef const double* gains = search.scratch.gains
    cdef const double* bounds = search.scratch.bounds if search.blocks.lows else NULL
    cdef quad most, below = splat(-INFINITY)
    cdef int first, block, n_summed = 0
    scan_side(search, missing_left)
    for first in range(0, search.blocks.count, 4):
        most = larger(load(gains + first), load(bounds + first)) if bounds else load(gains + first)
        if largest_lane(most) < floor:
            below = larger(below, most)
            continue
        for block in range(first, first + 4):
            add_cells(search.scratch.left, cell_at(search, n_summed), block - n_summed, search.node.width)
            n_summed = block
            if bounds and bounds[block] < floor:
                below = larger(below, splat(bounds[block]))
            elif bounds and bounds[block] <= ceiling:
                walk_block(search, block, missing_left, best)
            if gains[block] < floor:
                below = larger(below, splat(gains[block]))
            else:
                try_edge(search, block, missing_left, best)
            floor = max(floor, best.gain)
    return largest_lane(below)


cdef inline Finding explore_group(Search* search, const Group* group, double floor) noexcept nogil:
    """Find the group's best split if it gains at least `floor`, and lower the features' bounds."""
    cdef double* bounds = feature_bounds(search.tree, search.leaf)
    cdef Finding found = Finding(search.tree.leaves[search.leaf].best, -INFINITY, -INFINITY)
    cdef double ceiling
    cdef int i, index, side
    for i in range(group.n_features):
        index = group.features[i]
        floor = max(floor, found.best.gain)
        if bounds[index] >= floor:
            ceiling, bounds[index] = bounds[index], -INFINITY
            turn_to(search, index)
            for side in range(search.n_sides):
                bounds[index] = max(bounds[index], explore_side(search, side, floor, ceiling, &found.best))
        found.unexplored = max(found.unexplored, bounds[index])
    return found
