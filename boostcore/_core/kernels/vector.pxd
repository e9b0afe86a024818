"""The vector types of vector.h. Cython takes them for scalars and so passes their operators through to C."""

from libc.stdint cimport int16_t, uint16_t, uint32_t, uint64_t


cdef extern from "vector.h" nogil:
    ctypedef double pair
    ctypedef double quad
    ctypedef uint64_t quad_bits
    ctypedef unsigned int shorts
    enum: SHORTS
    ctypedef void inlined_void

    pair load_pair(const double*)
    quad join(pair, pair)
    quad quad_of(double, double, double, double)
    quad splat(double)
    quad load(const double*)
    quad load_twice(const double*)
    void store(double*, quad)
    double lane(quad, int)
    quad_bits as_bits(quad)
    quad from_bits(quad_bits)
    quad absolute(quad)
    quad_bits less(quad, quad)
    quad_bits equal(quad, quad)
    int count_lanes(quad_bits)
    quad choose(quad_bits, quad, quad)
    quad larger(quad, quad)
    quad smaller(quad, quad)
    quad low_halves(quad, quad)
    quad high_halves(quad, quad)
    quad even_lanes(quad, quad)
    quad odd_lanes(quad, quad)
    quad_bits top_bits(const uint16_t*)

    shorts splat_shorts(uint16_t)
    shorts load_shorts(const uint16_t*)
    void store_shorts(uint16_t*, shorts)
    shorts equal_shorts(shorts, shorts)
    shorts above_signed(shorts, shorts)
    uint64_t mask_bits(shorts, shorts)

    int count_bits "__builtin_popcountll"(uint64_t)
    int lowest_bit "__builtin_ctzll"(uint64_t)
    void prefetch "__builtin_prefetch"(const void*)
    bint likely "BOOSTCORE_LIKELY"(bint)


# Many processors start no load until every earlier store has its address. So a loop whose stores go where its loads
# say reads this many items before it writes any, or each item would wait for the last.
cdef enum:
    BATCH = 8


cdef inline quad load_some(const double* at, Py_ssize_t remaining) noexcept nogil:
    """Load a quad without reading past an array's end; lanes past it hold zero."""
    if likely(remaining >= 4):
        return load(at)
    return quad_of(at[0], at[1] if remaining > 1 else 0, at[2] if remaining > 2 else 0, 0)


cdef inline void store_some(double* at, quad x, Py_ssize_t remaining) noexcept nogil:
    if likely(remaining >= 4):
        store(at, x)
        return
    at[0] = lane(x, 0)
    if remaining > 1:
        at[1] = lane(x, 1)
    if remaining > 2:
        at[2] = lane(x, 2)


cdef inline void add_to(double* at, quad x) noexcept nogil:
    store(at, load(at) + x)


cdef inline double sum_lanes(quad x) noexcept nogil:
    return (lane(x, 0) + lane(x, 2)) + (lane(x, 1) + lane(x, 3))


cdef inline double sum_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef quad total = splat(0)
    cdef Py_ssize_t i, whole = count & ~3
    for i in range(0, whole, 4):
        total = total + load(values + i)
    if whole < count:
        total = total + load_some(values + whole, count - whole)
    return sum_lanes(total)


cdef inline double largest_lane(quad x) noexcept nogil:
    cdef quad half = larger(x, high_halves(x, x))
    return lane(larger(half, odd_lanes(half, half)), 0)


cdef inline uint64_t equal_bits(const uint16_t* values, uint16_t wanted) noexcept nogil:
    """A bit for each of 64 values."""
    cdef uint64_t bits = 0
    cdef Py_ssize_t i
    for i in range(32 // SHORTS):
        bits |= mask_bits(
            equal_shorts(load_shorts(values + 2 * SHORTS * i), splat_shorts(wanted)),
            equal_shorts(load_shorts(values + 2 * SHORTS * i + SHORTS), splat_shorts(wanted)),
        ) << 2 * SHORTS * i
    return bits


cdef inline Py_ssize_t list_bits(uint64_t bits, uint32_t first, uint32_t* places, const double* pairs) noexcept nogil:
    """List the set bits' places, counted from `first`. Four at a time, past the end if need be, to branch less.

    Unless `pairs` is NULL, each place's pair is prefetched, so that the listing hides the wait for memory.
    """
    cdef Py_ssize_t i, count = count_bits(bits)
    while True:
        for i in range(4):
            places[i] = first + lowest_bit(bits | (<uint64_t>1) << 63)
            if pairs:
                prefetch(pairs + 2 * <Py_ssize_t>places[i])
            bits &= bits - 1
        if not bits:
            return count
        places += 4


# A range of shorts. Shifting its start to the signed minimum makes the test for it one compare.
cdef struct Span:
    uint16_t shift
    uint16_t limit


cdef inline Span span_of(uint16_t first, uint16_t last) noexcept nogil:
    return Span(0x8000 - first, 0x8000 + last - first)


cdef inline uint16_t first_of(Span span) noexcept nogil:
    return 0x8000 - span.shift


cdef inline shorts outside(shorts x, Span span) noexcept nogil:
    return above_signed(x + splat_shorts(span.shift), splat_shorts(span.limit))


cdef inline bint is_inside(uint16_t x, Span span) noexcept nogil:
    return <int16_t>(x + span.shift) <= <int16_t>span.limit


cdef inline void scatter(uint16_t* target, const uint32_t* rows, Py_ssize_t count, uint16_t value) noexcept nogil:
    """Set the target's value for each row. The rows' top bits are ignored."""
    cdef uint32_t[BATCH] batch
    cdef Py_ssize_t first, i, whole = count - count % BATCH
    for first in range(whole // BATCH):
        for i in range(BATCH):
            batch[i] = rows[BATCH * first + i]
        for i in range(BATCH):
            target[batch[i] & 0x7FFFFFFF] = value
    for i in range(whole, count):
        target[rows[i] & 0x7FFFFFFF] = value
