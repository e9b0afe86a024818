"""The first stage of the search: from a node's histogram alone, bound what each feature can gain."""

from libc.math cimport INFINITY
from libc.string cimport memset

from boostcore._core.dataset cimport Feature, Group
from boostcore._core.kernels.categories cimport Levels, bound_levels, cost_of_sorting, order_levels, weigh_levels
from boostcore._core.kernels.criteria cimport Blocks, Extremes, Node, scan
from boostcore._core.kernels.growth cimport (
    CLASSES, COUNT, SQUARES, Candidate, Finding, Scratch, Tree, draw_below, feature_bounds,
)
from boostcore._core.kernels.histogram cimport copy_cell
from boostcore._core.memory cimport round_up


# One feature of one node, as one thread searches it.
cdef struct Search:
    const Tree* tree
    int leaf
    Node node
    Scratch* scratch
    int index
    const Feature* feature
    Levels levels  # if it is categorical
    Blocks blocks
    int n_sides  # that missing rows can take
    double node_cost


cdef inline Candidate no_candidate() noexcept nogil:
    return Candidate(-INFINITY, 0, 0, False, 0, 0)


cdef inline bint is_better(const Candidate* a, const Candidate* b) noexcept nogil:
    """Ties go to the lower feature, then to missing rows on the right, then to the lower threshold."""
    if a.gain != b.gain:
        return a.gain > b.gain
    if a.feature != b.feature:
        return a.feature < b.feature
    if a.missing_left != b.missing_left:
        return b.missing_left
    return a.block < b.block if a.block != b.block else a.position < b.position


cdef inline Search start_search(const Tree* tree, int leaf, const Node* node, int thread) noexcept nogil:
    cdef Search search
    search.tree, search.leaf, search.node, search.node_cost = tree, leaf, node[0], node.cost
    search.scratch = &tree.batch.scratch[thread]
    return search


cdef inline const double* cells_of(const Tree* tree, int leaf, const Feature* feature) noexcept nogil:
    return tree.leaves[leaf].histogram + feature.first_cell * tree.batch.width


cdef inline void turn_to(Search* search, int index) noexcept nogil:
    cdef const Feature* feature = &search.tree.batch.data.features[index]
    cdef const double* cells = cells_of(search.tree, search.leaf, feature)
    cdef Py_ssize_t width = search.node.width
    search.index, search.feature, search.n_sides, search.node.cost = index, feature, 1, search.node_cost
    if feature.zero_block >= 0 and (
        cells[feature.zero_block * width + COUNT] > search.node.count - search.node.min_rows
    ):
        search.n_sides = 0
    elif feature.is_categorical:
        search.levels = weigh_levels(&search.node, feature, cells, search.scratch)
        search.node.cost += cost_of_sorting(&search.node, &search.levels)
        search.n_sides = search.levels.prior < INFINITY
        search.blocks = Blocks(search.scratch.ordered_cells, round_up(search.levels.count, 4), NULL, NULL)
    else:
        search.blocks = Blocks(cells, feature.n_cells & ~3, NULL, feature.highs)
        if feature.has_interiors and not search.tree.batch.settings.random_thresholds:
            search.blocks.lows = feature.lows
        if feature.missing_block >= 0 and cells[feature.missing_block * width + COUNT]:
            search.n_sides = 2


cdef inline const double* cell_at(const Search* search, Py_ssize_t block) noexcept nogil:
    return search.blocks.cells + block * search.node.width


cdef inline bint is_edge(const Search* search, int block) noexcept nogil:
    return search.scratch.gains[block] > -INFINITY and cell_at(search, block)[COUNT] > 0


cdef inline Extremes keep_random_edge(const Search* search) noexcept nogil:
    cdef int block, n_edges = 0
    cdef double gain = -INFINITY
    for block in range(search.blocks.count):
        n_edges += is_edge(search, block)
    cdef Py_ssize_t chosen = draw_below(~search.tree.leaves[search.leaf].seed, search.index, n_edges)
    for block in range(search.blocks.count):
        if is_edge(search, block):
            if chosen == 0:
                gain = search.scratch.gains[block]
            else:
                search.scratch.gains[block] = -INFINITY
            chosen -= 1
    return Extremes(gain, gain)


cdef inline Extremes scan_side(const Search* search, bint missing_left) noexcept nogil:
    """Fill the scratch gains and bounds. scratch.left becomes the sum of the rows before the first block."""
    cdef double* start = search.scratch.left
    if search.feature.is_categorical:
        order_levels(&search.node, &search.levels, search.scratch)
    memset(start, 0, CLASSES * sizeof(double))
    if missing_left:
        copy_cell(start, cell_at(search, search.feature.missing_block), search.node.width)
    elif search.node.width > CLASSES:
        memset(start, 0, search.node.width * sizeof(double))
    cdef Extremes extremes = scan(&search.node, search.blocks, start, search.scratch)
    return keep_random_edge(search) if search.tree.batch.settings.random_thresholds else extremes


cdef inline Finding bound_group(Search* search, const Group* group) noexcept nogil:
    """Bound the gain of each of the group's features that the node may use."""
    cdef double* bounds = feature_bounds(search.tree, search.leaf)
    cdef bint draws_features = search.tree.batch.settings.features_per_node > 0
    cdef Finding found = Finding(no_candidate(), -INFINITY, -INFINITY)
    cdef Extremes extremes
    cdef double bound
    cdef int i, index, side
    for i in range(group.n_features):
        index, bound = group.features[i], -INFINITY
        if draws_features and bounds[index] == -INFINITY:
            continue
        turn_to(search, index)
        for side in range(search.n_sides):
            if search.feature.is_categorical and search.node.criterion == SQUARES:
                extremes = Extremes(-INFINITY, bound_levels(&search.node, &search.levels))  # most are never sorted
            else:
                extremes = scan_side(search, side)
            bound = max(bound, extremes.bound)
            found.reached = max(found.reached, extremes.gain)
        bounds[index] = bound
        found.unexplored = max(found.unexplored, bound)
    return found
