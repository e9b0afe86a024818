"""Predict a tile of rows: rank their values, find each row's leaf in each tree, and add the leaves' values.

Rows replay a tree's first splits together, in bitmaps if they are many and otherwise in the lanes of vectors, and
descend the rest. Very few rows descend from the root.
"""

from libc.stdint cimport uint8_t, uint16_t

from boostcore._core.kernels.bitmaps cimport WORDS, first_rows, replay, tabulate_ranks
from boostcore._core.kernels.compiled cimport (
    BY_DESCENT, MOST_REPLAYED, ONWARD, TILE_ROWS, Replay, Test, Tree, is_listed_level,
)
from boostcore._core.kernels.ranks cimport rank_dense, rank_sparse
from boostcore._core.kernels.scores cimport add_tree, copy_scores
from boostcore._core.kernels.vector cimport (
    SHORTS, equal_shorts, even_lanes, high_halves, inlined_void, is_inside, likely, load, load_shorts, load_some,
    low_halves, odd_lanes, outside, prefetch, quad, shorts, splat, splat_shorts, store_shorts, store_some,
)
from boostcore._core.memory cimport divide_up, round_up


cdef enum:
    TREES_AT_ONCE = 16  # for a whole tile; fewer rows leave room for more
    VECTORS_AT_ONCE = 4


cdef inline inlined_void replay_in_lanes(
    const Replay* job, const Tree* tree, const uint16_t* ranks, Py_ssize_t count, int n_vectors, uint16_t* out
) noexcept nogil:
    """Each lane holds a row's leaf. `count` is the rows that there are from these on."""
    cdef shorts[VECTORS_AT_ONCE] leaves
    cdef shorts leaf, stays, new_leaf = splat_shorts(0)
    cdef uint16_t[VECTORS_AT_ONCE * 16] masks
    cdef const uint16_t* column
    cdef const Test* test
    cdef Py_ssize_t split, i, stride = job.stride
    for i in range(n_vectors):
        leaves[i] = new_leaf
    for split in range(min(tree.shape.n_leaves, <int>MOST_REPLAYED) - 1):
        test = tree.tests + split
        column, leaf, new_leaf = ranks + test.ranker * stride, splat_shorts(test.leaf), new_leaf + splat_shorts(1)
        if test.last_level:
            for i in range(min(count, n_vectors * SHORTS)):
                masks[i] = is_listed_level(job.level_sets, test, column[i]) - 1
        for i in range(n_vectors):
            if likely(not test.last_level):
                stays = outside(load_shorts(column + i * SHORTS), test.right.ranks)
            else:
                stays = load_shorts(masks + i * SHORTS)
            leaves[i] = leaves[i] ^ (equal_shorts(leaves[i], leaf) & ~stays & (leaf ^ new_leaf))
    for i in range(n_vectors):
        store_shorts(out + i * SHORTS, leaves[i])


cdef inline void replay_without_bitmaps(
    const Replay* job, const Tree* tree, const uint16_t* ranks, Py_ssize_t count, uint16_t* out
) noexcept nogil:
    cdef Py_ssize_t done = 0
    while count - done > (VECTORS_AT_ONCE - 1) * SHORTS:
        replay_in_lanes(job, tree, ranks + done, count - done, VECTORS_AT_ONCE, out + done)
        done += VECTORS_AT_ONCE * SHORTS
    if count - done > SHORTS:
        replay_in_lanes(job, tree, ranks + done, count - done, 2, out + done)
        done += 2 * SHORTS
    if count > done:
        replay_in_lanes(job, tree, ranks + done, count - done, 1, out + done)


