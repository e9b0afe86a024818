"""The presorted form of a training matrix. docs/architecture.md explains it."""

from libc.stdint cimport uint16_t, uint32_t

from boostcore._core.matrix cimport Matrix
from boostcore._core.memory cimport Arena


cdef enum:
    ROW_MASK = 0x7FFFFFFF  # the top bit of an entry in Feature.order marks the first row of a new value
    MOST_COLUMNS = 16  # of a dense group
    BLOCK_MASK = 0x7FFF  # of a tag
    HAS_INSIDE = 0x8000  # the tag's other bit: the block has an inside to search
    ROW_PADDING = 64  # arrays of shorts by row are padded to a multiple of this, for whole-vector loops


# A feature's sorted values, cut into blocks. Zeros have a block of their own and are left out of `order`.
cdef struct Feature:
    uint32_t* order
    uint32_t* starts  # block b holds order[starts[b]:starts[b + 1]]
    double* lows
    double* highs
    uint16_t* tags  # of all the blocks
    uint16_t* column  # each row's block; NULL for a feature that is nearly all zeros
    Py_ssize_t n_stored  # entries in `order`
    Py_ssize_t first_cell  # where the feature's blocks start in a histogram
    int n_blocks  # of values that are present
    int n_cells  # n_blocks padded to whole quads, and then the missing block if there is one
    int zero_block  # or -1
    int missing_block  # or -1
    bint is_categorical
    bint has_interiors  # whether exact search must look inside its blocks
    bint derives_zero  # whether histograms get its zero block by subtraction


# A bundle's joint cell stands for one feature's block plus whatever its parent cell stands for.
cdef struct Fold:
    uint16_t joint
    uint16_t parent
    uint16_t block


# Features whose histogram cells are adjacent, few enough to stay in cache, and filled in one pass.
cdef struct Group:
    const int* features
    int n_features
    Py_ssize_t first_cell
    int n_feature_cells
    int n_cells  # the features' cells, then the bundles' joint cells
    # NULL if the group is so thin that it is filled from its features' orders instead.
    const uint16_t* cells  # row by row, the cells that the row adds to, counted from first_cell, times 4
    # The loops read ahead: `cells` has room for another row and four entries, and row_starts for another row.
    int cells_per_row  # if row_starts is NULL
    const uint32_t* row_starts
    const Fold* folds
    int n_folds


cdef struct Presorted:
    Matrix matrix
    Feature* features
    Group* groups
    int n_groups
    Py_ssize_t n_cells
    int most_cells  # of any one feature
    int most_group_cells
    int most_levels  # of any one categorical feature
    double entries_per_row
    bint is_binned


cdef class Dataset:
    cdef Presorted data
    cdef Arena arena


cdef inline bint can_split(const Feature* feature) noexcept nogil:
    return feature.has_interiors or feature.n_blocks + (feature.missing_block >= 0) > 1


cdef inline Py_ssize_t row_stride_for(Py_ssize_t cells_per_row) noexcept nogil:
    """Nearly full rows are padded, so that none lies in two cache lines."""
    return MOST_COLUMNS if cells_per_row > 12 else cells_per_row
