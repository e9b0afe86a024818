"""The first stage of the search: from a node's histogram alone, bound what each feature can gain."""

from libc.math cimport INFINITY
from libc.string cimport memset

from boostcore._core.dataset cimport BLOCK_MASK, HAS_INSIDE, Feature, Group
from boostcore._core.kernels.categories cimport Levels, bound_levels, order_levels, weigh_levels
from boostcore._core.kernels.criteria cimport Node, direct, gain_at
from boostcore._core.kernels.growth cimport (
    AT_AN_EDGE, CLASSES, COUNT, SQUARES, Candidate, Finding, Histogram, Scratch, Tree, direction_of, draw_below,
    limits_features, parts_of,
)
from boostcore._core.kernels.cells cimport copy_cell, sum_cells
from boostcore._core.kernels.scan cimport Blocks, Extremes, scan


# One feature of one node, as one thread searches it.
cdef struct Search:
    const Tree* tree
    int leaf
    Node node
    Scratch* scratch
    Histogram histogram
    int index
    const Feature* feature
    Levels levels  # if it is categorical
    Blocks blocks
    int n_sides  # that missing rows can take
    const double* missing  # their cell


cdef inline Candidate no_candidate() noexcept nogil:
    return Candidate(-INFINITY, 0, 0, False, 0, 0, 0)


cdef inline bint is_better(const Candidate* a, const Candidate* b) noexcept nogil:
    """Ties go to the lower feature, then to missing rows on the right, then to the lower threshold."""
    if a.gain != b.gain:
        return a.gain > b.gain
    if a.feature != b.feature:
        return a.feature < b.feature
    if a.missing_left != b.missing_left:
        return b.missing_left
    return a.left_rows < b.left_rows


cdef inline Search start_search(const Tree* tree, int leaf, const Node* node, int thread) noexcept nogil:
    cdef Search search
    search.tree, search.leaf, search.node = tree, leaf, node[0]
    search.scratch, search.histogram = &tree.batch.scratch[thread], parts_of(tree.batch, tree.leaves[leaf].histogram)
    return search


cdef inline bint may_part(const Search* search) noexcept nogil:
    """A quick test, which spares many scans of sparse features: the first block may hold too many rows."""
    cdef double most_rows = search.node.count - search.node.min_rows
    return search.blocks.tags[0] >= HAS_INSIDE or search.blocks.cells[COUNT] <= most_rows


cdef inline void turn_to(Search* search, int index) noexcept nogil:
    cdef const Feature* feature = &search.tree.batch.data.features[index]
    cdef Py_ssize_t width = search.node.width
    cdef const double* cells = search.histogram.cells + feature.first_cell * width
    search.index, search.feature, search.missing = index, feature, cells + feature.missing_block * width
    search.blocks = Blocks(
        cells, search.histogram.n_filled[index], search.histogram.tags + feature.first_cell, feature.has_interiors
    )
    cdef double n_missing = search.missing[COUNT] if feature.missing_block >= 0 else 0
    if search.tree.source.directions:
        direct(&search.node, direction_of(search.tree, index), n_missing)
    search.n_sides = 1 + (n_missing > 0) if may_part(search) else 0
    if feature.is_categorical and search.n_sides:
        search.levels = weigh_levels(
            &search.node, cells, search.blocks.count, feature.missing_block if n_missing else -1, search.scratch
        )
        search.n_sides = search.levels.prior < INFINITY
        search.blocks.cells, search.blocks.count = search.scratch.ordered_cells, search.levels.count


cdef inline int block_at(const Search* search, Py_ssize_t cell) noexcept nogil:
    return search.blocks.tags[cell] & BLOCK_MASK if cell != search.feature.missing_block else cell


cdef inline const double* cell_at(const Search* search, Py_ssize_t cell) noexcept nogil:
    return search.blocks.cells + cell * search.node.width


cdef inline void start_side(const Search* search, bint missing_left) noexcept nogil:
    """Have the blocks ready, and set scratch.left to the sum of the rows before the first."""
    cdef double* start = search.scratch.left
    if search.feature.is_categorical:
        order_levels(&search.node, &search.levels, search.scratch)
    memset(start, 0, CLASSES * sizeof(double))
    if missing_left:
        copy_cell(start, search.missing, search.node.width)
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


cdef inline void try_edge(
    const Search* search, double gain, double left_rows, bint missing_left, int cell, Candidate* best
) noexcept nogil:
    cdef Candidate edge = Candidate(gain, left_rows, search.index, missing_left, cell, AT_AN_EDGE, AT_AN_EDGE)
    if is_better(&edge, best):
        best[0] = edge


cdef inline void try_random_edge(const Search* search, bint missing_left, Candidate* best) noexcept nogil:
    """Draw one of the edges that leave enough rows on both sides."""
    cdef double* left = search.scratch.left
    start_side(search, missing_left)
    cdef Py_ssize_t first = 0, stop = search.blocks.count
    cdef double left_rows = left[COUNT], right_rows = 0
    if search.n_sides == 2 and not missing_left:
        right_rows = search.missing[COUNT]
    while first < stop and left_rows + cell_at(search, first)[COUNT] < search.node.min_rows:
        left_rows += cell_at(search, first)[COUNT]
        first += 1
    while first < stop and right_rows < search.node.min_rows:
        stop -= 1
        right_rows += cell_at(search, stop)[COUNT]
    if first == stop:
        return
    cdef int cell = first + draw_below(~search.tree.leaves[search.leaf].seed, search.index, stop - first)
    sum_cells(left, search.blocks.cells, cell + 1, search.node.width)
    try_edge(search, gain_of_edge(search, left, missing_left), left[COUNT], missing_left, cell, best)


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
    cdef double* bounds = search.histogram.bounds
    cdef bint has_all = not limits_features(search.tree.batch)
    cdef Finding found = Finding(no_candidate(), -INFINITY, -INFINITY)
    cdef int i, index
    for i in range(group.n_features):
        index = group.features[i]
        if not search.histogram.n_filled[index]:
            bounds[index] = -INFINITY
        elif has_all or bounds[index] > -INFINITY:
            turn_to(search, index)
            bounds[index] = bound_feature(search, &found)
            found.unexplored = max(found.unexplored, bounds[index])
    return found
