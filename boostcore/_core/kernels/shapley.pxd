"""Exact path-dependent SHAP values of a tile of rows. docs/architecture.md derives the method.

Let each feature be known with chance t. A split then sends left a share r(t) of what reaches it, and adds to its
feature the integral over t of: what reaches it, times r'(t), times its left child's mean minus its right child's.
A quad holds four points t of a quadrature rule that is exact for the tree.
"""

from libc.stdint cimport int32_t, uint8_t, uint16_t

from boostcore._core.kernels.compiled cimport Replay, Test, is_listed_level
from boostcore._core.kernels.ranks cimport rank_dense, rank_sparse
from boostcore._core.kernels.scores cimport TreeShape
from boostcore._core.kernels.vector cimport (
    SHORTS, Span, equal_shorts, even_lanes, high_halves, load, load_shorts, load_some, low_halves, odd_lanes, outside,
    quad, shorts, span_of, splat, splat_shorts, store_shorts, store_some,
)
from boostcore._core.memory cimport divide_up
from boostcore._core.team cimport Pool, interrupted


cdef enum:
    EXPLAINED_ROWS = 64  # the most in a tile
    ROWS_IN_STEP = 4
    STEPS_BETWEEN_CHECKS = 100_000  # of a row through a split, before looking for Ctrl-C


# Where a row goes at a split, if the split's feature is known.
cdef enum:
    LEFT = 0
    RIGHT = 1
    ELSEWHERE = 2  # an earlier split on that feature has turned it away


cdef struct Fork:
    double left_share  # of the training weight
    double passed  # the share of the weight that the earlier splits on this feature let through
    int32_t feature
    int32_t earlier  # the nearest split above it on the same feature, or -1
    uint16_t earlier_side  # of that split, on which this one lies


cdef struct Rule:
    const double* points  # followed by their weights
    Py_ssize_t n_points  # a multiple of 4


# By side: r(t), and r'(t) times the point's weight.
cdef struct Shares:
    quad[3] left
    quad[3] slope


cdef struct Scratch:
    uint16_t* sides  # (splits, EXPLAINED_ROWS)
    Shares* shares  # by split
    quad* by_leaf  # (leaves, ROWS_IN_STEP): what reaches a node on the way down, and its mean on the way up
    quad* pulls  # (splits, ROWS_IN_STEP): what reaches a split, times its slope


cdef struct Explaining:
    Replay replay
    const Fork* forks  # by test
    const Rule* rules  # by tree
    const Scratch* scratch  # by thread
    Py_ssize_t tile_rows
    double* contributions  # (outputs, features, rows), added to
    Py_ssize_t output_stride  # 0 if the outputs are added together
    const double* factors  # by output
    Pool* pool


cdef struct ExplainedTree:
    TreeShape shape
    const Test* tests
    const Fork* forks
    const double* values


cdef inline void find_sides(
    const Replay* job, ExplainedTree tree, const uint16_t* ranks, Py_ssize_t count, uint16_t* sides
) noexcept nogil:
    cdef uint16_t[EXPLAINED_ROWS] is_listed
    cdef const uint16_t* column
    cdef shorts side, arrives
    cdef Py_ssize_t split, i, row
    cdef const uint8_t* level_sets = job.level_sets
    cdef Fork fork
    cdef Test test
    cdef Span right
    for split in range(tree.shape.n_leaves - 1):
        fork, test = tree.forks[split], tree.tests[split]
        column = ranks + test.ranker * job.stride
        right = test.right.ranks
        if test.last_level:
            for row in range(count):
                is_listed[row] = is_listed_level(level_sets, &test, column[row])
            column, right = is_listed, span_of(1, 1)
        for i in range(divide_up(count, SHORTS)):
            row = i * SHORTS
            side = ~outside(load_shorts(column + row), right) & splat_shorts(RIGHT)
            if fork.earlier >= 0:
                arrives = load_shorts(sides + fork.earlier * EXPLAINED_ROWS + row)
                arrives = equal_shorts(arrives, splat_shorts(fork.earlier_side))
                side = (side & arrives) | (splat_shorts(ELSEWHERE) & ~arrives)
            store_shorts(sides + split * EXPLAINED_ROWS + row, side)


cdef inline void tabulate_shares(ExplainedTree tree, quad t, quad weight, Shares* shares) noexcept nogil:
    cdef quad one = splat(1), left, passed, scale, unknown, slope
    cdef Py_ssize_t split
    for split in range(tree.shape.n_leaves - 1):
        left, passed = splat(tree.forks[split].left_share), splat(tree.forks[split].passed)
        scale = one / (passed * (one - t) + t)
        unknown = passed * (one - t) * scale  # the chance that the feature is unknown, given that the row got here
        slope = weight * passed * scale * scale
        shares[split].left[LEFT], shares[split].slope[LEFT] = one - unknown * (one - left), slope * (one - left)
        shares[split].left[RIGHT], shares[split].slope[RIGHT] = unknown * left, -slope * left
        shares[split].left[ELSEWHERE], shares[split].slope[ELSEWHERE] = left, splat(0)


