"""A model's trees as the predictor and the explainer read them, with the rows that they are to run on."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from boostcore._core.kernels.scores cimport TreeShape
from boostcore._core.kernels.vector cimport Span
from boostcore._core.matrix cimport Matrix


cdef enum:
    TILE_ROWS = 512
    MISSING_RANK = 0xFFFF
    MOST_THRESHOLDS = 0xFFFE
    MOST_REPLAYED = 256  # leaves of a tree; rows descend the splits that make the later ones
    ONWARD = 0x8000  # no leaf's number has this bit


# A feature's sorted thresholds, or as many of them as 16 bits can rank. A level's rank is its code.
cdef struct Ranker:
    int feature
    int n_thresholds  # 0 for a categorical feature
    const double* thresholds  # and then a quad of infinities
    # The thresholds' range is cut into equal buckets. A value's rank is among the `span` from its bucket's start.
    const uint16_t* starts
    double scale
    int n_buckets
    int span
    # A rank has a low and a high digit, for which bitmaps.pxd tabulates comparisons from `first_bitmap` on.
    int low_bits  # 0 if no replayed split needs them
    int high_bits
    uint32_t first_bitmap


cdef union Right:
    Span ranks
    int32_t levels  # start in Replay.level_sets, in words of 8 bytes


# A split, as a row that descends meets it.
cdef struct Test:
    int32_t ranker
    Right right
    uint16_t last_level  # 0 for an ordered split; otherwise its bit is clear, and stands for all later ones
    uint16_t leaf
    uint16_t[2] sides  # left and right: a leaf, or ONWARD plus the number of the tree's next test


# A split, as it is replayed. The rows that go right are those in the bitmap `at_least`, and in `above` or `low`.
cdef struct Move:
    uint32_t at_least
    uint32_t above
    uint32_t low
    uint16_t leaf
    uint16_t is_categorical


cdef struct Tree:
    TreeShape shape
    const Test* tests
    const Move* moves
    const uint16_t* entries  # where each replayed leaf leads, like a side; NULL if all splits are replayed
    const double* values  # output by output
    const double* quads  # the values again, with four outputs of each leaf together; or NULL in all trees


# How rows pass a tree's first splits.
cdef enum Method:
    BY_DESCENT
    IN_LANES
    IN_BITMAPS


cdef struct Replay:
    Matrix matrix
    const Ranker* rankers  # in order of feature
    Py_ssize_t n_rankers
    Py_ssize_t n_bitmaps
    const uint8_t* level_sets
    const Tree* trees
    Py_ssize_t n_trees
    const int32_t* first_rankers  # for sparse input, by feature
    const uint16_t* zero_ranks  # for sparse input, by ranker
    uint16_t* ranks  # n_rankers * stride for each thread, or for each tile if they are kept
    Method method
    uint16_t* bitmaps  # n_bitmaps for each of the same; or NULL if the method needs none
    bint keeps_ranks
    bint has_ranks
    Py_ssize_t stride
    double* scores  # (outputs, rows), added to; or NULL
    double* copy  # of the scores, made while they are in this thread's cache; or NULL
    Py_ssize_t n_outputs
    int32_t* leaves  # (rows, trees); or NULL


cdef inline bint is_listed_level(const uint8_t* level_sets, const Test* test, uint16_t rank) noexcept nogil:
    cdef unsigned int code = min(rank, test.last_level)
    return level_sets[8 * <Py_ssize_t>test.right.levels + code // 8] >> code % 8 & 1
