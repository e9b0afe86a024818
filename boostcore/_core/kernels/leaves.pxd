"""Keep what is known about each leaf's best split: build its histogram, bound its gains, explore them."""

from libc.math cimport INFINITY, nextafter

from boostcore._core.dataset cimport Group, Presorted, can_split
from boostcore._core.kernels.criteria cimport Node, describe, is_pure
from boostcore._core.kernels.exploration cimport explore_group
from boostcore._core.kernels.growth cimport COUNT, Finding, Leaf, Tree, draw_below, feature_bounds, totals_of
from boostcore._core.kernels.histogram cimport fill_group, subtract
from boostcore._core.kernels.search cimport Search, bound_group, is_better, no_candidate, start_search
from boostcore._core.team cimport share


# The leaf whose rows are listed and, if there is one, its sibling, which holds their parent's histogram.
cdef struct Family:
    Tree* tree
    int size
    int[2] leaves
    Node[2] nodes
    bint[2] may_split


cdef struct Exploration:
    Tree* tree
    int leaf
    Node node
    double floor


cdef inline double promise(const Leaf* leaf) noexcept nogil:
    """No split of the leaf gains more."""
    return max(leaf.best.gain, leaf.unexplored)


cdef inline void forget_splits(Leaf* leaf) noexcept nogil:
    leaf.best = no_candidate()
    leaf.reached = leaf.unexplored = -INFINITY


cdef inline void release_histogram(Tree* tree, Leaf* leaf) noexcept nogil:
    if leaf.histogram:
        tree.free_histograms[tree.n_free] = leaf.histogram
        tree.n_free += 1
        leaf.histogram = NULL


cdef inline double* take_histogram(Tree* tree, int spared) noexcept nogil:
    """When the pool is empty, the least promising leaf gives its histogram up."""
    cdef Leaf* loser = NULL
    cdef int leaf
    if not tree.n_free:
        for leaf in range(tree.n_leaves):
            if leaf != spared and tree.leaves[leaf].histogram:
                if not loser or promise(&tree.leaves[leaf]) < promise(loser):
                    loser = &tree.leaves[leaf]
        release_histogram(tree, loser)
    tree.n_free -= 1
    return tree.free_histograms[tree.n_free]


cdef inline void draw_features(Tree* tree, int leaf) noexcept nogil:
    """Choose the features that the leaf may use, by selection sampling among those that are not constant."""
    cdef const Presorted* data = tree.batch.data
    cdef double* bounds = feature_bounds(tree, leaf)
    cdef Py_ssize_t index, remaining = 0, wanted = tree.batch.settings.features_per_node
    cdef bint is_drawn
    for index in range(data.n_groups):
        remaining += data.groups[index].n_features
    for index in range(data.matrix.n_features):
        if can_split(&data.features[index]):
            is_drawn = draw_below(tree.leaves[leaf].seed, index, remaining) < wanted
            bounds[index] = INFINITY if is_drawn else -INFINITY
            wanted -= is_drawn
            remaining -= 1


cdef inline void survey_group(void* context, Py_ssize_t index, int thread) noexcept nogil:
    """All the work on one group's cells, while they are in cache."""
    cdef Family* family = <Family*>context
    cdef Tree* tree = family.tree
    cdef const Group* group = &tree.batch.data.groups[index]
    cdef double* built = tree.leaves[family.leaves[0]].histogram
    cdef Py_ssize_t width = tree.batch.width, start = group.first_cell * width, member
    cdef Search search
    fill_group(tree, group, family.leaves[0])
    for member in range(family.size):
        if family.may_split[member]:
            if member:
                subtract(tree.leaves[family.leaves[1]].histogram + start, built + start, group.n_feature_cells * width)
            search = start_search(tree, family.leaves[member], &family.nodes[member], thread)
            tree.findings[2 * index + member] = bound_group(&search, group)


cdef inline void collect_findings(Tree* tree, int number, const Node* node, int member) noexcept nogil:
    cdef Leaf* leaf = &tree.leaves[number]
    cdef const Finding* found
    cdef Py_ssize_t group
    leaf.unexplored = -INFINITY
    for group in range(tree.batch.data.n_groups):
        found = &tree.findings[2 * group + member]
        if found.best.gain > node.least_gain and is_better(&found.best, &leaf.best):
            leaf.best = found.best
        if found.reached > node.least_gain:
            leaf.reached = max(leaf.reached, found.reached)
        if found.unexplored > node.least_gain:
            leaf.unexplored = max(leaf.unexplored, found.unexplored)
    leaf.reached = max(leaf.reached, leaf.best.gain)


cdef inline void survey(Tree* tree, int listed, int sibling) noexcept nogil:
    """Build the listed leaf's histogram, subtract it for the sibling (-1 for none), and bound both."""
    cdef const Presorted* data = tree.batch.data
    cdef Family family
    cdef int member, leaf
    family.tree, family.size = tree, 1 + (sibling >= 0)
    family.leaves[0], family.leaves[1], family.may_split[1] = listed, sibling, False
    for member in range(family.size):
        leaf = family.leaves[member]
        family.nodes[member] = describe(tree, leaf)
        family.may_split[member] = (
            tree.leaves[leaf].depth < tree.batch.settings.max_depth
            and family.nodes[member].count >= 2 * tree.batch.settings.min_rows
            and not is_pure(&family.nodes[member])
        )
    if family.may_split[0] or family.may_split[1]:
        tree.leaves[listed].histogram = take_histogram(tree, sibling)
        for member in range(family.size):
            if family.may_split[member] and tree.batch.settings.features_per_node:
                draw_features(tree, family.leaves[member])
        share(
            tree.batch.pool, tree.thread, survey_group, &family, data.n_groups,
            2 * totals_of(tree, listed)[COUNT] * data.entries_per_row + 3 * data.n_cells * tree.batch.width,
        )
    for member in range(family.size):
        leaf = family.leaves[member]
        if family.may_split[member]:
            collect_findings(tree, leaf, &family.nodes[member], member)
        if promise(&tree.leaves[leaf]) == -INFINITY:
            release_histogram(tree, &tree.leaves[leaf])


cdef inline void explore_one_group(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Exploration* job = <Exploration*>context
    cdef Search search = start_search(job.tree, job.leaf, &job.node, thread)
    job.tree.findings[2 * index] = explore_group(&search, &job.tree.batch.data.groups[index], job.floor)


cdef inline void explore(Tree* tree, int leaf, double floor) noexcept nogil:
    """Afterwards the leaf either knows its best split, or promises less than `floor`."""
    cdef const Presorted* data = tree.batch.data
    cdef Exploration job = Exploration(tree, leaf, describe(tree, leaf), floor)
    job.floor = max(floor, nextafter(job.node.least_gain, INFINITY))
    share(tree.batch.pool, tree.thread, explore_one_group, &job, data.n_groups, data.matrix.n_rows)
    collect_findings(tree, leaf, &job.node, 0)
