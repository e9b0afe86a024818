"""Softmax of class-major scores, fused with the terms that losses derive from it."""

from libc.stdint cimport int32_t

from boostcore._core.kernels.elementary cimport Reduced, exp_of, log1p_quad, log_quad, reduce_argument
from boostcore._core.kernels.vector cimport (
    add_to, choose, equal, larger, less, load, load_some, prefetch, quad, quad_bits, smaller, splat, store, store_some,
)


cdef enum:
    TILE = 256  # rows worked on together
    ROWS_PER_TASK = 4 * TILE


# Outputs may be NULL. Each is (classes, rows) but `losses`; all but `probabilities` need labels.
cdef struct Softmax:
    const double* scores
    const int32_t* labels
    Py_ssize_t n_classes
    Py_ssize_t n_rows
    double* losses  # -log p of the row's label
    double* probabilities
    double* gradients  # p - 1 for the row's label, else p
    double* hessians  # p (1 - p); given if and only if the gradients are


cdef struct Tile:
    Reduced[TILE >> 2] reduced
    double[TILE] tops  # each row's largest score
    double[TILE] rests  # its sum of exp(score - top), less the top's own 1
    double[TILE] ties  # classes at the top, less one
    double[TILE] inverses
    double[TILE] labels
    Py_ssize_t start
    Py_ssize_t count


cdef inline void find_tops(const Softmax* job, Tile* tile) noexcept nogil:
    cdef const double* scores = job.scores + tile.start
    cdef Py_ssize_t _, i, count = tile.count
    for i in range(0, count, 4):
        store(tile.tops + i, load_some(scores + i, count - i))
        store(tile.rests + i, splat(0))
        store(tile.ties + i, splat(-1))
    for _ in range(1, job.n_classes):
        scores += job.n_rows
        for i in range(0, count, 4):
            store(tile.tops + i, larger(load(tile.tops + i), load_some(scores + i, count - i)))


cdef inline void exponentiate(const Softmax* job, Tile* tile, double* out) noexcept nogil:
    """The top class stays out of the sum, which keeps 1 - p accurate however near p is to 1."""
    cdef Py_ssize_t k, i, at, count = tile.count
    cdef const double* scores = job.scores
    cdef const double* hessians = job.hessians
    cdef quad gap, power, zero = splat(0)
    cdef quad_bits is_top
    for k in range(job.n_classes):
        at = k * job.n_rows + tile.start
        for i in range(0, count, 4):
            gap = load_some(scores + at + i, count - i) - load(tile.tops + i)
            tile.reduced[i >> 2] = reduce_argument(gap)
        for i in range(0, count, 4):
            # Each class is a short stream of its own, too many and too short for the processor to foresee.
            prefetch(scores + at + i + TILE)
            if out:
                prefetch(out + at + i + TILE)
            if hessians:
                prefetch(hessians + at + i)
            power = exp_of(&tile.reduced[i >> 2])
            is_top = equal(power, splat(1))
            add_to(tile.rests + i, choose(is_top, zero, power))
            add_to(tile.ties + i, choose(is_top, splat(1), zero))
            if out:
                store_some(out + at + i, power, count - i)
    for i in range(0, count, 4):
        add_to(tile.rests + i, load(tile.ties + i))
        store(tile.inverses + i, splat(1) / (splat(1) + load(tile.rests + i)))


cdef inline void exponentiate_two(const Softmax* job, Tile* tile, double* out) noexcept nogil:
    """Of two classes, only the lower needs an exp. Finite scores get the same bits as from `exponentiate`."""
    cdef Py_ssize_t i, count = tile.count, n_rows = job.n_rows
    cdef const double* scores = job.scores + tile.start
    cdef quad first, second, power, one = splat(1)
    cdef quad_bits first_is_lower
    for i in range(0, count, 4):
        first, second = load_some(scores + i, count - i), load_some(scores + n_rows + i, count - i)
        store(tile.tops + i, larger(first, second))
        tile.reduced[i >> 2] = reduce_argument(smaller(second, first) - larger(first, second))
    for i in range(0, count, 4):
        store(tile.rests + i, exp_of(&tile.reduced[i >> 2]))
    for i in range(0, count, 4):
        power = load(tile.rests + i)
        store(tile.inverses + i, one / (one + power))
        if out:
            first_is_lower = less(load_some(scores + i, count - i), load(tile.tops + i))
            store_some(out + tile.start + i, choose(first_is_lower, power, one), count - i)
            store_some(out + tile.start + n_rows + i, choose(first_is_lower, one, power), count - i)


