"""Replay a tree's splits on a whole tile at once, with a bit for each row.

A vector of a bitmap stands for 16 vectors of rows: its lanes are theirs, and bit b of a lane is from the b-th. In
that order, turning 16-bit numbers into a bitmap for each of their bits, and back, moves nothing between lanes.
"""

from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy

from boostcore._core.kernels.compiled cimport (
    MOST_REPLAYED, TILE_ROWS, Move, Ranker, Replay, Test, Tree, is_listed_level,
)
from boostcore._core.kernels.vector cimport (
    SHORTS, inlined_void, likely, load_shorts, lowest_bit, shorts, splat_shorts, store_shorts,
)
from boostcore._core.memory cimport divide_up


cdef enum:
    WORDS = TILE_ROWS // 16
    VECTORS = WORDS // SHORTS
    VECTOR_ROWS = 16 * SHORTS


cdef inline inlined_void swap_bits(shorts* x, int distance, uint16_t lower) noexcept nogil:
    cdef shorts differences
    cdef int i
    for i in range(16):
        if not i & distance:
            differences = (x[i] >> distance ^ x[i + distance]) & splat_shorts(lower)
            x[i], x[i + distance] = x[i] ^ differences << distance, x[i + distance] ^ differences


cdef inline inlined_void transpose_bits(shorts* x) noexcept nogil:
    """In each lane, bit j of x[i] changes places with bit i of x[j]."""
    swap_bits(x, 8, 0x00FF)
    swap_bits(x, 4, 0x0F0F)
    swap_bits(x, 2, 0x3333)
    swap_bits(x, 1, 0x5555)


cdef inline void tabulate_digit(const shorts* bits, int n_bits, uint16_t* at_least) noexcept nogil:
    """For each value of a digit, one vector of the bitmap of the rows whose digit is at least that."""
    cdef shorts before, bit
    cdef Py_ssize_t place, value
    store_shorts(at_least, splat_shorts(0xFFFF))
    for place in range(n_bits):
        bit = bits[place]
        for value in range(1 << place):
            before = load_shorts(at_least + value * WORDS)
            store_shorts(at_least + value * WORDS, before | bit)
            store_shorts(at_least + (value + (1 << place)) * WORDS, before & bit)


cdef inline Py_ssize_t count_bitmaps(const Ranker* ranker) noexcept nogil:
    """The low digit's; the high digit's, and an empty one; and the high digit's without the missing values."""
    return (1 << ranker.low_bits) + (2 << ranker.high_bits) + 1


cdef inline Move move_from(const Ranker* ranker, uint16_t rank, bint missing_left, uint16_t leaf) noexcept nogil:
    """The move of the rows with this rank or more. A missing value has the largest digits."""
    cdef unsigned int high = ranker.first_bitmap + (1 << ranker.low_bits) + (rank >> ranker.low_bits)
    cdef unsigned int low = ranker.first_bitmap + rank % (1 << ranker.low_bits)
    return Move(high + missing_left * ((1 << ranker.high_bits) + 1), high + 1, low, leaf, False)


cdef inline void tabulate_ranks(
    Ranker ranker, const uint16_t* ranks, Py_ssize_t count, uint16_t* bitmaps
) noexcept nogil:
    cdef shorts[16] bits
    cdef shorts missing
    cdef uint16_t* low
    cdef uint16_t* high
    cdef Py_ssize_t vector, i, n_high = 1 << ranker.high_bits
    for vector in range(divide_up(count, VECTOR_ROWS)):
        for i in range(16):
            bits[i] = load_shorts(ranks + vector * VECTOR_ROWS + i * SHORTS)
        transpose_bits(bits)
        missing = bits[0]
        for i in range(16):
            missing = missing & bits[i]
        low = bitmaps + <Py_ssize_t>ranker.first_bitmap * WORDS + vector * SHORTS
        high = low + (WORDS << ranker.low_bits)
        tabulate_digit(bits, ranker.low_bits, low)
        tabulate_digit(bits + ranker.low_bits, ranker.high_bits, high)
        store_shorts(high + n_high * WORDS, splat_shorts(0))
        for i in range(n_high):
            store_shorts(high + (n_high + 1 + i) * WORDS, load_shorts(high + i * WORDS) & ~missing)


