"""Predict a tile of rows: rank each value among the model's thresholds, then run the trees on the ranks.

Many rows replay all of a tree's splits, as vectors. A few rows descend it instead, and meet only their own.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

from boostcore._core.kernels.scores cimport TreeShape, add_tree, copy_scores
from boostcore._core.kernels.vector cimport (
    SHORTS, Span, as_bits, equal, equal_shorts, even_lanes, high_halves, is_inside, less, likely, load, load_shorts,
    low_halves, odd_lanes, outside, quad, quad_bits, shorts, splat, splat_shorts, store_shorts,
)
from boostcore._core.matrix cimport Matrix, dense_value
from boostcore._core.memory cimport divide_up, round_up


cdef enum:
    TILE_ROWS = 256
    MISSING_RANK = 0xFFFF
    MOST_THRESHOLDS = 0xFFFE
    VECTORS_AT_ONCE = 8
    TREES_AT_ONCE = 8
    TESTS_PER_DESCENT = 32  # replaying this many takes about as long as one row's descent
    FEW_THRESHOLDS = 64  # comparing with each of so few beats a binary search


# A feature's sorted thresholds, or as many of them as 16 bits can rank. A level's rank is its code.
cdef struct Ranker:
    int feature
    int n_thresholds  # 0 for a categorical feature
    const double* thresholds


# The leaf's rows go right if their rank is in `right`. With levels, a rank is first replaced by its bit there.
cdef struct Test:
    int32_t ranker
    int32_t levels  # start in Replay.level_sets, in words of 8 bytes, or -1
    uint16_t leaf
    uint16_t flip  # the leaf's number xor the new leaf's
    Span right
    uint16_t last_level  # its bit is clear, and stands for all later ones
    uint16_t[2] skips  # how far on the next test of the left and the right leaf is; 0 if there is none


cdef struct Replay:
    Matrix matrix
    const Ranker* rankers  # in order of feature
    Py_ssize_t n_rankers
    const Test* tests
    const uint8_t* level_sets
    const TreeShape* shapes
    const double* values
    Py_ssize_t n_trees
    Py_ssize_t tests_per_tree  # on average
    const int32_t* first_rankers  # for sparse input, by feature
    const uint16_t* zero_ranks  # for sparse input, by ranker
    uint16_t* ranks  # n_rankers * stride for each thread, or for each tile if they are kept
    bint keeps_ranks
    bint has_ranks
    Py_ssize_t stride
    double* scores  # (outputs, rows), added to; or NULL
    double* copy  # of the scores, made while they are in this thread's cache; or NULL
    Py_ssize_t n_outputs
    int32_t* leaves  # (rows, trees); or NULL


cdef inline Test new_test(int32_t ranker, uint16_t leaf, Span right) noexcept nogil:
    cdef Test test
    test.ranker, test.levels, test.leaf, test.right = ranker, -1, leaf, right
    test.flip = test.last_level = test.skips[0] = test.skips[1] = 0
    return test


cdef inline void rank_sixteen(Ranker ranker, const double* values, uint16_t* ranks) noexcept nogil:
    cdef quad a = load(values), b = load(values + 4), c = load(values + 8), d = load(values + 12)
    cdef quad[4] x
    cdef quad_bits[4] counts
    cdef quad_bits packed = as_bits(splat(0))
    cdef Py_ssize_t i, threshold
    # Transposed, so that the packed counts come out in order.
    x[0], x[1] = low_halves(even_lanes(a, b), even_lanes(c, d)), low_halves(odd_lanes(a, b), odd_lanes(c, d))
    x[2], x[3] = high_halves(even_lanes(a, b), even_lanes(c, d)), high_halves(odd_lanes(a, b), odd_lanes(c, d))
    for i in range(4):
        counts[i] = ~equal(x[i], x[i]) >> 48  # MISSING_RANK for NaN, which is above no threshold
    for threshold in range(ranker.n_thresholds):
        for i in range(4):
            counts[i] = counts[i] - less(splat(ranker.thresholds[threshold]), x[i])
    for i in range(4):
        packed = packed | counts[i] << 16 * i
    memcpy(ranks, &packed, sizeof(packed))


cdef inline void rank_by_halving(
    Ranker ranker, const double* values, Py_ssize_t count, uint16_t* ranks
) noexcept nogil:
    """The binary searches advance together, so none waits."""
    cdef Py_ssize_t i, half, span = ranker.n_thresholds + 1
    cdef const double* probes
    for i in range(count):
        ranks[i] = 0
    while span > 1:
        half = span >> 1
        probes = ranker.thresholds + half - 1
        for i in range(count):
            ranks[i] += half & -<Py_ssize_t>(probes[ranks[i]] < values[i])
        span -= half
    for i in range(count):
        ranks[i] |= -<uint16_t>(values[i] != values[i])


cdef inline uint16_t rank_level(double code) noexcept nogil:
    return <uint16_t>code if 0 <= code < MISSING_RANK else MISSING_RANK


cdef inline uint16_t rank_value(Ranker ranker, double value) noexcept nogil:
    """Count the thresholds below a value."""
    cdef uint16_t rank = 0
    if not ranker.n_thresholds:
        return rank_level(value)
    rank_by_halving(ranker, &value, 1, &rank)
    return rank


cdef inline void rank_values(
    Ranker ranker, const double* values, Py_ssize_t count, uint16_t* ranks
) noexcept nogil:
    cdef Py_ssize_t i
    if not ranker.n_thresholds:
        for i in range(count):
            ranks[i] = rank_level(values[i])
        return
    while count >= 16 and ranker.n_thresholds <= FEW_THRESHOLDS:
        rank_sixteen(ranker, values, ranks)
        values, ranks, count = values + 16, ranks + 16, count - 16
    rank_by_halving(ranker, values, count, ranks)


cdef inline void rank_dense(const Replay* job, Py_ssize_t start, Py_ssize_t count, uint16_t* ranks) noexcept nogil:
    cdef double[TILE_ROWS] values
    cdef Matrix matrix = job.matrix
    cdef Py_ssize_t ranker, i
    for ranker in range(job.n_rankers):
        for i in range(count):
            values[i] = dense_value(&matrix, start + i, job.rankers[ranker].feature)
        if count == 1:
            ranks[ranker * job.stride] = rank_value(job.rankers[ranker], values[0])
        else:
            rank_values(job.rankers[ranker], values, count, ranks + ranker * job.stride)


cdef inline void rank_sparse(const Replay* job, Py_ssize_t start, Py_ssize_t count, uint16_t* ranks) noexcept nogil:
    cdef Py_ssize_t ranker, i, feature
    cdef int64_t at
    for ranker in range(job.n_rankers):
        for i in range(divide_up(count, SHORTS)):
            store_shorts(ranks + ranker * job.stride + i * SHORTS, splat_shorts(job.zero_ranks[ranker]))
    for i in range(count):
        for at in range(job.matrix.starts[start + i], job.matrix.starts[start + i + 1]):
            feature = job.matrix.indices[at]
            for ranker in range(job.first_rankers[feature], job.first_rankers[feature + 1]):
                ranks[ranker * job.stride + i] = rank_value(job.rankers[ranker], (<const double*>job.matrix.values)[at])


cdef inline bint is_listed_level(const Replay* job, const Test* test, uint16_t rank) noexcept nogil:
    cdef unsigned int code = min(rank, test.last_level)
    return job.level_sets[8 * <Py_ssize_t>test.levels + code // 8] >> code % 8 & 1


cdef inline void look_up_levels(
    Replay job, Test test, const uint16_t* ranks, Py_ssize_t count, uint16_t* is_listed
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        is_listed[i] = is_listed_level(&job, &test, ranks[i])


cdef inline void replay_vectors(
    const Replay* job, const Test* tests, int n_leaves, const uint16_t* ranks, int n_vectors, uint16_t* out
) noexcept nogil:
    cdef shorts[VECTORS_AT_ONCE] leaves
    cdef shorts moved
    cdef uint16_t[VECTORS_AT_ONCE * 16] is_listed
    cdef const uint16_t* column
    cdef const Test* test = tests
    cdef int i
    for i in range(n_vectors):
        leaves[i] = splat_shorts(0)
    while test < tests + n_leaves - 1:
        column = ranks + test.ranker * job.stride
        if test.levels >= 0:
            look_up_levels(job[0], test[0], column, n_vectors * SHORTS, is_listed)
            column = is_listed
        for i in range(n_vectors):
            moved = equal_shorts(leaves[i], splat_shorts(test.leaf))
            moved = moved & ~outside(load_shorts(column + i * SHORTS), test.right)
            leaves[i] = leaves[i] ^ (moved & splat_shorts(test.flip))
        test += 1
    for i in range(n_vectors):
        store_shorts(out + i * SHORTS, leaves[i])


cdef inline void find_leaves(
    const Replay* job, const Test* tests, int n_leaves, const uint16_t* ranks, Py_ssize_t count, uint16_t* out
) noexcept nogil:
    cdef Py_ssize_t done = 0
    while done + VECTORS_AT_ONCE * SHORTS <= round_up(count, SHORTS):
        replay_vectors(job, tests, n_leaves, ranks + done, VECTORS_AT_ONCE, out + done)
        done += VECTORS_AT_ONCE * SHORTS
    while done < count:
        replay_vectors(job, tests, n_leaves, ranks + done, 1, out + done)
        done += SHORTS


cdef inline bint goes_right(const Replay* job, const Test* test, const uint16_t* ranks) noexcept nogil:
    cdef uint16_t rank = ranks[test.ranker * job.stride]
    return is_inside(rank, test.right) if likely(test.levels < 0) else is_listed_level(job, test, rank)


cdef inline void descend(
    Replay job, const Test* tests, const TreeShape* shapes, Py_ssize_t n_trees, const uint16_t* ranks, uint16_t* out
) noexcept nogil:
    """Take one row down several trees in step, so that none waits. Their leaves are written a tile apart."""
    cdef const Test* at[TREES_AT_ONCE]
    cdef Test no_split = new_test(0, 0, Span(0, 0))
    cdef Py_ssize_t tree, skip, skipped = 1
    for tree in range(TREES_AT_ONCE):
        at[tree] = tests if tree < n_trees and shapes[tree].n_leaves > 1 else &no_split
        tests += shapes[tree].n_leaves - 1 if tree < n_trees else 0
    while skipped:
        skipped = 0
        for tree in range(TREES_AT_ONCE):
            skip = at[tree].skips[goes_right(&job, at[tree], ranks)]
            at[tree] += skip
            skipped |= skip
    for tree in range(TREES_AT_ONCE):
        out[tree * TILE_ROWS] = at[tree].leaf ^ at[tree].flip * goes_right(&job, at[tree], ranks)


cdef inline void run_trees(const Replay* job, Py_ssize_t start, Py_ssize_t count, const uint16_t* ranks) noexcept nogil:
    cdef uint16_t[TREES_AT_ONCE * TILE_ROWS] tiles
    cdef uint16_t* leaves = tiles
    cdef const Test* tests = job.tests
    cdef const double* values = job.values
    cdef bint descends = (count - 0.5) * TESTS_PER_DESCENT <= job.tests_per_tree
    cdef TreeShape shape
    cdef Py_ssize_t tree, i
    for tree in range(job.n_trees):
        shape = job.shapes[tree]
        if not descends:
            find_leaves(job, tests, shape.n_leaves, ranks, count, leaves)
        else:
            leaves = &tiles[tree % TREES_AT_ONCE * TILE_ROWS]
            if tree % TREES_AT_ONCE == 0:
                for i in range(count):
                    descend(job[0], tests, job.shapes + tree, job.n_trees - tree, ranks + i, leaves + i)
        if job.scores:
            add_tree(shape, values, leaves, count, job.scores + start, job.matrix.n_rows)
        else:
            for i in range(count):
                job.leaves[(start + i) * job.n_trees + tree] = leaves[i]
        tests += shape.n_leaves - 1
        values += <Py_ssize_t>shape.n_leaves * shape.width


cdef inline void replay_tile(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Replay* job = <Replay*>context
    cdef Py_ssize_t start = index * TILE_ROWS, count = min(<Py_ssize_t>TILE_ROWS, job.matrix.n_rows - start)
    cdef uint16_t* ranks = job.ranks + (index if job.keeps_ranks else thread) * job.n_rankers * job.stride
    if job.matrix.starts:
        rank_sparse(job, start, count, ranks)
    elif not job.has_ranks:
        rank_dense(job, start, count, ranks)
    run_trees(job, start, count, ranks)
    if job.copy:
        copy_scores(job.copy + start, job.scores + start, count, job.n_outputs, job.matrix.n_rows)
