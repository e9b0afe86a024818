"""Carry out a leaf's best split: fix its threshold or levels, and move the rows."""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from boostcore._core.dataset cimport Feature
from boostcore._core.kernels.categories cimport order_levels
from boostcore._core.kernels.criteria cimport Node, describe
from boostcore._core.kernels.growth cimport COUNT, N_EXTRAS, SAMPLE_WEIGHT, Candidate, Split, Tree, totals_of
from boostcore._core.kernels.cells cimport subtract
from boostcore._core.kernels.partition cimport (
    BY_VALUE, Move, finish_move, flip_block, flip_everything, flip_positions,
)
from boostcore._core.kernels.search cimport Search, block_at, start_search, turn_to
from boostcore._core.kernels.threshold cimport find_threshold, first_block_above, first_position_above
from boostcore._core.kernels.vector cimport Span, span_of


cdef inline void begin_ordered_move(Move* move, const Split* split, uint8_t* goes_right) noexcept nogil:
    """Rows go by the threshold, not by the candidate's rows, for the sake of those out of the sample."""
    cdef const Feature* feature = &move.tree.batch.data.features[split.feature]
    cdef int block = first_block_above(feature, split.threshold)
    cdef int stop = feature.n_blocks if split.missing_left else feature.n_cells
    if feature.column and move.tree.leaves[move.parent].members:
        memset(goes_right, False, feature.n_cells)
        memset(goes_right + block, True, stop - block)
        if block < feature.n_blocks and feature.lows[block] <= split.threshold:
            goes_right[block] = BY_VALUE
        move.column, move.goes_right = feature.column, goes_right
        return
    cdef Py_ssize_t cut = first_position_above(move.tree.batch.data, split, block)
    if feature.column:
        move.column, move.span = feature.column, span_of(block, stop - 1)
        flip_positions(move, feature, feature.starts[block], cut)
    elif feature.zero_block >= block:
        flip_everything(move)
        flip_positions(move, feature, 0, cut)
        flip_block(move, feature, feature.missing_block if split.missing_left else -1)
    else:
        flip_positions(move, feature, cut, feature.starts[feature.n_blocks])
        flip_block(move, feature, -1 if split.missing_left else feature.missing_block)


cdef inline void flip_levels(Move* move, const Feature* feature, const uint8_t* goes_right) noexcept nogil:
    """Visit the rows of the levels that move, or leave it to a pass over the leaf's rows if those are fewer."""
    # Zeros have no place in the order, so they move only when everything does.
    cdef bint zeros_go_right = feature.zero_block >= 0 and goes_right[feature.zero_block]
    cdef Py_ssize_t i, n_visits = 0
    for i in range(feature.n_cells):
        n_visits += (goes_right[i] != zeros_go_right) * (feature.starts[i + 1] - feature.starts[i])
    cdef bint leaf_is_smaller = totals_of(move.tree, move.parent)[COUNT] < 2 * n_visits
    if feature.column and not move.tree.batch.is_sampled and (leaf_is_smaller or move.tree.leaves[move.parent].members):
        move.column, move.goes_right = feature.column, goes_right
        return
    if zeros_go_right:
        flip_everything(move)
    for i in range(feature.n_cells):
        if goes_right[i] != zeros_go_right:
            flip_block(move, feature, i)


cdef inline bint begin_categorical_move(Move* move, const Search* search, uint8_t* level_set) noexcept nogil:
    """Missing values, and levels that the node lacks, always go left. Return whether that swaps the sides."""
    cdef Candidate best = move.tree.leaves[move.parent].best
    cdef const Feature* feature = search.feature
    cdef const uint32_t* cells = search.levels.places
    cdef uint8_t* goes_right = search.scratch.goes_right
    cdef bint swapped = 2 * best.left_rows < search.node.count
    cdef int i, code
    order_levels(&search.node, &search.levels, search.scratch)
    for i in range(search.levels.count):
        if <int>cells[i] == feature.missing_block:
            swapped = i > best.cell
    memset(goes_right, False, feature.n_cells)
    for i in range(search.levels.count):
        if (i > best.cell) != swapped:
            goes_right[block_at(search, cells[i])] = True
            code = <int>feature.lows[block_at(search, cells[i])]
            level_set[code // 8] |= 1 << code % 8
    flip_levels(move, feature, goes_right)
    return swapped


cdef inline void send_missing_to_heavier(const Move* move, Split* split) noexcept nogil:
    cdef const Tree* tree = move.tree
    cdef const Feature* feature = &tree.batch.data.features[split.feature]
    cdef int weight = tree.batch.width + SAMPLE_WEIGHT
    if totals_of(tree, move.child)[weight] > totals_of(tree, move.parent)[weight]:
        split.missing_left = False
        if tree.batch.is_sampled:
            flip_block(move, feature, feature.missing_block)


cdef inline int split_leaf(Tree* tree, int leaf, Split* split, uint8_t* level_set) noexcept nogil:
    """The left child keeps the leaf's number and the right takes the next. Return the one whose rows are listed."""
    cdef Candidate best = tree.leaves[leaf].best
    cdef Node node = describe(tree, leaf)
    cdef Search search = start_search(tree, leaf, &node, tree.thread)
    turn_to(&search, best.feature)
    cdef const Feature* feature = search.feature
    cdef Py_ssize_t width = node.width
    cdef int child = tree.n_leaves
    cdef bint left_is_smaller = 2 * best.left_rows < node.count, saw_missing = search.n_sides == 2
    cdef Move move = Move(tree, leaf, child, NULL, Span(0, 0), 0, NULL, split)
    split[0] = Split(0, best.gain, best.feature, leaf, True, feature.is_categorical)
    if feature.is_categorical:
        left_is_smaller ^= begin_categorical_move(&move, &search, level_set)
    else:
        split.threshold = find_threshold(&search, &best)
        split.missing_left = best.missing_left or not saw_missing
        begin_ordered_move(&move, split, search.scratch.goes_right)

    move.listed = leaf if left_is_smaller else child
    memcpy(totals_of(tree, child), totals_of(tree, leaf), (width + N_EXTRAS) * sizeof(double))
    finish_move(&move)
    subtract(totals_of(tree, leaf ^ child ^ move.listed), totals_of(tree, move.listed), width + N_EXTRAS)
    if not feature.is_categorical and not saw_missing:
        send_missing_to_heavier(&move, split)
    tree.n_leaves += 1
    return move.listed
