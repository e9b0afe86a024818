"""Replace each value of a tile of rows by its rank among the model's thresholds for its feature."""

from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy

from boostcore._core.kernels.compiled cimport MISSING_RANK, TILE_ROWS, Ranker, Replay
from boostcore._core.kernels.vector cimport (
    SHORTS, as_bits, count_lanes, equal, even_lanes, high_halves, inlined_void, less, load, low_halves, odd_lanes,
    quad, quad_bits, splat, splat_shorts, store_shorts,
)
from boostcore._core.matrix cimport Matrix, dense_value
from boostcore._core.memory cimport divide_up


cdef enum:
    FEW_THRESHOLDS = 16  # comparing with each of so few beats a search
    SEARCHES_AT_ONCE = 8


cdef inline void rank_sixteen(Ranker ranker, const double* values, uint16_t* ranks) noexcept nogil:
    cdef quad a = load(values), b = load(values + 4), c = load(values + 8), d = load(values + 12)
    cdef quad[4] x
    cdef quad_bits[4] counts
    cdef quad_bits packed = as_bits(splat(0))
    cdef Py_ssize_t i, threshold
    # Transposed, so that the packed counts come out in order.
    x[0], x[1] = low_halves(even_lanes(a, b), even_lanes(c, d)), low_halves(odd_lanes(a, b), odd_lanes(c, d))
    x[2], x[3] = high_halves(even_lanes(a, b), even_lanes(c, d)), high_halves(odd_lanes(a, b), odd_lanes(c, d))
    for i in range(4):
        counts[i] = ~equal(x[i], x[i]) >> 48  # MISSING_RANK for NaN, which is above no threshold
    for threshold in range(ranker.n_thresholds):
        for i in range(4):
            counts[i] = counts[i] - less(splat(ranker.thresholds[threshold]), x[i])
    for i in range(4):
        packed = packed | counts[i] << 16 * i
    memcpy(ranks, &packed, sizeof(packed))


cdef inline int bucket_of(const Ranker* ranker, double value) noexcept nogil:
    """Never falls as the value rises, however it rounds. NaN is in the first."""
    cdef double place = (value - ranker.thresholds[0]) * ranker.scale, last = ranker.n_buckets - 1
    place = place if place > 0 else 0
    return <int>(place if place < last else last)


cdef inline inlined_void search(Ranker ranker, const double* values, int count, uint16_t* ranks) noexcept nogil:
    """From buckets to ranks. The binary searches advance together, so none waits, and end on a quad of thresholds."""
    cdef Py_ssize_t[SEARCHES_AT_ONCE] below
    cdef Py_ssize_t i, half, further, span = ranker.span
    for i in range(count):
        below[i] = ranker.starts[ranks[i]]
    while span > 5:
        half = span >> 1
        for i in range(count):
            further = below[i] + half
            below[i] = further if ranker.thresholds[further - 1] < values[i] else below[i]
        span -= half
    for i in range(count):
        ranks[i] = below[i] + count_lanes(less(load(ranker.thresholds + below[i]), splat(values[i])))


cdef inline uint16_t rank_level(double code) noexcept nogil:
    return <uint16_t>code if 0 <= code < MISSING_RANK else MISSING_RANK


cdef inline uint16_t rank_value(const Ranker* ranker, double value) noexcept nogil:
    """Count the thresholds below a value."""
    if not ranker.n_thresholds:
        return rank_level(value)
    cdef uint16_t rank = bucket_of(ranker, value)
    search(ranker[0], &value, 1, &rank)
    return rank if value == value else MISSING_RANK


cdef inline void rank_values(
    Ranker ranker, const double* values, Py_ssize_t count, uint16_t* ranks
) noexcept nogil:
    cdef Py_ssize_t i, done = 0
    if 0 < ranker.n_thresholds <= FEW_THRESHOLDS:
        while done + 16 <= count:
            rank_sixteen(ranker, values + done, ranks + done)
            done += 16
    elif ranker.n_thresholds:
        done = count - count % SEARCHES_AT_ONCE
        for i in range(done):
            ranks[i] = bucket_of(&ranker, values[i])
        for i in range(done // SEARCHES_AT_ONCE):
            search(ranker, values + i * SEARCHES_AT_ONCE, SEARCHES_AT_ONCE, ranks + i * SEARCHES_AT_ONCE)
        for i in range(done):
            ranks[i] |= -<uint16_t>(values[i] != values[i])
    for i in range(done, count):
        ranks[i] = rank_value(&ranker, values[i])


cdef inline void rank_dense(const Replay* job, Py_ssize_t start, Py_ssize_t count, uint16_t* ranks) noexcept nogil:
    cdef double[TILE_ROWS] values
    cdef Matrix matrix = job.matrix
    cdef Py_ssize_t ranker, i
    for ranker in range(job.n_rankers):
        for i in range(count):
            values[i] = dense_value(&matrix, start + i, job.rankers[ranker].feature)
        if count == 1:
            ranks[ranker * job.stride] = rank_value(job.rankers + ranker, values[0])
        else:
            rank_values(job.rankers[ranker], values, count, ranks + ranker * job.stride)


cdef inline void rank_sparse(const Replay* job, Py_ssize_t start, Py_ssize_t count, uint16_t* ranks) noexcept nogil:
    cdef Py_ssize_t ranker, i, feature
    cdef int64_t at
    cdef double value
    for ranker in range(job.n_rankers):
        for i in range(divide_up(count, SHORTS)):
            store_shorts(ranks + ranker * job.stride + i * SHORTS, splat_shorts(job.zero_ranks[ranker]))
    for i in range(count):
        for at in range(job.matrix.starts[start + i], job.matrix.starts[start + i + 1]):
            feature, value = job.matrix.indices[at], (<const double*>job.matrix.values)[at]
            for ranker in range(job.first_rankers[feature], job.first_rankers[feature + 1]):
                ranks[ranker * job.stride + i] = rank_value(job.rankers + ranker, value)