cdef inline void move_levels(
    const Replay* job, Test test, const uint16_t* ranks, Py_ssize_t n_vectors, uint16_t* left, uint16_t* right
) noexcept nogil:
    """Look up the level of each of the leaf's rows, which are read four words at a time."""
    cdef const uint16_t* column
    cdef uint64_t rows, remaining, moved
    cdef size_t word, bit
    for word in range(0, <size_t>n_vectors * SHORTS, 4):
        column = ranks + test.ranker * job.stride + word // SHORTS * VECTOR_ROWS + word % SHORTS
        memcpy(&rows, left + word, 8)
        remaining, moved = rows, 0
        while remaining:
            bit = lowest_bit(remaining)
            moved |= <uint64_t>is_listed_level(job.level_sets, &test, column[bit % 16 * SHORTS + bit // 16]) << bit
            remaining &= remaining - 1
        rows ^= moved
        memcpy(left + word, &rows, 8)
        memcpy(right + word, &moved, 8)


cdef inline void number_rows(shorts* rows, Py_ssize_t n_leaves, uint16_t* out) noexcept nogil:
    """Each row's leaf, from one vector of each leaf's bitmap. Merging neighbours exposes one bit after another."""
    cdef shorts[16] bits
    cdef shorts odd
    cdef Py_ssize_t i, place = 0
    for i in range(16):
        bits[i] = splat_shorts(0)
    while n_leaves > 1:
        odd = splat_shorts(0)
        for i in range(n_leaves >> 1):
            odd = odd | rows[(2 * i + 1) * VECTORS]
            rows[i * VECTORS] = rows[2 * i * VECTORS] | rows[(2 * i + 1) * VECTORS]
        if n_leaves & 1:
            rows[(n_leaves >> 1) * VECTORS] = rows[(n_leaves - 1) * VECTORS]
        bits[place], place, n_leaves = odd, place + 1, (n_leaves + 1) >> 1
    transpose_bits(bits)
    for i in range(16):
        store_shorts(out + i * SHORTS, bits[i])


cdef inline void first_rows(Py_ssize_t count, uint16_t* bitmap) noexcept nogil:
    cdef Py_ssize_t word, n_bits
    for word in range(WORDS):
        n_bits = divide_up(count - word // SHORTS * VECTOR_ROWS - word % SHORTS, SHORTS)
        bitmap[word] = (1 << min(max(n_bits, 0), 16)) - 1


cdef inline inlined_void replay_vectors(
    const Replay* job, const Tree* tree, const uint16_t* ranks, const shorts* bitmaps, Py_ssize_t n_vectors,
    shorts* rows, Py_ssize_t n_leaves,
) noexcept nogil:
    cdef const Move* moves = tree.moves
    cdef shorts* left
    cdef shorts* right = rows
    cdef shorts moved
    cdef Move move
    cdef Py_ssize_t split, i
    for split in range(n_leaves - 1):
        move = moves[split]
        left, right = rows + move.leaf * VECTORS, right + VECTORS
        if likely(not move.is_categorical):
            for i in range(n_vectors):
                moved = bitmaps[<size_t>move.above * VECTORS + i] | bitmaps[<size_t>move.low * VECTORS + i]
                moved = moved & bitmaps[<size_t>move.at_least * VECTORS + i] & left[i]
                left[i], right[i] = left[i] ^ moved, moved
        else:
            move_levels(job, tree.tests[split], ranks, n_vectors, <uint16_t*>left, <uint16_t*>right)


cdef inline void replay(
    const Replay* job, const Tree* tree, const uint16_t* ranks, const uint16_t* bitmaps, Py_ssize_t count,
    shorts* rows, const uint16_t* all_rows, uint16_t* out,
) noexcept nogil:
    """Each row's leaf after the tree's first splits. `rows` has room for a bitmap for each leaf."""
    cdef Py_ssize_t i, n_vectors = divide_up(count, VECTOR_ROWS)
    cdef Py_ssize_t n_leaves = min(tree.shape.n_leaves, <int>MOST_REPLAYED)
    memcpy(rows, all_rows, 2 * WORDS)
    if n_vectors == VECTORS:
        replay_vectors(job, tree, ranks, <const shorts*>bitmaps, VECTORS, rows, n_leaves)
    for i in range(n_vectors):
        if n_vectors < VECTORS:
            replay_vectors(job, tree, ranks + i * VECTOR_ROWS, <const shorts*>bitmaps + i, 1, rows + i, n_leaves)
        number_rows(rows + i, n_leaves, out + i * VECTOR_ROWS)
