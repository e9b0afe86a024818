"""Carry out a leaf's best split: fix its threshold or levels, and move the rows."""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from boostcore._core.dataset cimport ROW_MASK, Feature
from boostcore._core.kernels.categories cimport Levels, order_levels, weigh_levels
from boostcore._core.kernels.criteria cimport Node, describe
from boostcore._core.kernels.growth cimport (
    COUNT, N_EXTRAS, SAMPLE_WEIGHT, Candidate, Scratch, Split, Tree, totals_of,
)
from boostcore._core.kernels.histogram cimport subtract
from boostcore._core.kernels.partition cimport (
    Move, finish_move, flip_block, flip_everything, flip_positions, list_rows, wants_members,
)
from boostcore._core.kernels.search cimport cells_of
from boostcore._core.kernels.vector cimport Span, span_of
from boostcore._core.matrix cimport stored_value


cdef inline double value_at(const Tree* tree, int index, Py_ssize_t position) noexcept nogil:
    return stored_value(&tree.batch.data.matrix, tree.batch.data.features[index].order[position] & ROW_MASK, index)


cdef inline double nearest_value(const Tree* tree, int leaf, int block, Py_ssize_t at, int step) noexcept nogil:
    """The first value of the leaf's from position `at` on, going by `step`. The block must hold one."""
    cdef int index = tree.leaves[leaf].best.feature
    cdef const Feature* feature = &tree.batch.data.features[index]
    if feature.lows[block] == feature.highs[block]:
        return feature.lows[block]
    while tree.leaf_of_row[feature.order[at] & ROW_MASK] != leaf:
        at += step
    return value_at(tree, index, at)


cdef inline double midway(double low, double high) noexcept nogil:
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low


cdef inline double find_threshold(const Tree* tree, int leaf) noexcept nogil:
    """Midway between the leaf's nearest values on the two sides; with max_bins, between two bins."""
    cdef Candidate best = tree.leaves[leaf].best
    cdef const Feature* feature = &tree.batch.data.features[best.feature]
    cdef const double* cells = cells_of(tree, leaf, feature)
    cdef int next_block = best.block
    if best.position >= feature.starts[best.block + 1]:
        next_block += 1
        while next_block < feature.n_blocks and not cells[<Py_ssize_t>next_block * tree.batch.width + COUNT]:
            next_block += 1
        if next_block == feature.n_blocks:
            return INFINITY  # only missing rows go right
        best.position = feature.starts[best.block + 1]
    if tree.batch.data.is_binned:
        next_block = (best.block + next_block + 1) // 2
        return midway(feature.highs[next_block - 1], feature.lows[next_block])
    return midway(
        nearest_value(tree, leaf, best.block, <Py_ssize_t>best.position - 1, -1),
        nearest_value(tree, leaf, next_block, max(best.position, feature.starts[next_block]), 1),
    )


cdef inline Py_ssize_t first_position_above(const Tree* tree, const Split* split, int block) noexcept nogil:
    cdef const Feature* feature = &tree.batch.data.features[split.feature]
    cdef Py_ssize_t low = feature.starts[block], high, middle
    if block == feature.n_blocks or feature.lows[block] > split.threshold:
        return low
    high = feature.starts[block + 1]
    while low < high:
        middle = (low + high) // 2
        if value_at(tree, split.feature, middle) > split.threshold:
            high = middle
        else:
            low = middle + 1
    return low


cdef inline void begin_ordered_move(Move* move, const Split* split) noexcept nogil:
    """Rows go by the threshold, not by the candidate's position, for the sake of those out of the sample."""
    cdef const Feature* feature = &move.tree.batch.data.features[split.feature]
    cdef int block = move.tree.leaves[move.parent].best.block
    while block < feature.n_blocks and feature.highs[block] <= split.threshold:
        block += 1
    cdef Py_ssize_t cut = first_position_above(move.tree, split, block)
    if feature.column:
        move.column = feature.column
        move.span = span_of(block, (feature.n_blocks if split.missing_left else feature.n_cells) - 1)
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


cdef inline bint begin_categorical_move(Move* move, uint8_t* level_set) noexcept nogil:
    """Missing values, and levels that the node lacks, always go left. Return whether that swaps the sides."""
    cdef Tree* tree = move.tree
    cdef Candidate best = tree.leaves[move.parent].best
    cdef const Feature* feature = &tree.batch.data.features[best.feature]
    cdef Scratch* scratch = &tree.batch.scratch[tree.thread]
    cdef Node node = describe(tree, move.parent)
    cdef Levels levels = weigh_levels(&node, feature, cells_of(tree, move.parent, feature), scratch)
    cdef bint swapped = 2 * best.left_rows < node.count
    cdef int i, code
    order_levels(&node, &levels, scratch)
    for i in range(levels.count):
        if <int>levels.blocks[i] == feature.missing_block:
            swapped = i > best.block
    memset(scratch.goes_right, False, feature.n_cells)
    for i in range(levels.count):
        if (i > best.block) != swapped:
            scratch.goes_right[levels.blocks[i]] = True
            code = <int>feature.lows[levels.blocks[i]]
            level_set[code // 8] |= 1 << code % 8
    flip_levels(move, feature, scratch.goes_right)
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
    cdef const Feature* feature = &tree.batch.data.features[best.feature]
    cdef Py_ssize_t width = tree.batch.width
    cdef int child = tree.n_leaves
    cdef bint left_is_smaller = 2 * best.left_rows < totals_of(tree, leaf)[COUNT]
    cdef bint saw_missing = feature.missing_block >= 0 and (
        cells_of(tree, leaf, feature)[feature.missing_block * width + COUNT] > 0
    )
    cdef Move move = Move(tree, leaf, child, NULL, Span(0, 0), 0, NULL)
    if wants_members(tree, leaf):
        list_rows(tree, leaf)
    split[0] = Split(0, best.gain, best.feature, leaf, True, feature.is_categorical)
    if feature.is_categorical:
        left_is_smaller ^= begin_categorical_move(&move, level_set)
    else:
        split.threshold = find_threshold(tree, leaf)
        split.missing_left = best.missing_left or not saw_missing
        begin_ordered_move(&move, split)

    move.listed = leaf if left_is_smaller else child
    memcpy(totals_of(tree, child), totals_of(tree, leaf), (width + N_EXTRAS) * sizeof(double))
    finish_move(&move)
    subtract(totals_of(tree, leaf ^ child ^ move.listed), totals_of(tree, move.listed), width + N_EXTRAS)
    if not feature.is_categorical and not saw_missing:
        send_missing_to_heavier(&move, split)
    tree.n_leaves += 1
    return move.listed
