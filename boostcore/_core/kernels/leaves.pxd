"""Keep what is known about each leaf's best split: build its histogram, bound its gains, explore them."""

from libc.math cimport INFINITY, nextafter

from boostcore._core.dataset cimport Group, Presorted
from boostcore._core.kernels.criteria cimport Node, describe, is_pure
from boostcore._core.kernels.exploration cimport explore_group
from boostcore._core.kernels.features cimport choose_features
from boostcore._core.kernels.growth cimport Batch, Finding, Leaf, Tree, limits_features
from boostcore._core.kernels.histogram cimport Part, add, complete_group, fill_group, subtract
from boostcore._core.kernels.search cimport Search, bound_group, is_better, no_candidate, start_search
from boostcore._core.team cimport share, threads_per_task


cdef enum:
    ADDS_PER_MERGED_QUAD = 64  # with fewer, merging another core's histogram takes the time that its part saved


# The leaf whose rows are listed and, if there is one, its sibling, which holds their parent's histogram.
cdef struct Family:
    Tree* tree
    int size
    int[2] leaves
    Node[2] nodes
    bint[2] may_split
    int n_parts  # into which the listed rows are divided, each with a histogram of its own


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


cdef inline int count_parts(const Tree* tree, double n_adds) noexcept nogil:
    """Groups may be few and unequal, so threads with no tree of their own share out the rows too."""
    cdef const Batch* batch = tree.batch
    cdef double worthwhile = n_adds / (ADDS_PER_MERGED_QUAD * (batch.histogram_size // 4))
    return max(1, <int>min(worthwhile, threads_per_task(batch.pool), batch.n_chunks, tree.n_free + 1))


cdef inline double* histogram_of_part(const Family* family, int part) noexcept nogil:
    """All but the first are borrowed from the free ones."""
    cdef const Tree* tree = family.tree
    return tree.free_histograms[tree.n_free - part] if part else tree.leaves[family.leaves[0]].histogram


cdef inline void fill_part(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Family* family = <Family*>context
    cdef const Presorted* data = family.tree.batch.data
    cdef Part part = Part(index // data.n_groups, family.n_parts)
    cdef const Group* group = &data.groups[index % data.n_groups]
    fill_group(histogram_of_part(family, part.index), family.tree, group, family.leaves[0], part)


cdef inline void survey_group(void* context, Py_ssize_t index, int thread) noexcept nogil:
    """All the work on one group's cells, while they are in cache."""
    cdef Family* family = <Family*>context
    cdef Tree* tree = family.tree
    cdef const Group* group = &tree.batch.data.groups[index]
    cdef double* built = tree.leaves[family.leaves[0]].histogram
    cdef Py_ssize_t width = tree.batch.width, start = group.first_cell * width, member, part
    cdef Search search
    if family.n_parts == 1:
        fill_part(context, index, thread)
    for part in range(1, family.n_parts):
        add(built + start, histogram_of_part(family, part) + start, group.n_cells * width)
    complete_group(tree, group, family.leaves[0])
    for member in range(family.size):
        if family.may_split[member]:
            if member:
                subtract(tree.leaves[family.leaves[1]].histogram + start, built + start, group.n_feature_cells * width)
            search = start_search(tree, family.leaves[member], &family.nodes[member], thread)
            tree.findings[2 * index + member] = bound_group(&search, group)


cdef inline void survey_groups(Family* family) noexcept nogil:
    cdef Tree* tree = family.tree
    cdef const Presorted* data = tree.batch.data
    cdef double n_adds = family.nodes[0].count * data.entries_per_row
    cdef double cycles = 2 * n_adds + 6 * data.n_cells * tree.batch.width
    family.n_parts = count_parts(tree, n_adds)
    if family.n_parts > 1:
        share(tree.batch.pool, tree.thread, fill_part, family, <Py_ssize_t>family.n_parts * data.n_groups, cycles)
    share(tree.batch.pool, tree.thread, survey_group, family, data.n_groups, cycles)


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
            and tree.leaves[leaf].lowest < tree.leaves[leaf].highest
        )
    if family.may_split[0] or family.may_split[1]:
        tree.leaves[listed].histogram = take_histogram(tree, sibling)
        for member in range(family.size):
            if family.may_split[member] and limits_features(tree.batch):
                choose_features(tree, family.leaves[member])
        survey_groups(&family)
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
    share(tree.batch.pool, tree.thread, explore_one_group, &job, data.n_groups, data.matrix.n_rows + 10 * data.n_cells)
    collect_findings(tree, leaf, &job.node, 0)
