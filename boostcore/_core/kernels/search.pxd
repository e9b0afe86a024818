"""The first stage of the search: from a node's histogram alone, bound what each feature can gain."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memset

from boostcore._core.dataset cimport Feature, Group
from boostcore._core.kernels.categories cimport Levels, bound_levels, order_levels, weigh_levels
from boostcore._core.kernels.criteria cimport Node, direct, gain_at
from boostcore._core.kernels.growth cimport (
    AFTER_THE_BLOCK, CLASSES, COUNT, SQUARES, Candidate, Finding, Scratch, Tree, direction_of, draw_below,
    feature_bounds, limits_features,
)
from boostcore._core.kernels.histogram cimport copy_cell, sum_cells
from boostcore._core.kernels.scan cimport Blocks, Extremes, scan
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
    search.tree, search.leaf, search.node = tree, leaf, node[0]
    search.scratch = &tree.batch.scratch[thread]
    return search


cdef inline const double* cells_of(const Tree* tree, int leaf, const Feature* feature) noexcept nogil:
    return tree.leaves[leaf].histogram + feature.first_cell * tree.batch.width


cdef inline void turn_to(Search* search, int index) noexcept nogil:
    cdef const Feature* feature = &search.tree.batch.data.features[index]
    cdef const double* cells = cells_of(search.tree, search.leaf, feature)
    cdef Py_ssize_t width = search.node.width
    search.index, search.feature, search.n_sides = index, feature, 1
    cdef double n_missing = cells[feature.missing_block * width + COUNT] if feature.missing_block >= 0 else 0
    if search.tree.source.directions:
        direct(&search.node, direction_of(search.tree, index), n_missing)
    if feature.zero_block >= 0 and (
        cells[feature.zero_block * width + COUNT] > search.node.count - search.node.min_rows
    ):
        search.n_sides = 0
    elif feature.is_categorical:
        search.levels = weigh_levels(&search.node, feature, cells, search.scratch)
        search.n_sides = search.levels.prior < INFINITY
        search.blocks = Blocks(search.scratch.ordered_cells, round_up(search.levels.count, 4), NULL, NULL)
    else:
        search.blocks = Blocks(cells, feature.n_cells & ~3, NULL, feature.highs)
        if feature.has_interiors:
            search.blocks.lows = feature.lows
        if n_missing:
            search.n_sides = 2


cdef inline const double* cell_at(const Search* search, Py_ssize_t block) noexcept nogil:
    return search.blocks.cells + block * search.node.width


cdef inline void start_side(const Search* search, bint missing_left) noexcept nogil:
    """Have the blocks ready, and set scratch.left to the sum of the rows before the first."""
    cdef double* start = search.scratch.left
    if search.feature.is_categorical:
        order_levels(&search.node, &search.levels, search.scratch)
    memset(start, 0, CLASSES * sizeof(double))
    if missing_left:
        copy_cell(start, cell_at(search, search.feature.missing_block), search.node.width)
    elif search.node.width > CLASSES:
        memset(start, 0, search.node.width * sizeof(double))


cdef inline Extremes scan_side(const Search* search, bint missing_left, double floor) noexcept nogil:
    """Fill the scratch gains and bounds. Those below `floor` may be too high."""
    start_side(search, missing_left)
    return scan(&search.node, search.blocks, search.scratch.left, search.scratch, floor)


cdef inline double gain_of_edge(const Search* search, const double* left, bint missing_left) noexcept nogil:
    cdef Node node
    if not search.node.direction or missing_left or left[COUNT] + search.node.n_missing < search.node.count:
        return gain_at(&search.node, left)
    node = search.node
    direct(&node, 0, 0)
    return gain_at(&node, left)


cdef inline Py_ssize_t list_filled_blocks(const Search* search, uint32_t* blocks) noexcept nogil:
    cdef const double* counts = search.blocks.cells + COUNT
    cdef Py_ssize_t block, count = 0, width = search.node.width
    for block in range(search.blocks.count):
        blocks[count] = block
        count += counts[block * width] > 0
    return count


cdef inline void try_random_edge(const Search* search, bint missing_left, Candidate* best) noexcept nogil:
    """Draw one of the edges that follow a block with rows, and leave enough rows on both sides."""
    cdef uint32_t* blocks = search.scratch.filled_blocks
    cdef double* left = search.scratch.left
    start_side(search, missing_left)
    cdef Py_ssize_t first = 0, stop = list_filled_blocks(search, blocks)
    cdef double left_rows = left[COUNT], right_rows = 0
    if search.n_sides == 2 and not missing_left:
        right_rows = cell_at(search, search.feature.missing_block)[COUNT]
    while first < stop and left_rows + cell_at(search, blocks[first])[COUNT] < search.node.min_rows:
        left_rows += cell_at(search, blocks[first])[COUNT]
        first += 1
    while first < stop and right_rows < search.node.min_rows:
        stop -= 1
        right_rows += cell_at(search, blocks[stop])[COUNT]
    if first == stop:
        return
    cdef int block = blocks[first + draw_below(~search.tree.leaves[search.leaf].seed, search.index, stop - first)]
    sum_cells(left, cell_at(search, blocks[0]), block + 1 - blocks[0], search.node.width)
    cdef Candidate edge = Candidate(
        gain_of_edge(search, left, missing_left), left[COUNT], search.index, missing_left, block, AFTER_THE_BLOCK
    )
    if is_better(&edge, best):
        best[0] = edge


cdef inline double bound_feature(const Search* search, Finding* found) noexcept nogil:
    """The most that the feature's splits can gain, of those that are still to be examined."""
    cdef double bound = -INFINITY
    cdef Extremes extremes
    cdef int side
    if search.n_sides and search.feature.is_categorical and search.node.criterion == SQUARES:
        return bound_levels(&search.node, &search.levels)  # so that most are never sorted
    for side in range(search.n_sides):
        if search.tree.batch.settings.random_thresholds:
            try_random_edge(search, side, &found.best)
        else:
            extremes = scan_side(search, side, found.reached)
            bound, found.reached = max(bound, extremes.bound), max(found.reached, extremes.gain)
    return bound


cdef inline Finding bound_group(Search* search, const Group* group) noexcept nogil:
    """Bound the gain of each of the group's features that the node may use."""
    cdef double* bounds = feature_bounds(search.tree, search.leaf)
    cdef bint has_all = not limits_features(search.tree.batch)
    cdef Finding found = Finding(no_candidate(), -INFINITY, -INFINITY)
    cdef int i, index
    for i in range(group.n_features):
        index = group.features[i]
        if has_all or bounds[index] > -INFINITY:
            turn_to(search, index)
            bounds[index] = bound_feature(search, &found)
            found.unexplored = max(found.unexplored, bounds[index])
    return found
