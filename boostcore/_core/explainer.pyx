"""Prepare a predictor's trees for SHAP values, and run them. kernels/shapley.pxd has the loops."""

import numpy as np

from boostcore._core.quadrature import gauss_legendre

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint16_t

from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.compiled cimport Replay
from boostcore._core.kernels.shapley cimport (
    EXPLAINED_ROWS, LEFT, RIGHT, ROWS_IN_STEP, ExplainedTree, Explaining, Fork, Rule, Scratch, Shares,
)
from boostcore._core.kernels.vector cimport quad
from boostcore._core.memory cimport Arena, address, divide_up, round_up
from boostcore._core.predictor cimport Predictor
from boostcore._core.team cimport Team


cdef struct Place:
    int32_t parent  # the split above, or -1
    uint16_t side
    int32_t n_features  # different ones on the way from the root


cdef class Explainer:
    """Never changes once built, so any number of threads may use it."""

    cdef Predictor predictor
    cdef Arena arena
    cdef Fork* forks
    cdef Rule* rules
    cdef Py_ssize_t most_leaves
    cdef double cycles_per_row
    cdef readonly object means  # by output, the sum of the trees' means over the training weight

    def __cinit__(self, Predictor predictor not None, const double[::1] leaf_weights not None):
        cdef Replay replay = predictor.replay
        if len(leaf_weights) != predictor.n_tests + replay.n_trees:
            raise ValueError("there must be a weight for each leaf")
        self.predictor, self.arena, self.means = predictor, Arena(), np.zeros(replay.n_outputs)
        self.forks = <Fork*>self.arena.reserve(predictor.n_tests, sizeof(Fork))
        self.rules = <Rule*>self.arena.reserve(replay.n_trees, sizeof(Rule))
        cdef Py_ssize_t number, n_points, first = 0
        for number in range(replay.n_trees):
            self.most_leaves = max(self.most_leaves, replay.trees[number].shape.n_leaves)
        cdef Arena scratch = Arena()
        cdef double* weights = <double*>scratch.reserve(self.most_leaves, sizeof(double))
        cdef Place* places = <Place*>scratch.reserve(2 * self.most_leaves, sizeof(Place))
        cdef ExplainedTree tree
        for number in range(replay.n_trees):
            PyErr_CheckSignals()
            tree.shape, tree.tests = replay.trees[number].shape, replay.trees[number].tests
            tree.values, tree.forks = replay.trees[number].values, self.forks + first
            weigh_forks(tree, &leaf_weights[first + number], weights)
            add_means(tree, &leaf_weights[first + number], weights[0], <double*>address(self.means))
            # With n features on a path, the integrand is a polynomial of degree n - 1.
            n_points = round_up(link_forks(tree, &replay, places, places + self.most_leaves), 8) // 2
            self.rules[number] = Rule(<double*>self.arena.keep(gauss_legendre(n_points)), n_points)
            self.cycles_per_row += <double>n_points * tree.shape.n_leaves * tree.shape.width
            first += tree.shape.n_leaves - 1

    def contributions(self, X, const double[::1] blend, Team team not None):
        """Each feature's part in each row's scores, of shape (outputs, features, rows).

        With a `blend`, there is one output: the sum of the scores, each times its factor there.
        """
        cdef Arena arena = Arena()
        cdef Replay replay = self.predictor.prepare(X, None, False, team, arena)
        cdef const double[::1] factors = np.ones(replay.n_outputs) if blend is None else blend
        if len(factors) != replay.n_outputs:
            raise ValueError("the blend must have a factor for each output")
        cdef Py_ssize_t thread, n_rows = replay.matrix.n_rows, n_features = replay.matrix.n_features
        cdef Scratch* scratch = <Scratch*>arena.reserve(team.pool.n_threads, sizeof(Scratch))
        for thread in range(team.pool.n_threads):
            scratch[thread] = Scratch(
                <uint16_t*>arena.reserve(self.most_leaves * EXPLAINED_ROWS, sizeof(uint16_t)),
                <Shares*>arena.reserve(self.most_leaves, sizeof(Shares)),
                <quad*>arena.reserve(self.most_leaves * ROWS_IN_STEP, sizeof(quad)),
                <quad*>arena.reserve(self.most_leaves * ROWS_IN_STEP, sizeof(quad)),
            )
        result = np.zeros((replay.n_outputs if blend is None else 1, n_features, n_rows))
        cdef Explaining job = Explaining(
            replay, self.forks, self.rules, scratch, choose_tile_rows(n_rows, team.pool.n_threads),
            <double*>address(result), n_features * n_rows if blend is None else 0, &factors[0], &team.pool,
        )
        cdef Py_ssize_t n_tiles = divide_up(n_rows, job.tile_rows)
        team.run(kernels().explain_tile, &job, n_tiles, self.cycles_per_row * n_rows if n_tiles > 1 else 0)
        return result


cdef Py_ssize_t choose_tile_rows(Py_ssize_t n_rows, int n_threads) noexcept:
    """So that the threads get equal shares even of a few rows. Eight rows' results fill a cache line."""
    cdef Py_ssize_t n_tiles = n_threads * (1 + n_rows // (n_threads * EXPLAINED_ROWS))
    return round_up(1 + n_rows // n_tiles, 8)


cdef void weigh_forks(ExplainedTree tree, const double* leaf_weights, double* weights) noexcept:
    """Undo the splits from the last, which leaves the whole tree's weight in `weights[0]`."""
    cdef Py_ssize_t split, leaf
    for leaf in range(tree.shape.n_leaves):
        weights[leaf] = leaf_weights[leaf]
    for split in range(tree.shape.n_leaves - 2, -1, -1):
        leaf = tree.tests[split].leaf
        (<Fork*>tree.forks)[split].left_share = weights[leaf] / (weights[leaf] + weights[split + 1])
        weights[leaf] += weights[split + 1]


cdef void add_means(ExplainedTree tree, const double* leaf_weights, double total, double* means) noexcept:
    cdef Py_ssize_t column, leaf
    cdef double mean
    for column in range(tree.shape.width):
        mean = 0
        for leaf in range(tree.shape.n_leaves):
            mean += leaf_weights[leaf] / total * tree.values[column * tree.shape.n_leaves + leaf]
        means[tree.shape.output + column] += mean
        if tree.shape.base >= 0:
            means[tree.shape.base] -= mean


cdef int link_forks(ExplainedTree tree, const Replay* replay, Place* of_leaf, Place* of_split) noexcept:
    """Tie each split to the nearest one above it on the same feature. Return the most features on a path."""
    cdef Fork* forks = <Fork*>tree.forks
    cdef int32_t split, n_features, most_features = 0
    cdef Place above
    cdef double share
    of_leaf[0] = Place(-1, LEFT, 0)
    for split in range(tree.shape.n_leaves - 1):
        forks[split].feature = replay.rankers[tree.tests[split].ranker].feature
        above = of_split[split] = of_leaf[tree.tests[split].leaf]
        while above.parent >= 0 and forks[above.parent].feature != forks[split].feature:
            above = of_split[above.parent]
        forks[split].earlier, forks[split].earlier_side, forks[split].passed = above.parent, above.side, 1
        if above.parent >= 0:
            share = forks[above.parent].left_share
            forks[split].passed = forks[above.parent].passed * (share if above.side == LEFT else 1 - share)
        n_features = of_split[split].n_features + (above.parent < 0)
        of_leaf[tree.tests[split].leaf] = Place(split, LEFT, n_features)
        of_leaf[split + 1] = Place(split, RIGHT, n_features)
        most_features = max(most_features, n_features)
    return most_features
