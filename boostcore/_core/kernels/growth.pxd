"""The state of growing trees, shared by the grower and its kernels.

Statistics are whole numbers of grid units, small enough that every sum of them is exact in a double.
"""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from boostcore._core.dataset cimport Presorted
from boostcore._core.radix cimport Keyed
from boostcore._core.team cimport Pool


cdef enum Criterion:
    SQUARES  # G^2 / H
    SIGN_ERROR  # the weight of gradients whose sign differs from their leaf's
    CLASS_GINI
    CLASS_ERROR

# A histogram cell: four sums, then for the class criteria each class's weight, padded to whole quads.
cdef enum:
    GRADIENT
    SPLIT_WEIGHT
    ABSOLUTE_GRADIENT
    COUNT
    CLASSES

# A node's totals are a cell followed by these, which no split search needs.
cdef enum:
    LEAF_HESSIAN
    SAMPLE_WEIGHT
    SQUARED_GRADIENT  # for the class criteria, the squared weight; only if there are categories
    N_EXTRAS = 4

cdef enum:
    CHUNK = 8_192  # rows in a subtask; fixed, so that inexact sums group alike for any thread count
    PREFETCH_ROWS = 48  # how far ahead a list of rows is read; what lies past its end is only ever prefetched
    ROW_LIST = CHUNK + PREFETCH_ROWS  # room for a chunk's selected rows, which are also written a few past the end
    LEAF_MASK = 0x7FFF  # the top bit of a row's leaf marks it as out of the sample
    AT_AN_EDGE = 0x7FFFFFFF  # in place of a candidate's rows
    BAD_STATISTICS = -1  # in place of a tree's leaf count


# How a tree's values may move as a feature rises. 0 is any way.
cdef enum:
    FALLING = -1
    RISING = 1
    FLAT = 2


cdef struct Constraints:
    const int32_t* slots  # each feature's place in a tree's directions, or -1; NULL if no feature has one
    const int32_t* set_starts  # of the sets of features that may share a path; NULL if all may
    const int32_t* set_members
    int n_sets
    int most_on_path  # different features, or 0 for any number


cdef struct Settings:
    int max_leaves
    int max_depth
    int features_per_node  # 0 for all
    bint random_thresholds
    double min_rows
    double l2


# One tree's statistics. With a base, it follows the direction that raises one score and lowers another.
cdef struct Source:
    const double* gradient  # the class of each row, for the class criteria
    const double* hessian
    const double* coupling
    const double* base_gradient
    const double* base_hessian
    const double* base_coupling
    uint64_t seed
    const int8_t* directions  # by slot, or NULL
    int32_t output
    int32_t base


# A threshold between two rows or, at an edge, after the leaf's cell of this number.
cdef struct Candidate:
    double gain
    double left_rows
    int feature
    bint missing_left
    int cell
    uint32_t last_left
    uint32_t first_right


# The leader among some leaves.
cdef struct Standing:
    double promise
    double reached  # by any of them
    int leaf


# A feature's cells start at its first_cell, but only its blocks with rows have one. The missing block keeps its place.
cdef struct Histogram:
    double* cells
    double* bounds  # `unexplored` for each feature
    int32_t* n_filled  # blocks, for each feature
    uint16_t* tags  # of each cell's block


cdef struct Leaf:
    Candidate best
    double reached  # a gain that some split is known to reach
    double unexplored  # no split that is still to be examined gains more
    double* histogram  # see `parts_of`; NULL if the pool took it back
    double steepest  # see steepness.pxd; infinite unless it is known to be of use
    bint is_measured
    uint64_t seed
    int depth
    int last_split  # on its path, or -1
    double lowest  # that its value may be, in grid units
    double highest
    uint32_t* members  # its rows, if it is small enough to keep them; or NULL


# As records.SPLIT.
cdef packed struct Split:
    double threshold
    double gain
    int32_t feature
    uint16_t leaf
    uint8_t missing_left
    uint8_t is_categorical


# One finished tree.
cdef struct Grown:
    int32_t n_leaves
    int32_t output
    int32_t base
    Split* splits
    uint8_t* level_sets  # for each split, a bit for each level that goes right
    double* leaf_sums  # for each leaf, see `report_leaf`
    uint16_t* leaf_of_row


# What one subtask found among a group's features.
cdef struct Finding:
    Candidate best
    double reached
    double unexplored


# What a scan knows of the edge after each block. Each array has four more places before its first.
cdef struct Running:
    double* gradient
    double* weight
    double* magnitude
    double* count
    double* difference
    double* leverage


