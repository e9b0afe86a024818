"""A stable radix sort of doubles that carries row numbers along."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore._core.kernels.vector cimport BATCH, inlined_void
from boostcore._core.memory cimport Arena


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t)
    int trailing_zeros "__builtin_ctzll"(uint64_t)


cdef struct Keyed:
    uint64_t* keys
    uint32_t* rows


cdef inline Keyed allocate_keyed(Py_ssize_t count, Arena arena) except *:
    return Keyed(
        <uint64_t*>arena.reserve(count, sizeof(uint64_t)), <uint32_t*>arena.reserve(count, sizeof(uint32_t))
    )


cdef inline uint64_t key_of(double value) noexcept nogil:
    """An integer that sorts as the value does, with every NaN last."""
    cdef uint64_t bits = 0
    memcpy(&bits, &value, 8)
    if value != value:
        return ~(<uint64_t>0)
    return bits ^ (-(bits >> 63) | (<uint64_t>1) << 63)


cdef inline double value_of(uint64_t key) noexcept nogil:
    cdef double value = 0
    key ^= ((key >> 63) - 1) | (<uint64_t>1) << 63
    memcpy(&value, &key, 8)
    return value


cdef inline void insertion_sort(Keyed items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, hole
    cdef uint64_t key
    cdef uint32_t row
    for i in range(1, count):
        key, row, hole = items.keys[i], items.rows[i], i
        while hole and items.keys[hole - 1] > key:
            items.keys[hole], items.rows[hole] = items.keys[hole - 1], items.rows[hole - 1]
            hole -= 1
        items.keys[hole], items.rows[hole] = key, row


cdef inline inlined_void count_batch(
    const uint64_t* keys, Py_ssize_t size, int shift, uint64_t mask, uint32_t* counts
) noexcept nogil:
    cdef uint64_t[BATCH] digits
    cdef Py_ssize_t i
    for i in range(size):
        digits[i] = keys[i] >> shift & mask
    for i in range(size):
        counts[digits[i]] += 1


cdef inline inlined_void place_batch(
    Keyed source, Py_ssize_t first, Py_ssize_t size, int shift, uint64_t mask, uint32_t* offsets, Keyed target
) noexcept nogil:
    cdef uint64_t[BATCH] keys
    cdef uint32_t[BATCH] rows, places
    cdef Py_ssize_t i
    for i in range(size):
        keys[i], rows[i] = source.keys[first + i], source.rows[first + i]
    for i in range(size):
        places[i] = offsets[keys[i] >> shift & mask]
        offsets[keys[i] >> shift & mask] = places[i] + 1
    for i in range(size):
        target.keys[places[i]], target.rows[places[i]] = keys[i], rows[i]


cdef inline void sort_by_digit(
    Keyed source, Keyed target, Py_ssize_t count, int shift, int bits
) noexcept nogil:
    cdef uint32_t[2048] offsets
    cdef uint32_t at = 0, size
    cdef uint64_t mask = (1 << bits) - 1
    cdef Py_ssize_t i, whole = count - count % BATCH
    memset(offsets, 0, sizeof(uint32_t) << bits)
    for i in range(whole // BATCH):
        count_batch(source.keys + BATCH * i, BATCH, shift, mask, offsets)
    count_batch(source.keys + whole, count - whole, shift, mask, offsets)
    for i in range(1 << bits):
        size = offsets[i]
        offsets[i] = at
        at += size
    for i in range(whole // BATCH):
        place_batch(source, BATCH * i, BATCH, shift, mask, offsets, target)
    place_batch(source, whole, count - whole, shift, mask, offsets, target)


cdef inline void radix_sort(Keyed items, Keyed spare, Py_ssize_t count) noexcept nogil:
    """Sort by the top three digits that vary, then sort each run that they leave tied."""
    cdef uint64_t varying = 0
    cdef Py_ssize_t i, run_start = 0
    if count < 48:
        insertion_sort(items, count)
        return
    for i in range(count):
        varying |= items.keys[i] ^ items.keys[0]
    if not varying:
        return
    cdef int bits = 11 if count > 2048 else 8
    cdef int top = 64 - leading_zeros(varying)
    cdef int bottom = max(trailing_zeros(varying), top - 3 * bits)
    cdef int shift = bottom
    cdef Keyed source = items, target = spare
    while shift < top:
        sort_by_digit(source, target, count, shift, bits)
        source, target = target, source
        shift += bits
    if source.keys != items.keys:
        memcpy(items.keys, source.keys, count * sizeof(uint64_t))
        memcpy(items.rows, source.rows, count * sizeof(uint32_t))
    if bottom == trailing_zeros(varying):
        return
    for i in range(1, count + 1):
        if i == count or items.keys[i] >> bottom != items.keys[run_start] >> bottom:
            if i - run_start > 1:
                radix_sort(Keyed(items.keys + run_start, items.rows + run_start), spare, i - run_start)
            run_start = i
