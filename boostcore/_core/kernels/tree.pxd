"""Grow one tree, best split first."""

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy

from boostcore._core.kernels.criteria cimport describe
from boostcore._core.kernels.growth cimport (
    ABSOLUTE_GRADIENT, BAD_STATISTICS, CLASSES, COUNT, GRADIENT, LEAF_HESSIAN, LEAF_MASK, RISING, SAMPLE_WEIGHT,
    SIGN_ERROR, SPLIT_WEIGHT, SQUARES, Batch, Grown, Leaf, Split, Standing, Tree, direction_of, scramble, totals_of,
)
from boostcore._core.kernels.leaves cimport explore, forget_splits, is_decided, survey
from boostcore._core.kernels.partition cimport list_rows, wants_members
from boostcore._core.kernels.pool cimport free_all_histograms
from boostcore._core.kernels.splitting cimport split_leaf
from boostcore._core.kernels.standings cimport clear_standings, leader, update_standings
from boostcore._core.kernels.statistics cimport load_statistics
from boostcore._core.kernels.steepness cimport tighten_bounds
from boostcore._core.team cimport atomic_replace, atomic_set, interrupted


cdef enum:
    FEWEST_SPLITS_LEFT = 32  # for a list of members to repay a pass of its own


cdef inline Tree* claim_workspace(const Batch* batch, int thread) noexcept nogil:
    cdef int index = thread % batch.n_trees_at_once
    while not atomic_replace(&batch.trees[index].in_use, False, True):
        index = (index + 1) % batch.n_trees_at_once
    return &batch.trees[index]


cdef inline void start_leaf(Tree* tree, int number, const Leaf* parent, uint64_t seed) noexcept nogil:
    """Below the newest split, or without a parent at the root."""
    cdef Leaf* leaf = &tree.leaves[number]
    forget_splits(leaf)
    leaf.steepest, leaf.is_measured = INFINITY, False
    leaf.histogram, leaf.seed, leaf.last_split = NULL, seed, tree.n_leaves - 2
    leaf.depth, leaf.lowest, leaf.highest = 0, -INFINITY, INFINITY
    if parent:
        leaf.depth, leaf.lowest, leaf.highest = parent.depth + 1, parent.lowest, parent.highest
    update_standings(tree, number)


cdef inline void part_intervals(Tree* tree, int lower, int higher) noexcept nogil:
    """Keep all that grows below one leaf under all that grows below the other."""
    cdef double middle = describe(tree, lower).value / 2 + describe(tree, higher).value / 2
    tree.leaves[lower].highest = tree.leaves[higher].lowest = middle
    if tree.batch.criterion == SIGN_ERROR:  # one votes each way, and neither may change its vote
        tree.leaves[lower].lowest = tree.leaves[higher].highest = middle


cdef inline void plant_root(Tree* tree) noexcept nogil:
    cdef const Batch* batch = tree.batch
    free_all_histograms(tree)
    clear_standings(tree)
    tree.n_leaves, tree.n_members, tree.leaves[0].members = 1, 0, NULL
    start_leaf(tree, 0, NULL, tree.source.seed)
    memcpy(tree.leaf_of_row, batch.first_leaves, batch.padded_rows * sizeof(uint16_t))
    if batch.is_sampled:
        list_rows(tree, 0)
    survey(tree, 0, -1, NULL)


cdef inline int next_leaf_to_split(Tree* tree) noexcept nogil:
    """Explore the most promising leaf until one is sure of the best split of all. Return -1 if there is none."""
    cdef Standing top
    cdef const Leaf* leaf
    while True:
        top = leader(tree)
        if top.promise == -INFINITY:
            return -1
        leaf = &tree.leaves[top.leaf]
        if not leaf.histogram:
            list_rows(tree, top.leaf)
            survey(tree, top.leaf, -1, NULL)
        elif is_decided(leaf):
            return top.leaf
        else:
            tighten_bounds(tree, top.leaf, top.reached)
            # A little further down than is needed now, since the leaf's turn will probably come. Gains may be negative.
            explore(tree, top.leaf, max(leaf.reached, min(top.reached, 0.8 * top.reached)))


