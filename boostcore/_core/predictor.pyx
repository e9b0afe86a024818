"""Compile checked trees into tests on threshold ranks, and run them. kernels/replay.pxd has the loops."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.growth cimport LEAF_MASK, Split
from boostcore._core.kernels.replay cimport (
    MISSING_RANK, MOST_THRESHOLDS, TILE_ROWS, Ranker, Replay, Test, new_test, rank_value,
)
from boostcore._core.kernels.scores cimport TreeShape
from boostcore._core.kernels.vector cimport Span, span_of
from boostcore._core.matrix cimport view_matrix
from boostcore._core.memory cimport Arena, address, divide_up, round_up
from boostcore._core.radix cimport Keyed, allocate_keyed, key_of, radix_sort
from boostcore._core.team cimport Team


cdef class Predictor:
    """Never changes once built, so any number of threads may use it. It trusts its arrays: see Forest.check."""

    def __cinit__(
        self, shapes, splits, const int32_t[::1] level_counts not None, const uint16_t[::1] levels not None,
        values, Py_ssize_t n_features, Py_ssize_t n_outputs,
    ):
        self.arena, self.n_tests, self.n_features = Arena(), len(splits), n_features
        self.replay.n_outputs = n_outputs
        self.replay.n_trees, self.replay.tests_per_tree = len(shapes), len(splits) // max(len(shapes), 1)
        self.replay.shapes = <TreeShape*>self.arena.keep(np.ascontiguousarray(shapes).view(np.uint8))
        self.replay.values = <double*>self.arena.keep(np.ascontiguousarray(values, np.float64))
        self.replay.tests = <Test*>self.arena.reserve(self.n_tests, sizeof(Test))
        split_bytes = np.ascontiguousarray(splits).view(np.uint8)
        self.rank_thresholds(<Split*>address(split_bytes))
        self.link_tests()
        if len(levels):
            self.build_level_sets(<Split*>address(split_bytes), level_counts, levels)

    cdef int rank_thresholds(self, const Split* splits) except -1:
        cdef Arena scratch = Arena()
        cdef const unsigned int* order = sort_splits(splits, self.n_tests, scratch)
        cdef Ranker* rankers = <Ranker*>self.arena.reserve(self.n_tests, sizeof(Ranker))
        cdef double* thresholds = <double*>self.arena.reserve(self.n_tests, sizeof(double))
        cdef Ranker* ranker = NULL
        cdef Py_ssize_t i
        cdef Split split
        cdef Span right
        for i in range(self.n_tests):
            split = splits[order[i]]
            if not ranker or ranker.feature != split.feature or ranker.n_thresholds == MOST_THRESHOLDS:
                ranker = &rankers[self.replay.n_rankers]
                ranker[0] = Ranker(split.feature, 0, thresholds)
                self.replay.n_rankers += 1
            if not split.is_categorical and (not ranker.n_thresholds or (thresholds - 1)[0] != split.threshold):
                thresholds[0] = split.threshold
                thresholds += 1
                ranker.n_thresholds += 1
            right = span_of(1, 1) if split.is_categorical else span_of(
                ranker.n_thresholds, MISSING_RANK - split.missing_left
            )
            (<Test*>self.replay.tests)[order[i]] = new_test(self.replay.n_rankers - 1, split.leaf, right)
        self.replay.rankers = rankers
        return 0

    cdef int link_tests(self) except -1:
        """Test i makes leaf i + 1. Going backwards, each leaf's next test is known before it is needed."""
        cdef Arena scratch = Arena()
        cdef Test* tests = <Test*>self.replay.tests
        cdef uint16_t* next_test = <uint16_t*>scratch.reserve(LEAF_MASK + 1, sizeof(uint16_t))  # by leaf, or 0 for none
        cdef Py_ssize_t tree, i, n_leaves
        for tree in range(self.replay.n_trees):
            n_leaves = self.replay.shapes[tree].n_leaves
            memset(next_test, 0, n_leaves * sizeof(uint16_t))
            for i in range(n_leaves - 2, -1, -1):
                tests[i].flip = tests[i].leaf ^ (i + 1)
                tests[i].skips[0] = max(next_test[tests[i].leaf] - i, 0)
                tests[i].skips[1] = max(next_test[i + 1] - i, 0)
                next_test[tests[i].leaf] = i
            tests += n_leaves - 1
        return 0

    cdef int build_level_sets(
        self, const Split* splits, const int32_t[::1] level_counts, const uint16_t[::1] levels
    ) except -1:
        cdef Test* tests = <Test*>self.replay.tests
        cdef Py_ssize_t i, at, n_words = 0
        cdef const int64_t[::1] categorical = np.array(
            [i for i in range(self.n_tests) if splits[i].is_categorical], np.int64
        )
        cdef const int64_t[::1] stops = np.cumsum(level_counts, dtype=np.int64)
        for i in range(len(categorical)):
            tests[categorical[i]].levels = n_words
            tests[categorical[i]].last_level = levels[stops[i] - 1] + 1
            n_words += tests[categorical[i]].last_level // 64 + 1
        if n_words >= 2**31:
            raise MemoryError("the model's categorical splits are too large to predict with")
        cdef uint8_t* level_sets = <uint8_t*>self.arena.zeros(n_words, 8)
        for i in range(len(categorical)):
            for at in range(stops[i] - level_counts[i], stops[i]):
                level_sets[8 * <Py_ssize_t>tests[categorical[i]].levels + levels[at] // 8] |= 1 << levels[at] % 8
        self.replay.level_sets = level_sets
        return 0

    def add_scores(self, X, double[:, ::1] scores not None, Team team not None):
        """Add every tree's leaves to `scores`, of shape (outputs, rows)."""
        cdef Arena arena = Arena()
        cdef Replay job = self.prepare(X, scores, False, team, arena)
        run(&job, team)

    def add_in_stages(self, X, double[:, ::1] scores not None, Team team not None, stops, bint copies):
        """Yield the scores, or a copy, after the trees up to each rising count. Dense rows are ranked only once."""
        cdef Arena arena = Arena()
        cdef Replay job = self.prepare(X, scores, True, team, arena)
        cdef Py_ssize_t stop, tree, done = 0
        for stop in stops:
            if not done <= stop <= self.replay.n_trees:
                raise ValueError(f"the stages must rise from 0 to at most {self.replay.n_trees} trees")
            copy = np.empty((job.n_outputs, job.matrix.n_rows)) if copies else None
            job.n_trees, job.copy = stop - done, <double*>address(copy)
            run(&job, team)
            for tree in range(job.n_trees):
                job.tests += job.shapes[tree].n_leaves - 1
                job.values += <Py_ssize_t>job.shapes[tree].n_leaves * job.shapes[tree].width
            job.shapes += job.n_trees
            job.has_ranks, done = job.keeps_ranks, stop
            yield copy if copies else scores.base

    def find_leaves(self, X, Team team not None):
        """Each row's leaf in each tree, of shape (rows, trees)."""
        cdef Arena arena = Arena()
        cdef Replay job = self.prepare(X, None, False, team, arena)
        leaves = np.empty((X.shape[0], job.n_trees), np.int32)
        job.leaves = <int32_t*>address(leaves)
        run(&job, team)
        return leaves

    cdef Replay prepare(self, X, double[:, ::1] scores, bint is_staged, Team team, Arena arena) except *:
        cdef Replay job = self.replay
        job.matrix = view_matrix(X, "csr", arena)
        if job.matrix.n_features != self.n_features:
            raise ValueError(f"X has {job.matrix.n_features} features, and the trees need {self.n_features}")
        if scores is not None:
            if scores.shape[0] != job.n_outputs or scores.shape[1] != job.matrix.n_rows:
                raise ValueError("the scores must have shape (outputs, rows)")
            job.scores = &scores[0, 0]
        # Not a power of two, which would put every feature's ranks in the same cache sets.
        job.stride = round_up(min(job.matrix.n_rows, <Py_ssize_t>TILE_ROWS), 32) | 32
        job.keeps_ranks = is_staged and not job.matrix.starts  # kept ranks would make sparse rows dense
        cdef Py_ssize_t n_sets = divide_up(job.matrix.n_rows, TILE_ROWS) if job.keeps_ranks else team.pool.n_threads
        job.ranks = <uint16_t*>arena.reserve(n_sets * job.n_rankers * job.stride, sizeof(uint16_t))
        if job.matrix.starts:
            prepare_for_sparse(&job, arena)
        return job


cdef int run(Replay* job, Team team) except -1:
    cdef Py_ssize_t n_tiles = divide_up(job.matrix.n_rows, TILE_ROWS)
    cdef double cycles = (10. * job.n_rankers + 5. * job.n_trees) * job.matrix.n_rows
    return team.run(kernels().replay_tile, job, n_tiles, cycles if n_tiles > 1 else 0)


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


cdef int prepare_for_sparse(Replay* job, Arena arena) except -1:
    cdef int32_t* first_rankers = <int32_t*>arena.reserve(job.matrix.n_features + 1, sizeof(int32_t))
    cdef uint16_t* zero_ranks = <uint16_t*>arena.reserve(job.n_rankers, sizeof(uint16_t))
    cdef Py_ssize_t feature, ranker = 0
    for feature in range(job.matrix.n_features + 1):
        first_rankers[feature] = ranker
        while ranker < job.n_rankers and job.rankers[ranker].feature == feature:
            zero_ranks[ranker] = rank_value(job.rankers[ranker], 0)
            ranker += 1
    job.first_rankers, job.zero_ranks = first_rankers, zero_ranks
    return 0
