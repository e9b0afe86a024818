"""Find the best split inside some adjacent blocks, by walking the node's rows in the feature's order."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from boostcore._core.dataset cimport ROW_MASK
from boostcore._core.kernels.criteria cimport Node, bound_between, class_gain, gains_of, leaves_enough_rows
from boostcore._core.kernels.growth cimport CLASS_GINI, CLASSES, COUNT, SPLIT_WEIGHT, Candidate
from boostcore._core.kernels.cells cimport add, copy_cell, sum_cells
from boostcore._core.kernels.search cimport Search, block_at, cell_at, is_better
from boostcore._core.kernels.statistics cimport total_pairs
from boostcore._core.kernels.vector cimport (
    even_lanes, join, larger, largest_lane, list_bits, load_pair, odd_lanes, pair, prefetch, quad, splat, store,
)


cdef enum:
    LONGEST_STRETCH = 512
    USUAL_MEMBERS = 40  # in a stretch; fewer are scored as quickly as they are bounded
    MOST_STRETCHES = 8  # unless they would be too long


# A part of Feature.order.
cdef struct Order:
    const uint32_t* rows
    Py_ssize_t count


# The node's rows in a stretch of an order. Each array has room for a last, partial quad.
cdef struct Members:
    Py_ssize_t count
    uint32_t[LONGEST_STRETCH + 4] positions
    double[2 * LONGEST_STRETCH + 8] pairs
    double[LONGEST_STRETCH + 4] gains  # of the split after each


cdef inline Order order_of(const Search* search, int first, int stop) noexcept nogil:
    """Of the blocks that the cells from `first` up to `stop` stand for."""
    cdef Py_ssize_t start = search.feature.starts[block_at(search, first)]
    return Order(search.feature.order + start, search.feature.starts[block_at(search, stop - 1) + 1] - start)


cdef inline bint is_member(const Search* search, const Order* order, Py_ssize_t at) noexcept nogil:
    return search.tree.leaf_of_row[order.rows[at] & ROW_MASK] == search.leaf


cdef inline Py_ssize_t list_positions(
    const Search* search, const Order* order, Py_ssize_t start, Py_ssize_t length, uint32_t* positions
) noexcept nogil:
    cdef const uint32_t* rows = order.rows + start
    cdef const uint64_t* marks = search.tree.marks
    cdef Py_ssize_t first, i, count = 0
    cdef uint64_t bits
    if search.node.count == search.tree.batch.data.matrix.n_rows:
        for i in range(length):
            positions[i] = start + i
        return length
    for first in range(0, length, 64):
        bits = 0
        for i in range(min(length, first + 64) - 1, first - 1, -1):
            bits = 2 * bits + (marks[(rows[i] & ROW_MASK) >> 6] >> (rows[i] & 63) & 1)
        count += list_bits(bits, start + first, positions + count, NULL)
    return count


cdef inline void find_members(
    const Search* search, const Order* order, Py_ssize_t start, Py_ssize_t stop, Members* members
) noexcept nogil:
    cdef const uint32_t* rows = order.rows
    cdef const double* pairs = search.tree.pairs
    cdef Py_ssize_t i, row, count = list_positions(search, order, start, stop - start, members.positions)
    for i in range(count):
        row = rows[members.positions[i]] & ROW_MASK
        memcpy(members.pairs + 2 * i, pairs + 2 * row, sizeof(pair))
    store(members.pairs + 2 * count, splat(0))
    store(members.pairs + 2 * count + 4, splat(0))
    members.count = count


cdef inline double score_sums(Node node, Members* members, const double* left) noexcept nogil:
    cdef const double* pairs = members.pairs
    cdef pair first, second, third, fourth, before = load_pair(left)
    cdef quad even, odd, gains, most = splat(-INFINITY)
    cdef Py_ssize_t i
    for i in range(0, members.count, 4):
        first = load_pair(pairs + 2 * i)
        second = first + load_pair(pairs + 2 * i + 2)
        third = second + load_pair(pairs + 2 * i + 4)
        fourth = third + load_pair(pairs + 2 * i + 6)
        even, odd = join(first, third) + join(before, before), join(second, fourth) + join(before, before)
        before = before + fourth
        gains = gains_of(&node, even_lanes(even, odd), odd_lanes(even, odd))
        store(members.gains + i, gains)
        most = larger(gains, most)
    return largest_lane(most)


cdef inline double score_classes(Node node, Members* members, double* left) noexcept nogil:
    cdef double most = -INFINITY
    cdef Py_ssize_t i
    for i in range(members.count):
        left[CLASSES + <int>members.pairs[2 * i]] += members.pairs[2 * i + 1]
        left[SPLIT_WEIGHT] += members.pairs[2 * i + 1]
        members.gains[i] = class_gain(&node, left)
        most = max(members.gains[i], most)
    return most


cdef inline bint ends_value(const Search* search, const Order* order, Py_ssize_t at, Candidate* split) noexcept nogil:
    """Whether the node has a next row in the order, with a larger value. Both rows go into `split`."""
    cdef bint is_new_value = False
    split.last_left = order.rows[at] & ROW_MASK
    for at in range(at + 1, order.count):
        is_new_value |= order.rows[at] >> 31
        if is_member(search, order, at):
            split.first_right = order.rows[at] & ROW_MASK
            return is_new_value
    return False


cdef inline double gain_needed(const Search* search, const Candidate* best) noexcept nogil:
    return max(best.gain, search.tree.leaves[search.leaf].reached)


cdef inline void try_members(
    const Search* search, const Order* order, Members* members, double* left, Candidate split, Candidate* best
) noexcept nogil:
    """Try a threshold after each member. `left` sums the rows before them, and is used up."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t i
    cdef double most = score_classes(node[0], members, left) if node.criterion >= CLASS_GINI else (
        score_sums(node[0], members, left)
    )
    if most < gain_needed(search, best):
        return
    for i in range(members.count):
        if members.gains[i] >= gain_needed(search, best):
            split.gain, split.left_rows = members.gains[i], left[COUNT] + i + 1
            if leaves_enough_rows(node, split.left_rows) and is_better(&split, best):
                if ends_value(search, order, members.positions[i], &split):
                    best[0] = split


