"""Compile checked trees into the structs of kernels/compiled.pxd, and run them with kernels/replay.pxd."""

import numpy as np

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.bitmaps cimport WORDS, count_bitmaps, move_from
from boostcore._core.kernels.compiled cimport (
    BY_DESCENT, IN_BITMAPS, IN_LANES, MISSING_RANK, MOST_REPLAYED, MOST_THRESHOLDS, ONWARD, TILE_ROWS, Method, Move,
    Ranker, Replay, Test, Tree,
)
from boostcore._core.kernels.growth cimport LEAF_MASK, Split
from boostcore._core.kernels.ranks cimport bucket_of, rank_value
from boostcore._core.kernels.scores cimport TreeShape, is_all_zero
from boostcore._core.kernels.softmax cimport ROWS_PER_TASK, Softmax
from boostcore._core.kernels.vector cimport first_of, span_of, splat, store
from boostcore._core.matrix cimport view_matrix
from boostcore._core.memory cimport Arena, address, divide_up, round_up
from boostcore._core.radix cimport Keyed, allocate_keyed, key_of, radix_sort
from boostcore._core.team cimport Team

ROWS_IN_A_TILE = TILE_ROWS

cdef enum:
    BUCKETS_PER_THRESHOLD = 8
    FEW_RANKS = 8192
    MOST_KEPT_FOR_SPARSE = 64 << 20  # bytes; kept ranks make sparse rows dense


