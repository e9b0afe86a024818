"""Keep what is known about each leaf's best split: build its histogram, bound its gains, explore them."""

from libc.math cimport INFINITY, nextafter
from libc.string cimport memset

from boostcore._core.dataset cimport Group, Presorted
from boostcore._core.kernels.cells cimport add
from boostcore._core.kernels.criteria cimport Node, describe, is_pure
from boostcore._core.kernels.exploration cimport explore_group
from boostcore._core.kernels.features cimport choose_features
from boostcore._core.kernels.growth cimport Batch, Finding, Leaf, Tree, feature_bounds, limits_features
from boostcore._core.kernels.histogram cimport empty_sheet
from boostcore._core.kernels.marks cimport mark_rows
from boostcore._core.kernels.pool cimport free_histogram, release_histogram, take_histogram
from boostcore._core.kernels.search cimport Search, bound_group, is_better, no_candidate, start_search
from boostcore._core.kernels.sheet cimport Part, fill_sheet
from boostcore._core.kernels.standings cimport promise, update_standings
from boostcore._core.team cimport share, threads_per_task


cdef enum:
    ADDS_PER_MERGED_QUAD = 64  # with fewer, merging another core's histogram takes the time that its part saved


# The leaf whose rows are listed and, if there is one, its sibling, which holds their parent's histogram.
cdef struct Family:
    Tree* tree
    int size
    int[2] leaves
    Node[2] nodes
    bint[2] is_searched
    int n_parts  # into which the listed rows are divided, each with sheets of its own


cdef struct Exploration:
    Tree* tree
    int leaf
    Node node
    double floor


cdef inline void forget_splits(Leaf* leaf) noexcept nogil:
    leaf.best = no_candidate()
    leaf.reached = leaf.unexplored = -INFINITY


cdef inline bint is_decided(const Leaf* leaf) noexcept nogil:
    """Whether its best split is known."""
    return leaf.unexplored < leaf.best.gain


cdef inline int count_parts(const Tree* tree, double n_adds) noexcept nogil:
    """Groups may be few and unequal, so threads with no tree of their own share out the rows too."""
    cdef const Batch* batch = tree.batch
    cdef double worthwhile = n_adds / (ADDS_PER_MERGED_QUAD * (batch.histogram_size // 4))
    return max(1, <int>min(worthwhile, threads_per_task(batch.pool), batch.n_chunks, tree.n_free + 1))


cdef inline double* sheet_of_part(const Family* family, int part, const Group* group) noexcept nogil:
    """They borrow the memory of the leaf's histogram and of free ones."""
    cdef const Tree* tree = family.tree
    cdef double* memory = tree.free_histograms[tree.n_free - part] if part else tree.leaves[family.leaves[0]].histogram
    return memory + group.first_cell * tree.batch.width


cdef inline void fill_part(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Family* family = <Family*>context
    cdef const Batch* batch = family.tree.batch
    cdef Part part = Part(index // batch.data.n_groups, family.n_parts)
    cdef const Group* group = &batch.data.groups[index % batch.data.n_groups]
    cdef double* sheet = sheet_of_part(family, part.index, group)
    memset(sheet, 0, <size_t>group.n_cells * batch.width * sizeof(double))
    fill_sheet(sheet, family.tree, group, family.leaves[0], part)


cdef inline void survey_group(void* context, Py_ssize_t index, int thread) noexcept nogil:
    """All the work on one group's cells, while they are in cache."""
    cdef Family* family = <Family*>context
    cdef Tree* tree = family.tree
    cdef const Group* group = &tree.batch.data.groups[index]
    cdef double* sheet = tree.batch.scratch[thread].sheet
    cdef double* parents = tree.leaves[family.leaves[1]].histogram if family.size == 2 else NULL
    cdef Py_ssize_t member, part
    cdef Search search
    if family.n_parts == 1:
        fill_sheet(sheet, tree, group, family.leaves[0], Part(0, 1))
    for part in range(family.n_parts if family.n_parts > 1 else 0):
        add(sheet, sheet_of_part(family, part, group), <Py_ssize_t>group.n_cells * tree.batch.width)
    empty_sheet(sheet, tree.batch, group, tree.leaves[family.leaves[0]].histogram, parents, family.nodes[0].totals)
    for member in range(family.size):
        if family.is_searched[member]:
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
    update_standings(tree, number)


cdef inline bint may_split(const Tree* tree, int leaf, const Node* node) noexcept nogil:
    return (
        tree.leaves[leaf].depth < tree.batch.settings.max_depth and node.count >= 2 * node.min_rows
        and not is_pure(node) and node.lowest < node.highest
    )


cdef inline void survey(Tree* tree, int listed, int sibling, double* parents_histogram) noexcept nogil:
    """Build the listed leaf's histogram and, unless the sibling is -1, the sibling's. Bound both."""
    cdef Family family
    cdef int member, leaf
    cdef bint is_needed = False
    family.tree, family.size = tree, 1 + (sibling >= 0)
    family.leaves[0], family.leaves[1] = listed, sibling
    for member in range(family.size):
        leaf = family.leaves[member]
        family.nodes[member] = describe(tree, leaf)
        is_needed |= may_split(tree, leaf, &family.nodes[member])
        family.is_searched[member] = may_split(tree, leaf, &family.nodes[member]) and not is_decided(&tree.leaves[leaf])
    if not is_needed:
        free_histogram(tree, parents_histogram)
        return
    tree.leaves[listed].histogram = take_histogram(tree)
    if sibling >= 0:  # only now, or the pool could have taken it back
        tree.leaves[sibling].histogram = parents_histogram
    for member in range(family.size if limits_features(tree.batch) else 0):
        if family.is_searched[member]:
            choose_features(tree, family.leaves[member])
    survey_groups(&family)
    for member in range(family.size):
        leaf = family.leaves[member]
        if family.is_searched[member]:
            collect_findings(tree, leaf, &family.nodes[member], member)
        if promise(&tree.leaves[leaf]) == -INFINITY:
            release_histogram(tree, &tree.leaves[leaf])


cdef inline void explore_one_group(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Exploration* job = <Exploration*>context
    cdef Search search = start_search(job.tree, job.leaf, &job.node, thread)
    job.tree.findings[2 * index] = explore_group(&search, &job.tree.batch.data.groups[index], job.floor)


cdef inline bint may_walk(const Tree* tree, int leaf, double floor) noexcept nogil:
    cdef const double* bounds = feature_bounds(tree, leaf)
    cdef Py_ssize_t index
    for index in range(tree.batch.data.matrix.n_features):
        if bounds[index] >= floor and tree.batch.data.features[index].has_interiors:
            return True
    return False


cdef inline void explore(Tree* tree, int leaf, double floor) noexcept nogil:
    """Afterwards the leaf either knows its best split, or promises less than `floor`."""
    cdef const Presorted* data = tree.batch.data
    cdef Exploration job = Exploration(tree, leaf, describe(tree, leaf), floor)
    job.floor = max(floor, nextafter(job.node.least_gain, INFINITY))
    if may_walk(tree, leaf, job.floor):
        mark_rows(tree, leaf)
    share(tree.batch.pool, tree.thread, explore_one_group, &job, data.n_groups, data.matrix.n_rows + 10 * data.n_cells)
    collect_findings(tree, leaf, &job.node, 0)