cdef inline uint32_t stretch_length(uint32_t n_positions, uint32_t n_members) noexcept nogil:
    cdef uint32_t n_stretches = min(n_members // USUAL_MEMBERS + 1, MOST_STRETCHES)
    return min(n_positions // n_stretches + 1, LONGEST_STRETCH)


cdef inline void prefetch_order(const Order* order) noexcept nogil:
    """It is seldom in cache, and is too short for the processor to see the pattern in time."""
    cdef Py_ssize_t at
    for at in range(0, min(order.count, 2 * LONGEST_STRETCH), 16):
        prefetch(order.rows + at)


cdef inline void walk_blocks(
    const Search* search, int first, int stop, bint missing_left, Candidate* best
) noexcept nogil:
    """scratch.left must sum the rows before the blocks, and afterwards sums theirs too.

    A stretch is bounded as a block is, before its rows are scored; so is the rest, which ends most walks early.
    """
    cdef const Node* node = &search.node
    cdef double* before = search.scratch.cells
    cdef double* after = before + node.width
    cdef double* end = search.scratch.left
    cdef Order order = order_of(search, first, stop)
    cdef Candidate split = Candidate(0, 0, search.index, missing_left, 0, 0, 0)
    cdef Members members
    prefetch_order(&order)
    copy_cell(before, end, node.width)
    sum_cells(end, cell_at(search, first), stop - first, node.width)
    cdef Py_ssize_t start = 0, length = stretch_length(order.count, <uint32_t>(end[COUNT] - before[COUNT]))
    if length >= order.count:
        find_members(search, &order, 0, order.count, &members)
        try_members(search, &order, &members, before, split, best)
        return
    while True:
        find_members(search, &order, start, min(start + length, order.count), &members)
        total_pairs(search.tree.batch, members.pairs, members.count, after)
        add(after, before, node.width)
        if bound_between(node, before, after) >= gain_needed(search, best):
            try_members(search, &order, &members, before, split, best)
        if after[COUNT] + 1 >= end[COUNT] or bound_between(node, after, end) < gain_needed(search, best):
            return
        copy_cell(before, after, node.width)
        start += length