cdef class Predictor:
    """Any number of threads may use it at once. It trusts its arrays: see Forest.check."""

    def __cinit__(
        self, shapes, splits, const int32_t[::1] level_counts not None, const uint16_t[::1] levels not None,
        values, Py_ssize_t n_features, Py_ssize_t n_outputs,
    ):
        self.arena, self.n_tests, self.n_features = Arena(), len(splits), n_features
        self.replay.n_outputs, self.replay.n_trees = n_outputs, len(shapes)
        self.tests = <Test*>self.arena.zeros(self.n_tests, sizeof(Test))
        split_bytes = np.ascontiguousarray(splits).view(np.uint8)
        self.rank_thresholds(<Split*>address(split_bytes))
        self.link_trees(shapes, <double*>self.arena.keep(np.ascontiguousarray(values, np.float64)))
        self.plan_moves(<Split*>address(split_bytes))
        self.gather_quads()
        if len(levels):
            self.build_level_sets(<Split*>address(split_bytes), level_counts, levels)

    cdef int rank_thresholds(self, const Split* splits) except -1:
        cdef Arena scratch = Arena()
        cdef const unsigned int* order = sort_splits(splits, self.n_tests, scratch)
        cdef Ranker* rankers = <Ranker*>self.arena.reserve(self.n_tests, sizeof(Ranker))
        cdef double* thresholds = <double*>self.arena.reserve(5 * self.n_tests + 4, sizeof(double))
        cdef uint16_t* starts = <uint16_t*>self.arena.reserve(self.n_tests * BUCKETS_PER_THRESHOLD, sizeof(uint16_t))
        cdef Ranker* ranker = NULL
        cdef Test* test
        cdef Py_ssize_t i
        cdef Split split
        for i in range(self.n_tests):
            split, test = splits[order[i]], &self.tests[order[i]]
            if not ranker or ranker.feature != split.feature or ranker.n_thresholds == MOST_THRESHOLDS:
                ranker = <Ranker*>memset(&rankers[self.replay.n_rankers], 0, sizeof(Ranker))
                thresholds += 4  # room for the last ranker's infinities
                ranker.feature, ranker.thresholds = split.feature, thresholds
                self.replay.n_rankers += 1
            if not split.is_categorical and (not ranker.n_thresholds or (thresholds - 1)[0] != split.threshold):
                thresholds[0] = split.threshold
                thresholds += 1
                ranker.n_thresholds += 1
            test.ranker, test.leaf = self.replay.n_rankers - 1, split.leaf
            test.right.ranks = span_of(ranker.n_thresholds, MISSING_RANK - split.missing_left)
        for i in range(self.replay.n_rankers):
            if rankers[i].n_thresholds:
                store(<double*>rankers[i].thresholds + rankers[i].n_thresholds, splat(INFINITY))
                cut_buckets(&rankers[i], starts)
                starts += rankers[i].n_buckets
        self.replay.rankers = rankers
        return 0

    cdef int link_trees(self, shapes, const double* values) except -1:
        """Test i makes leaf i + 1. Going backwards, each leaf's next test is known before it is needed."""
        cdef Arena scratch = Arena()
        cdef const TreeShape* shape_of = <TreeShape*>scratch.keep(np.ascontiguousarray(shapes).view(np.uint8))
        cdef uint16_t* next_test = <uint16_t*>scratch.reserve(LEAF_MASK + 1, sizeof(uint16_t))  # by leaf, as a side
        cdef Tree* trees = <Tree*>self.arena.reserve(self.replay.n_trees, sizeof(Tree))
        cdef Test* tests = self.tests
        cdef Py_ssize_t tree, i, n_leaves
        for tree in range(self.replay.n_trees):
            trees[tree], n_leaves = Tree(shape_of[tree], tests, NULL, NULL, values, NULL), shape_of[tree].n_leaves
            for i in range(n_leaves):
                next_test[i] = i
            for i in range(n_leaves - 2, -1, -1):
                tests[i].sides[0], tests[i].sides[1] = next_test[tests[i].leaf], next_test[i + 1]
                next_test[tests[i].leaf] = ONWARD + i
                if i == MOST_REPLAYED - 1:
                    trees[tree].entries = <uint16_t*>memcpy(
                        self.arena.reserve(MOST_REPLAYED, sizeof(uint16_t)), next_test, MOST_REPLAYED * sizeof(uint16_t)
                    )
            tests += n_leaves - 1
            values += n_leaves * shape_of[tree].width
        self.replay.trees = trees
        return 0

    cdef int plan_moves(self, const Split* splits) except -1:
        """Make the moves of the splits that are replayed, and estimate what replaying costs and saves."""
        cdef Tree* trees = <Tree*>self.replay.trees
        cdef Move* moves = <Move*>self.arena.reserve(self.n_tests, sizeof(Move))
        cdef Ranker* ranker
        cdef const Test* test
        cdef Py_ssize_t tree, i, n_moves
        for tree in range(self.replay.n_trees):
            trees[tree].moves, n_moves = moves, min(trees[tree].shape.n_leaves, <int>MOST_REPLAYED) - 1
            self.bitmap_cycles += 200 + 10 * n_moves
            self.lane_cycles += 4 + 2 * n_moves
            self.descent_cycles += 12 + 9 * log2(n_moves + 1)
            for i in range(n_moves):
                test = trees[tree].tests + i
                ranker = <Ranker*>self.replay.rankers + test.ranker
                if splits[i].is_categorical:
                    moves[i] = Move(0, 0, 0, test.leaf, True)
                    self.lane_cycles += 40
                    continue
                if not ranker.low_bits:
                    choose_digits(ranker)
                    ranker.first_bitmap = self.replay.n_bitmaps
                    self.replay.n_bitmaps += count_bitmaps(ranker)
                    self.table_cycles += 100 + 3 * count_bitmaps(ranker)
                moves[i] = move_from(ranker, first_of(test.right.ranks), splits[i].missing_left, test.leaf)
            moves, splits = moves + n_moves, splits + trees[tree].shape.n_leaves - 1
        return 0

    cdef int gather_quads(self) except -1:
        """If all leaves are vectors, and not mostly of zeros, copy them so that four outputs are added at once."""
        cdef Tree* trees = <Tree*>self.replay.trees
        cdef Py_ssize_t n_outputs = self.replay.n_outputs, width = round_up(n_outputs, 4)
        cdef Py_ssize_t tree, output, leaf, n_leaves, n_filled = 0
        cdef const double* column
        for tree in range(self.replay.n_trees):
            if trees[tree].shape.width != n_outputs or trees[tree].shape.base >= 0:
                return 0
            n_leaves = trees[tree].shape.n_leaves
            for output in range(n_outputs):
                n_filled += not is_all_zero(trees[tree].values + output * n_leaves, n_leaves)
        if 4 * n_filled <= width * self.replay.n_trees:
            return 0
        cdef double* quads = <double*>self.arena.zeros(width * (self.n_tests + self.replay.n_trees), sizeof(double))
        cdef bint is_skipped
        for tree in range(self.replay.n_trees):
            trees[tree].quads, n_leaves = quads, trees[tree].shape.n_leaves
            for output in range(n_outputs):
                column = trees[tree].values + output * n_leaves
                is_skipped = is_all_zero(column, n_leaves)  # by `add_tree`; adding -0 likewise changes no bit
                for leaf in range(n_leaves):
                    quads[(output & ~3) * n_leaves + 4 * leaf + output % 4] = -0. if is_skipped else column[leaf]
            quads += width * n_leaves
        return 0

    cdef int build_level_sets(
        self, const Split* splits, const int32_t[::1] level_counts, const uint16_t[::1] levels
    ) except -1:
        cdef Test* tests = self.tests
        cdef Py_ssize_t i, at, first, n_words = 0
        cdef const int64_t[::1] categorical = np.array(
            [i for i in range(self.n_tests) if splits[i].is_categorical], np.int64
        )
        cdef const int64_t[::1] stops = np.cumsum(level_counts, dtype=np.int64)
        for i in range(len(categorical)):
            tests[categorical[i]].right.levels = n_words
            tests[categorical[i]].last_level = levels[stops[i] - 1] + 1
            n_words += tests[categorical[i]].last_level // 64 + 1
        if n_words >= 2**31:
            raise MemoryError("the model's categorical splits are too large to predict with")
        cdef uint8_t* level_sets = <uint8_t*>self.arena.zeros(n_words, 8)
        for i in range(len(categorical)):
            for at in range(stops[i] - level_counts[i], stops[i]):
                first = 8 * <Py_ssize_t>tests[categorical[i]].right.levels
                level_sets[first + levels[at] // 8] |= 1 << levels[at] % 8
        self.replay.level_sets = level_sets
        return 0

    def add_scores(self, X, scores not None, Team team not None, double softmax_scale=0):
        """Add every tree's leaves to `scores`, of shape (outputs, rows).

        Given a scale, then replace them by the softmax of their multiples.
        """
        cdef Arena arena = Arena.__new__(Arena)
        cdef uint16_t[FEW_RANKS] room
        cdef Replay job = self.prepare(X, scores, 1, team, arena, room)
        run(&job, team)
        if softmax_scale:
            apply_softmax(&job, softmax_scale, team)

    def add_in_stages(self, X, scores not None, Team team not None, stops, bint copies):
        """Yield the scores, or a copy, after the trees up to each rising count. Rows are mostly ranked only once."""
        cdef Arena arena = Arena()
        cdef Replay job = self.prepare(X, scores, len(stops), team, arena)
        cdef Py_ssize_t stop, done = 0
        for stop in stops:
            if not done <= stop <= self.replay.n_trees:
                raise ValueError(f"the stages must rise from 0 to at most {self.replay.n_trees} trees")
            copy = np.empty((job.n_outputs, job.matrix.n_rows)) if copies else None
            job.n_trees, job.copy = stop - done, <double*>address(copy)
            run(&job, team)
            job.trees += job.n_trees
            job.has_ranks, done = job.keeps_ranks, stop
            yield copy if copies else scores

    def find_leaves(self, X, Team team not None):
        """Each row's leaf in each tree, of shape (rows, trees)."""
        cdef Arena arena = Arena()
        cdef Replay job = self.prepare(X, None, 1, team, arena)
        leaves = np.empty((X.shape[0], job.n_trees), np.int32)
        job.leaves = <int32_t*>address(leaves)
        run(&job, team)
        return leaves

    cdef Method choose_method(self, Py_ssize_t n_rows, Py_ssize_t n_tabulations) noexcept:
        cdef double descent = n_rows * self.descent_cycles, lanes = (1 + divide_up(n_rows, 16)) * self.lane_cycles
        if n_tabulations * self.table_cycles + self.bitmap_cycles < min(descent, lanes):
            return IN_BITMAPS
        return IN_LANES if lanes < descent else BY_DESCENT

    cdef Replay prepare(self, X, scores, Py_ssize_t n_stages, Team team, Arena arena, uint16_t* room=NULL) except *:
        """`room` is for FEW_RANKS, and spares a short call its allocation."""
        cdef Replay job = self.replay
        job.matrix = view_matrix(X, "csr", arena)
        if job.matrix.n_features != self.n_features:
            raise ValueError(f"X has {job.matrix.n_features} features, and the trees need {self.n_features}")
        if scores is not None:
            job.scores = start_of_scores(scores, job.n_outputs, job.matrix.n_rows)
        cdef Py_ssize_t n_rows = min(job.matrix.n_rows, <Py_ssize_t>TILE_ROWS)
        cdef Py_ssize_t n_sets = divide_up(job.matrix.n_rows, TILE_ROWS)
        cdef double kept_bytes = 2. * n_sets * (job.n_rankers * TILE_ROWS + job.n_bitmaps * WORDS)
        job.keeps_ranks = n_stages > 1 and (not job.matrix.starts or kept_bytes < MOST_KEPT_FOR_SPARSE)
        job.method = self.choose_method(n_rows, 1 if job.keeps_ranks else max(n_stages, 1))
        # Not a power of two, which would put every feature's ranks in the same cache sets.
        job.stride = (TILE_ROWS if job.method == IN_BITMAPS else round_up(n_rows, 16)) | (32 if n_rows > 16 else 0)
        if not job.keeps_ranks:
            n_sets = team.pool.n_threads
        cdef Py_ssize_t n_ranks = n_sets * job.n_rankers * job.stride
        job.ranks = room if room and n_ranks <= FEW_RANKS else <uint16_t*>arena.reserve(n_ranks, sizeof(uint16_t))
        if job.method == IN_BITMAPS:
            job.bitmaps = <uint16_t*>arena.reserve(n_sets * job.n_bitmaps * WORDS, sizeof(uint16_t))
        if job.matrix.starts and not job.first_rankers:
            prepare_for_sparse(&self.replay, self.n_features, self.arena)
            job.first_rankers, job.zero_ranks = self.replay.first_rankers, self.replay.zero_ranks
        return job


def repeat_scores(start, Py_ssize_t n_rows):
    """Scores of shape (outputs, rows), in half the time that NumPy's `repeat` takes for one row."""
    cdef list values = start.tolist()
    scores = np.empty((len(values), n_rows))
    cdef double* out = <double*>address(scores)
    cdef double value
    cdef Py_ssize_t row
    for value in values:
        for row in range(n_rows):
            out[row] = value
        out += n_rows
    return scores


cdef double* start_of_scores(scores, Py_ssize_t n_outputs, Py_ssize_t n_rows) except? NULL:
    """A memoryview would take a tenth of a row's prediction to make."""
    cdef Py_buffer view
    PyObject_GetBuffer(scores, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | PyBUF_WRITABLE)
    cdef bint fits = view.format[0] == b"d" and view.ndim == 2
    fits = fits and view.shape[0] == n_outputs and view.shape[1] == n_rows
    cdef double* start = <double*>view.buf
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError("the scores must be float64, of shape (outputs, rows)")
    return start


cdef int apply_softmax(const Replay* job, double scale, Team team) except -1:
    cdef Py_ssize_t i, n_rows = job.matrix.n_rows, count = job.n_outputs * n_rows
    cdef Softmax softmax = Softmax(job.scores, NULL, job.n_outputs, n_rows, NULL, job.scores, NULL, NULL)
    for i in range(count if scale != 1 else 0):
        job.scores[i] *= scale
    return team.run(kernels().softmax_rows, &softmax, divide_up(n_rows, ROWS_PER_TASK), 8. * count)


cdef int run(Replay* job, Team team) except -1:
    cdef Py_ssize_t n_tiles = divide_up(job.matrix.n_rows, TILE_ROWS)
    cdef double cycles = (10. * job.n_rankers + 5. * job.n_trees) * job.matrix.n_rows
    return team.run(kernels().replay_tile, job, n_tiles, cycles if n_tiles > 1 else 0)


cdef void cut_buckets(Ranker* ranker, uint16_t* starts) noexcept:
    """A threshold in an earlier bucket than a value is below it, and one in a later bucket is above."""
    cdef int bucket, below = 0, n = ranker.n_thresholds
    ranker.starts, ranker.n_buckets = starts, min(BUCKETS_PER_THRESHOLD * n, 0xFFFF)
    ranker.scale = ranker.n_buckets / (ranker.thresholds[n - 1] - ranker.thresholds[0])
    if not 0 < ranker.scale < INFINITY:
        ranker.n_buckets = 1
    for bucket in range(ranker.n_buckets):
        starts[bucket] = below
        while below < n and bucket_of(ranker, ranker.thresholds[below]) == bucket:
            below += 1
        ranker.span = max(ranker.span, below - starts[bucket] + 1)
    for bucket in range(ranker.n_buckets):
        starts[bucket] = min(starts[bucket], n + 1 - ranker.span)  # so that every rank searched exists


cdef void choose_digits(Ranker* ranker) noexcept:
    """The high digit has two tables of bitmaps, so it is the shorter."""
    cdef int n_bits = 1
    while ranker.n_thresholds >> n_bits:
        n_bits += 1
    ranker.low_bits = n_bits // 2 + 1
    ranker.high_bits = n_bits - ranker.low_bits


cdef const unsigned int* sort_splits(const Split* splits, Py_ssize_t count, Arena arena) except NULL:
    """The splits' order by feature, then threshold."""
    cdef Keyed items = allocate_keyed(count, arena), spare = allocate_keyed(count, arena)
    cdef Py_ssize_t i
    for i in range(count):
        items.keys[i], items.rows[i] = key_of(splits[i].threshold), i
    radix_sort(items, spare, count)
    for i in range(count):
        items.keys[i] = splits[items.rows[i]].feature
    radix_sort(items, spare, count)
    return items.rows


cdef int prepare_for_sparse(Replay* job, Py_ssize_t n_features, Arena arena) except -1:
    """Done at the first sparse call, under the GIL, since it takes time for every feature."""
    cdef int32_t* first_rankers = <int32_t*>arena.reserve(n_features + 1, sizeof(int32_t))
    cdef uint16_t* zero_ranks = <uint16_t*>arena.reserve(job.n_rankers, sizeof(uint16_t))
    cdef Py_ssize_t feature, ranker = 0
    for feature in range(n_features + 1):
        first_rankers[feature] = ranker
        while ranker < job.n_rankers and job.rankers[ranker].feature == feature:
            zero_ranks[ranker] = rank_value(job.rankers + ranker, 0)
            ranker += 1
    job.first_rankers, job.zero_ranks = first_rankers, zero_ranks
    return 0