cdef inline void pass_down(ExplainedTree tree, Scratch scratch, const uint16_t* sides, int n_rows) noexcept nogil:
    cdef quad* reach = scratch.by_leaf
    cdef quad whole, left
    cdef Py_ssize_t split, row, leaf, side
    for row in range(n_rows):
        reach[row] = splat(1)
    for split in range(tree.shape.n_leaves - 1):
        leaf = tree.tests[split].leaf
        for row in range(n_rows):
            side, whole = sides[split * EXPLAINED_ROWS + row], reach[leaf * n_rows + row]
            left = whole * scratch.shares[split].left[side]
            scratch.pulls[split * n_rows + row] = whole * scratch.shares[split].slope[side]
            reach[leaf * n_rows + row], reach[(split + 1) * n_rows + row] = left, whole - left


cdef inline quad sum_each(const quad* x) noexcept nogil:
    """The sums of four quads' lanes."""
    cdef quad first = even_lanes(x[0], x[1]) + odd_lanes(x[0], x[1])
    cdef quad second = even_lanes(x[2], x[3]) + odd_lanes(x[2], x[3])
    return low_halves(first, second) + high_halves(first, second)


cdef inline void add_to_some(double* at, quad x, Py_ssize_t count) noexcept nogil:
    store_some(at, load_some(at, count) + x, count)


cdef inline void pass_up(
    const Explaining* job, ExplainedTree tree, Scratch scratch, const uint16_t* sides, int n_rows,
    Py_ssize_t column, double* out,
) noexcept nogil:
    """Explain one column of the leaves' values. `out` is the first row's place in the contributions."""
    cdef Py_ssize_t split, row, leaf, output = tree.shape.output + column, base = tree.shape.base
    # Copies, which the compiler need not read again after each store.
    cdef Py_ssize_t feature_stride = job.replay.matrix.n_rows, output_stride = job.output_stride
    cdef quad factor = splat(job.factors[output]), base_factor = splat(-job.factors[max(base, 0)])
    cdef quad* means = scratch.by_leaf
    cdef quad[ROWS_IN_STEP] terms
    cdef quad right, gap, total
    cdef double* at
    for row in range(ROWS_IN_STEP):
        terms[row] = splat(0)
    for leaf in range(tree.shape.n_leaves):
        right = splat(tree.values[column * tree.shape.n_leaves + leaf])
        for row in range(n_rows):
            means[leaf * n_rows + row] = right
    for split in range(tree.shape.n_leaves - 2, -1, -1):
        leaf = tree.tests[split].leaf
        for row in range(n_rows):
            right = means[(split + 1) * n_rows + row]
            gap = means[leaf * n_rows + row] - right
            means[leaf * n_rows + row] = right + gap * scratch.shares[split].left[sides[split * EXPLAINED_ROWS + row]]
            terms[row] = gap * scratch.pulls[split * n_rows + row]
        total = sum_each(terms)
        at = out + tree.forks[split].feature * feature_stride
        add_to_some(at + output * output_stride, total * factor, n_rows)
        if base >= 0:
            add_to_some(at + base * output_stride, total * base_factor, n_rows)


cdef inline void explain_rows(
    const Explaining* job, ExplainedTree tree, Scratch scratch, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Each row gets the same arithmetic, whether it goes in step with others or alone."""
    cdef Py_ssize_t column, row = 0
    while row + ROWS_IN_STEP <= count:
        pass_down(tree, scratch, scratch.sides + row, ROWS_IN_STEP)
        for column in range(tree.shape.width):
            pass_up(job, tree, scratch, scratch.sides + row, ROWS_IN_STEP, column, job.contributions + start + row)
        row += ROWS_IN_STEP
    for row in range(row, count):
        pass_down(tree, scratch, scratch.sides + row, 1)
        for column in range(tree.shape.width):
            pass_up(job, tree, scratch, scratch.sides + row, 1, column, job.contributions + start + row)


cdef inline void explain_tile(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Explaining* job = <Explaining*>context
    cdef const Replay* replay = &job.replay
    cdef Py_ssize_t start = index * job.tile_rows, count = min(job.tile_rows, replay.matrix.n_rows - start)
    cdef uint16_t* ranks = replay.ranks + thread * replay.n_rankers * replay.stride
    cdef Scratch scratch = job.scratch[thread]
    cdef ExplainedTree tree
    cdef Py_ssize_t number, i, steps = 0
    cdef const double* points
    if replay.matrix.starts:
        rank_sparse(replay, start, count, ranks)
    else:
        rank_dense(replay, start, count, ranks)
    tree.forks = job.forks
    for number in range(replay.n_trees):
        tree.shape, tree.tests = replay.trees[number].shape, replay.trees[number].tests
        tree.values = replay.trees[number].values
        find_sides(replay, tree, ranks, count, scratch.sides)
        for i in range(job.rules[number].n_points // 4):
            points = job.rules[number].points + 4 * i
            tabulate_shares(tree, load(points), load(points + job.rules[number].n_points), scratch.shares)
            explain_rows(job, tree, scratch, start, count)
            steps += count * tree.shape.n_leaves * tree.shape.width
            if steps > STEPS_BETWEEN_CHECKS:
                steps = 0
                if interrupted(job.pool, thread):
                    return
        tree.forks += tree.shape.n_leaves - 1