cdef inline inlined_void descend(
    const Replay* job, const Tree* trees, int row_bits, const uint16_t* ranks, uint16_t* places, Py_ssize_t count,
    uint16_t* leaves, const uint8_t* level_sets,
) noexcept nogil:
    """Take the listed places of `leaves` from their tests to their leaves. A place is a tree, then a row's bits.

    Each pass takes all a step further and drops those that have arrived, so none waits and nothing branches. The
    dropping has a loop of its own, since the processor overlaps few steps if each decides where the next is stored.
    With 16 row bits there is one tree. Callers pass constants where they can, which shortens the step.
    """
    cdef Py_ssize_t i, place, n_kept, stride = job.stride
    cdef const Test* tests = trees.tests
    cdef const Test* test
    cdef uint16_t rank
    while count:
        for i in range(count):
            place = places[i]
            test = (trees[place >> row_bits].tests if row_bits < 16 else tests) + (<Py_ssize_t>leaves[place] - ONWARD)
            rank = ranks[test.ranker * stride + (place & (1 << row_bits) - 1)]
            leaves[place] = test.sides[
                is_listed_level(level_sets, test, rank) if level_sets and test.last_level
                else is_inside(rank, test.right.ranks)
            ]
        n_kept = 0
        for i in range(count):
            place = places[i]
            places[n_kept] = place
            n_kept += <size_t>leaves[place] // ONWARD
        count = n_kept


cdef inline void descend_from_roots(
    const Replay* job, const Tree* trees, Py_ssize_t n_trees, int row_bits, const uint16_t* ranks, Py_ssize_t count,
    uint16_t* places, uint16_t* leaves,
) noexcept nogil:
    cdef Py_ssize_t tree, row, n_places = 0
    cdef bint has_tests
    for row in range(count):
        for tree in range(n_trees):
            has_tests, places[n_places] = trees[tree].shape.n_leaves > 1, (tree << row_bits) + row
            leaves[(tree << row_bits) + row] = ONWARD * has_tests
            n_places += has_tests
    if row_bits or job.level_sets:
        descend(job, trees, row_bits, ranks, places, n_places, leaves, job.level_sets)
    else:
        descend(job, trees, 0, ranks, places, n_places, leaves, NULL)


