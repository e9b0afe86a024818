"""Find the best split inside one block, by walking the node's rows in the feature's order."""

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from boostcore._core.dataset cimport ROW_MASK
from boostcore._core.kernels.criteria cimport Node, bound_between, class_gain, gains_of, leaves_enough_rows
from boostcore._core.kernels.growth cimport CLASS_GINI, CLASSES, COUNT, SPLIT_WEIGHT, Candidate
from boostcore._core.kernels.histogram cimport add, copy_cell
from boostcore._core.kernels.search cimport Search, cell_at, is_better
from boostcore._core.kernels.statistics cimport total_pairs
from boostcore._core.kernels.vector cimport (
    equal_bits, even_lanes, join, larger, largest_lane, list_bits, load_pair, odd_lanes, pair, prefetch, quad, splat,
    store,
)


cdef enum:
    LONGEST_STRETCH = 512
    MOST_STRETCHES = 8  # of a block, unless they would be too long
    FEWEST_MEMBERS = 24  # in the average stretch; fewer are scored as quickly as they are bounded


# The node's rows in a stretch of a feature's order. Each array has room for a last, partial quad.
cdef struct Members:
    Py_ssize_t count
    uint32_t[LONGEST_STRETCH + 4] positions
    double[2 * LONGEST_STRETCH + 8] pairs
    double[LONGEST_STRETCH + 4] gains  # of the split after each


cdef inline Py_ssize_t list_positions(
    const Search* search, Py_ssize_t start, Py_ssize_t length, uint32_t* positions
) noexcept nogil:
    cdef const uint32_t* order = search.feature.order + start
    cdef const uint16_t* leaf_of_row = search.tree.leaf_of_row
    cdef uint16_t[LONGEST_STRETCH] leaves
    cdef Py_ssize_t i, count = 0
    cdef uint64_t bits
    if search.node.count == search.tree.batch.data.matrix.n_rows:
        for i in range(length):
            positions[i] = start + i
        return length
    for i in range(length):
        leaves[i] = leaf_of_row[order[i] & ROW_MASK]
    for i in range(0, length, 64):
        bits = equal_bits(leaves + i, search.leaf) & ~(<uint64_t>0) >> max(0, i + 64 - length)
        count += list_bits(bits, start + i, positions + count, NULL)
    return count


cdef inline void find_members(
    const Search* search, Py_ssize_t start, Py_ssize_t stop, Members* members
) noexcept nogil:
    cdef const uint32_t* order = search.feature.order
    cdef const double* pairs = search.tree.pairs
    cdef Py_ssize_t i, row, count = list_positions(search, start, stop - start, members.positions)
    for i in range(count):
        row = order[members.positions[i]] & ROW_MASK
        memcpy(members.pairs + 2 * i, pairs + 2 * row, 2 * sizeof(double))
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


cdef inline bint ends_value(const Search* search, Py_ssize_t position, int block) noexcept nogil:
    """Whether the node's next row is in the same block and has a larger value."""
    cdef const uint32_t* order = search.feature.order
    cdef Py_ssize_t at
    cdef bint is_new_value = False
    for at in range(position + 1, search.feature.starts[block + 1]):
        is_new_value |= order[at] >> 31
        if search.tree.leaf_of_row[order[at] & ROW_MASK] == search.leaf:
            return is_new_value
    return False


cdef inline double gain_needed(const Search* search, const Candidate* best) noexcept nogil:
    return max(best.gain, search.tree.leaves[search.leaf].reached)


cdef inline void try_members(
    const Search* search, Members* members, double* left, Candidate split, Candidate* best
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
        split.gain, split.left_rows, split.position = members.gains[i], left[COUNT] + i + 1, members.positions[i] + 1
        if split.gain >= gain_needed(search, best) and leaves_enough_rows(node, split.left_rows):
            if is_better(&split, best) and ends_value(search, members.positions[i], split.block):
                best[0] = split


cdef inline uint32_t stretch_length(uint32_t n_positions, uint32_t n_members) noexcept nogil:
    cdef uint32_t n_stretches = min(n_members // FEWEST_MEMBERS + 1, MOST_STRETCHES)
    return min(n_positions // n_stretches + 1, LONGEST_STRETCH)


cdef inline void prefetch_order(const Search* search, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """A block's order is seldom in cache, and is too short for the processor to see the pattern in time."""
    cdef Py_ssize_t at
    for at in range(start, min(stop, start + 2 * LONGEST_STRETCH), 16):
        prefetch(search.feature.order + at)


cdef inline void walk_block(const Search* search, int block, bint missing_left, Candidate* best) noexcept nogil:
    """scratch.left must sum the rows before the block.

    A stretch is bounded as a block is, before its rows are scored; so is the rest, which ends most walks early.
    """
    cdef const Node* node = &search.node
    cdef double* before = search.scratch.running
    cdef double* after = before + node.width
    cdef double* end = after + node.width
    cdef Py_ssize_t start = search.feature.starts[block], stop = search.feature.starts[block + 1]
    cdef Py_ssize_t length = stretch_length(stop - start, <uint32_t>cell_at(search, block)[COUNT])
    cdef Candidate split = Candidate(0, 0, search.index, missing_left, block, 0)
    cdef Members members
    prefetch_order(search, start, stop)
    copy_cell(before, search.scratch.left, node.width)
    if length >= stop - start:
        find_members(search, start, stop, &members)
        try_members(search, &members, before, split, best)
        return
    copy_cell(end, before, node.width)
    add(end, cell_at(search, block), node.width)
    while True:
        find_members(search, start, min(start + length, stop), &members)
        total_pairs(search.tree.batch, members.pairs, members.count, after)
        add(after, before, node.width)
        if bound_between(node, before, after) >= gain_needed(search, best):
            try_members(search, &members, before, split, best)
        if after[COUNT] + 1 >= end[COUNT] or bound_between(node, after, end) < gain_needed(search, best):
            return
        copy_cell(before, after, node.width)
        start += length