cdef inline void open_children(Tree* tree, int left, int listed) noexcept nogil:
    cdef Leaf parent = tree.leaves[left]
    cdef int right = tree.n_leaves - 1, sibling = left ^ right ^ listed
    cdef const Split* split = &tree.splits[right - 1]
    cdef int direction = direction_of(tree, split.feature) if split.threshold < INFINITY else 0
    tree.earlier_splits[right - 1] = parent.last_split
    start_leaf(tree, left, &parent, scramble(parent.seed, 1 << 30))
    start_leaf(tree, right, &parent, scramble(parent.seed, 1 + (1 << 30)))
    if direction:
        part_intervals(tree, left if direction == RISING else right, right if direction == RISING else left)
    survey(tree, listed, sibling, parent.histogram)


cdef inline double true_gain(const Tree* tree, double gain) noexcept nogil:
    if tree.batch.criterion == SQUARES:
        return gain / tree.gradient_scale * tree.split_weight_scale / tree.gradient_scale
    if tree.batch.criterion == SIGN_ERROR:
        return max(gain, 0) / 2 / tree.gradient_scale
    return gain / tree.split_weight_scale


cdef inline void report_leaf(const Tree* tree, int leaf, double* sums) noexcept nogil:
    """A cell off the grid, with the leaf hessian for its split weight and the sample weight for its count."""
    cdef const double* totals = totals_of(tree, leaf)
    cdef int i, width = tree.batch.width
    sums[GRADIENT] = totals[GRADIENT] / tree.gradient_scale
    sums[ABSOLUTE_GRADIENT] = totals[ABSOLUTE_GRADIENT] / tree.gradient_scale
    sums[SPLIT_WEIGHT] = totals[width + LEAF_HESSIAN if tree.batch.splits_by_rows else SPLIT_WEIGHT]
    sums[SPLIT_WEIGHT] /= tree.hessian_scale
    sums[COUNT] = totals[width + SAMPLE_WEIGHT] / tree.batch.grid_weight_scale
    for i in range(CLASSES, width):
        sums[i] = totals[i] / tree.split_weight_scale


cdef inline void grow(Tree* tree, Grown* result) noexcept nogil:
    cdef const Batch* batch = tree.batch
    cdef int leaf, listed, max_leaves = batch.settings.max_leaves
    cdef Py_ssize_t row
    cdef Split* split
    tree.splits = result.splits
    plant_root(tree)
    while tree.n_leaves < max_leaves and not interrupted(batch.pool, tree.thread):
        leaf = next_leaf_to_split(tree)
        if leaf < 0:
            break
        split = &result.splits[tree.n_leaves - 1]
        if tree.n_leaves + FEWEST_SPLITS_LEFT <= max_leaves and wants_members(tree, leaf):
            list_rows(tree, leaf)
        listed = split_leaf(tree, leaf, split, result.level_sets + (tree.n_leaves - 1) * batch.level_set_size)
        split.gain = true_gain(tree, split.gain)
        if tree.n_leaves < max_leaves:
            open_children(tree, leaf, listed)
    for leaf in range(tree.n_leaves):
        report_leaf(tree, leaf, result.leaf_sums + <Py_ssize_t>leaf * batch.width)
    if batch.is_sampled:
        for row in range(batch.data.matrix.n_rows):
            tree.leaf_of_row[row] &= LEAF_MASK


cdef inline void grow_tree(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Batch* batch = <Batch*>context
    cdef Tree* tree = claim_workspace(batch, thread)
    tree.batch, tree.thread, tree.source = batch, thread, batch.sources[index]
    cdef Grown* result = &batch.results[index]
    tree.leaf_of_row, result.n_leaves = result.leaf_of_row, BAD_STATISTICS
    if load_statistics(tree):
        grow(tree, result)
        result.n_leaves = tree.n_leaves
    atomic_set(&tree.in_use, False)