cdef inline void descend_from_entries(
    const Replay* job, const Tree* tree, const uint16_t* ranks, Py_ssize_t count, uint16_t* places, uint16_t* leaves
) noexcept nogil:
    cdef const uint16_t* entries = tree.entries
    cdef Py_ssize_t line, row, n_places = 0
    cdef size_t entry
    for line in range(MOST_REPLAYED // 4, tree.shape.n_leaves // 4):
        prefetch(tree.tests + 4 * line)  # four tests fill a cache line
    for row in range(count):
        entry = entries[leaves[row]]
        leaves[row], places[n_places] = entry, row
        n_places += entry // ONWARD
    if job.level_sets:
        descend(job, tree, 16, ranks, places, n_places, leaves, job.level_sets)
    else:
        descend(job, tree, 16, ranks, places, n_places, leaves, NULL)


cdef inline inlined_void transpose_quads(quad* x) noexcept nogil:
    cdef quad a = even_lanes(x[0], x[1]), b = odd_lanes(x[0], x[1])
    cdef quad c = even_lanes(x[2], x[3]), d = odd_lanes(x[2], x[3])
    x[0], x[1], x[2], x[3] = low_halves(a, c), low_halves(b, d), high_halves(a, c), high_halves(b, d)


cdef inline inlined_void add_to_square(
    const Tree* trees, Py_ssize_t n_trees, const uint16_t* leaves, Py_ssize_t step, Py_ssize_t output,
    Py_ssize_t n_rows, double* scores, Py_ssize_t stride,
) noexcept nogil:
    """Add the trees, in order, to four outputs of up to four rows, which stay in registers meanwhile."""
    cdef quad[4] sums
    cdef const double* quads
    cdef Py_ssize_t i, tree, n_outputs = trees.shape.width - output
    for i in range(4):
        sums[i] = load_some(scores + (output + i) * stride, n_rows) if i < n_outputs else splat(0)
    transpose_quads(sums)
    for tree in range(n_trees):
        quads = trees[tree].quads + output * trees[tree].shape.n_leaves
        for i in range(4):
            if i < n_rows:
                sums[i] = sums[i] + load(quads + 4 * <Py_ssize_t>leaves[tree * step + i])
    transpose_quads(sums)
    for i in range(4):
        if i < n_outputs:
            store_some(scores + (output + i) * stride, sums[i], n_rows)


cdef inline void add_leaves(
    const Replay* job, const Tree* trees, Py_ssize_t n_trees, const uint16_t* leaves, Py_ssize_t step,
    Py_ssize_t start, Py_ssize_t count,
) noexcept nogil:
    """Each tree's leaves start `step` after the last's."""
    cdef Py_ssize_t tree, row, part, stride = job.matrix.n_rows, whole = count & ~3
    cdef double* scores = job.scores + start
    if not trees.quads and count == 1:  # as a constant, which leaves no loop over rows
        for tree in range(n_trees):
            add_tree(trees[tree].shape, trees[tree].values, leaves + tree * step, 1, scores, stride)
        return
    if not trees.quads:
        for tree in range(n_trees):
            add_tree(trees[tree].shape, trees[tree].values, leaves + tree * step, count, scores, stride)
        return
    for part in range(divide_up(job.n_outputs, 4)):
        for row in range(0, whole, 4):
            add_to_square(trees, n_trees, leaves + row, step, 4 * part, 4, scores + row, stride)
        if whole < count:
            add_to_square(trees, n_trees, leaves + whole, step, 4 * part, count - whole, scores + whole, stride)


cdef inline void run_trees(
    const Replay* job, Py_ssize_t start, Py_ssize_t count, const uint16_t* ranks, const uint16_t* bitmaps
) noexcept nogil:
    cdef uint16_t[TREES_AT_ONCE * TILE_ROWS] leaves, places
    cdef uint16_t[(MOST_REPLAYED + 1) * WORDS] room
    cdef uint16_t[WORDS] all_rows
    cdef shorts* rows = <shorts*>round_up(<Py_ssize_t>&room[0], 2 * WORDS)  # each bitmap is one cache line
    cdef const Tree* trees
    cdef Py_ssize_t tree, row, n_trees, done = 0
    cdef int row_bits = 0
    while 1 << row_bits < (TILE_ROWS if bitmaps else count if job.method == BY_DESCENT else max(count, SHORTS)):
        row_bits += 1
    cdef Py_ssize_t step = 1 << row_bits
    if bitmaps:
        first_rows(count, all_rows)
    while done < job.n_trees:
        trees, n_trees = job.trees + done, min(job.n_trees - done, TREES_AT_ONCE * TILE_ROWS // step)
        if job.method != BY_DESCENT:
            for tree in range(n_trees):
                if bitmaps:
                    replay(job, trees + tree, ranks, bitmaps, count, rows, all_rows, leaves + tree * step)
                else:
                    replay_without_bitmaps(job, trees + tree, ranks, count, leaves + tree * step)
                if trees[tree].entries:
                    descend_from_entries(job, trees + tree, ranks, count, places, leaves + tree * step)
        else:
            descend_from_roots(job, trees, n_trees, row_bits, ranks, count, places, leaves)
        if job.scores:
            add_leaves(job, trees, n_trees, leaves, step, start, count)
        else:
            for row in range(count):
                for tree in range(n_trees):
                    job.leaves[(start + row) * job.n_trees + done + tree] = leaves[tree * step + row]
        done += n_trees


cdef inline void replay_tile(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Replay* job = <Replay*>context
    cdef Py_ssize_t start = index * TILE_ROWS, count = min(<Py_ssize_t>TILE_ROWS, job.matrix.n_rows - start)
    cdef Py_ssize_t ranker, owner = index if job.keeps_ranks else thread
    cdef uint16_t* ranks = job.ranks + owner * job.n_rankers * job.stride
    cdef uint16_t* bitmaps = job.bitmaps + owner * job.n_bitmaps * WORDS if job.bitmaps else NULL
    if not job.has_ranks:
        if job.matrix.starts:
            rank_sparse(job, start, count, ranks)
        else:
            rank_dense(job, start, count, ranks)
        for ranker in range(job.n_rankers if bitmaps else 0):
            if job.rankers[ranker].low_bits:
                tabulate_ranks(job.rankers[ranker], ranks + ranker * job.stride, count, bitmaps)
    run_trees(job, start, count, ranks, bitmaps)
    if job.copy:
        copy_scores(job.copy + start, job.scores + start, count, job.n_outputs, job.matrix.n_rows)