# One for each thread.
cdef struct Scratch:
    double* sheet  # a cell for every block of one group, all zero between uses
    double* gains  # of the edge after each block
    double* bounds  # on the gains inside each block
    double* left  # a cell
    double* cells  # three of them
    Running running
    double* ordered_cells
    Keyed levels
    Keyed spare_levels
    uint8_t* goes_right


# One for each tree that is growing at a time.
cdef struct Tree:
    int64_t in_use
    const Batch* batch
    int thread
    Source source
    uint16_t* leaf_of_row
    double* pairs  # each row's gradient and split weight
    uint64_t* marks  # a bit for each row of the leaf that is being explored
    double* leaf_hessians  # each row's, when they are not the split weights
    double gradient_scale  # grid units in 1.0
    double split_weight_scale
    double hessian_scale
    double l2
    double square_unit  # of SQUARED_GRADIENT, in squared grid units

    # The rows of one node, by chunk.
    int n_listed_chunks
    uint32_t* rows
    double* row_pairs
    Py_ssize_t* chunk_counts
    double* chunk_totals

    uint32_t* members  # room for those of all leaves
    Py_ssize_t n_members

    Leaf* leaves
    double* totals
    int n_leaves
    Standing* standings  # a tournament: the winner of places 2i and 2i + 1 is at i
    double* histogram_pool
    double** free_histograms
    int n_free
    int next_to_lose  # its histogram
    Finding* findings  # two for each group
    Split* splits
    int* earlier_splits  # for each split, the one before it on its path, or -1
    uint8_t* is_on_path  # by feature; all False between uses
    char[64] cache_line_padding


cdef struct Batch:
    const Presorted* data
    Pool* pool
    Settings settings
    Constraints constraints
    Criterion criterion
    int width  # doubles in a cell
    bint splits_by_rows  # whether the split weight is the sample weight, not the hessian
    const double* sample_weights  # or NULL
    const double* grid_weights  # the same in grid units
    double grid_weight_scale
    const uint16_t* first_leaves  # 0, or 0 out of the sample; padded
    bint is_sampled
    const Source* sources
    int n_chunks

    Tree* trees
    int n_trees_at_once
    int first_standing  # the place of leaf 0
    int n_histograms
    Py_ssize_t histogram_size
    Scratch* scratch

    Grown* results
    Py_ssize_t level_set_size
    Py_ssize_t padded_rows


cdef inline bint has_classes(const Batch* batch) noexcept nogil:
    return batch.criterion >= CLASS_GINI


cdef inline double* totals_of(const Tree* tree, int leaf) noexcept nogil:
    return tree.totals + <Py_ssize_t>leaf * (tree.batch.width + N_EXTRAS)


cdef inline Histogram parts_of(const Batch* batch, double* histogram) noexcept nogil:
    cdef Py_ssize_t n_features = batch.data.matrix.n_features
    cdef double* bounds = histogram + batch.data.n_cells * batch.width
    cdef int32_t* n_filled = <int32_t*>(bounds + n_features)
    return Histogram(histogram, bounds, n_filled, <uint16_t*>(n_filled + n_features))


cdef inline double* feature_bounds(const Tree* tree, int leaf) noexcept nogil:
    return parts_of(tree.batch, tree.leaves[leaf].histogram).bounds


cdef inline bint limits_features(const Batch* batch) noexcept nogil:
    """Whether a leaf may lack some features, which its `feature_bounds` then tell."""
    return (
        batch.settings.features_per_node or batch.constraints.slots or batch.constraints.set_starts
        or batch.constraints.most_on_path
    )


cdef inline int direction_of(const Tree* tree, Py_ssize_t feature) noexcept nogil:
    if not tree.source.directions or tree.batch.constraints.slots[feature] < 0:
        return 0
    return tree.source.directions[tree.batch.constraints.slots[feature]]


cdef inline Py_ssize_t rows_in_chunk(const Batch* batch, Py_ssize_t chunk) noexcept nogil:
    return min(<Py_ssize_t>CHUNK, batch.data.matrix.n_rows - chunk * CHUNK)


cdef inline uint64_t scramble(uint64_t seed, uint64_t counter) noexcept nogil:
    """SplitMix64. Draws depend on their place in the model alone, never on the order of work."""
    cdef uint64_t x = seed + (counter + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline Py_ssize_t draw_below(uint64_t seed, uint64_t counter, uint64_t bound) noexcept nogil:
    return (scramble(seed, counter) >> 32) * bound >> 32