cdef inline void write_losses(const Softmax* job, Tile* tile) noexcept nogil:
    cdef double* losses = job.losses + tile.start
    cdef const double* scores = job.scores + tile.start
    cdef const int32_t* labels = job.labels + tile.start
    cdef Py_ssize_t i, count = tile.count, n_rows = job.n_rows
    for i in range(count):
        tile.tops[i] -= scores[labels[i] * n_rows + i]
    for i in range(0, count, 4):
        store_some(losses + i, load(tile.tops + i) + log1p_quad(load(tile.rests + i)), count - i)


cdef inline void normalise(Softmax job, Tile* tile, const double* powers) noexcept nogil:
    cdef Py_ssize_t k, i, at, count = tile.count
    cdef quad power, p, others, label, one = splat(1)
    if job.gradients:
        for i in range(count):
            tile.labels[i] = job.labels[tile.start + i]
    for k in range(job.n_classes):
        at, label = k * job.n_rows + tile.start, splat(k)
        for i in range(0, count, 4):
            power = load_some(powers + at + i, count - i)
            p = power * load(tile.inverses + i)
            if job.probabilities:
                store_some(job.probabilities + at + i, p, count - i)
            if job.gradients:
                others = (load(tile.rests + i) + (one - power)) * load(tile.inverses + i)
                store_some(job.hessians + at + i, p * others, count - i)
                p = choose(equal(load(tile.labels + i), label), -others, p)
                store_some(job.gradients + at + i, p, count - i)


cdef inline void softmax_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Softmax* job = <Softmax*>context
    cdef double* powers = job.gradients if job.gradients else job.probabilities
    cdef Py_ssize_t stop = min(job.n_rows, (index + 1) * ROWS_PER_TASK)
    cdef Tile tile
    tile.start = index * ROWS_PER_TASK
    while tile.start < stop:
        tile.count = min(<Py_ssize_t>TILE, stop - tile.start)
        if job.n_classes == 2:
            exponentiate_two(job, &tile, powers)
        else:
            find_tops(job, &tile)
            exponentiate(job, &tile, powers)
        if job.losses:
            write_losses(job, &tile)
        if powers:
            normalise(job[0], &tile, powers)
        tile.start += TILE


cdef struct Argmax:
    const double* scores
    Py_ssize_t n_classes
    Py_ssize_t n_rows
    int32_t* out


cdef inline void argmax_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Argmax job = (<Argmax*>context)[0]
    cdef Py_ssize_t start = index * ROWS_PER_TASK, count = min(<Py_ssize_t>ROWS_PER_TASK, job.n_rows - start), k, i
    cdef double[ROWS_PER_TASK] tops, classes
    cdef quad score
    for k in range(job.n_classes):
        for i in range(0, count, 4):
            score = load_some(job.scores + k * job.n_rows + start + i, count - i)
            store(classes + i, choose(less(load(tops + i), score), splat(k), load(classes + i)) if k else splat(0))
            store(tops + i, larger(load(tops + i), score) if k else score)
    for i in range(count):
        job.out[start + i] = <int32_t>classes[i]


cdef enum:
    VALUES_PER_TASK = 32 * TILE


cdef struct Elementwise:
    const double* values
    double* out
    Py_ssize_t count


cdef inline void exp_values(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Elementwise job = (<Elementwise*>context)[0]
    cdef Py_ssize_t i, count, start = index * VALUES_PER_TASK, stop = min(job.count, start + VALUES_PER_TASK)
    cdef Tile tile
    while start < stop:
        count = min(<Py_ssize_t>TILE, stop - start)
        for i in range(0, count, 4):
            tile.reduced[i >> 2] = reduce_argument(load_some(job.values + start + i, count - i))
        for i in range(0, count, 4):
            store_some(job.out + start + i, exp_of(&tile.reduced[i >> 2]), count - i)
        start += TILE


cdef inline void log_values(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Elementwise job = (<Elementwise*>context)[0]
    cdef Py_ssize_t i, stop = min(job.count, (index + 1) * VALUES_PER_TASK)
    for i in range(index * VALUES_PER_TASK, stop, 4):
        store_some(job.out + i, log_quad(load_some(job.values + i, stop - i)), stop - i)
