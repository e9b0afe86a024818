"""Threaded arithmetic on class-major scores, with the same bits on every processor."""

from libc.stdint cimport int32_t, uint64_t

from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.growth cimport scramble
from boostcore._core.kernels.softmax cimport ROWS_PER_TASK, VALUES_PER_TASK, Argmax, Elementwise, Softmax
from boostcore._core.kernels.vector cimport sum_of
from boostcore._core.memory cimport divide_up
from boostcore._core.team cimport Task, Team


cdef double* start_of(double[:, ::1] array, const double[:, ::1] scores) except? NULL:
    if array is None:
        return NULL
    if array.shape[0] != scores.shape[0] or array.shape[1] != scores.shape[1]:
        raise ValueError("an output's shape differs from the scores'")
    return &array[0, 0]


cdef int check_labels(const int32_t[::1] labels, Py_ssize_t n_rows, Py_ssize_t n_classes) except -1:
    cdef Py_ssize_t row
    cdef unsigned int largest = 0
    if labels is None or len(labels) != n_rows:
        raise ValueError("there must be a label for each column of the scores")
    cdef const int32_t* codes = &labels[0]
    for row in range(n_rows):
        largest = max(largest, <unsigned int>codes[row])
    if largest >= n_classes:
        raise ValueError(f"labels must run from 0 to {n_classes - 1}")
    return 0


def softmax(
    Team team not None, const double[:, ::1] scores not None, const int32_t[::1] labels=None,
    double[::1] losses=None, double[:, ::1] probabilities=None, double[:, ::1] gradients=None,
    double[:, ::1] hessians=None,
):
    """Fill whichever outputs are given; kernels/softmax.pxd defines them."""
    cdef Softmax job = Softmax(
        &scores[0, 0], NULL, scores.shape[0], scores.shape[1], NULL,
        start_of(probabilities, scores), start_of(gradients, scores), start_of(hessians, scores),
    )
    if not job.n_classes or (gradients is None) != (hessians is None):
        raise ValueError("softmax needs a class, and gives gradients and hessians only together")
    if losses is not None or gradients is not None:
        check_labels(labels, job.n_rows, job.n_classes)
        job.labels = &labels[0]
    if losses is not None:
        if len(losses) != job.n_rows:
            raise ValueError("there must be a loss for each column of the scores")
        job.losses = &losses[0]
    team.run(kernels().softmax_rows, &job, divide_up(job.n_rows, ROWS_PER_TASK), 8. * job.n_rows * job.n_classes)


def argmax(Team team not None, const double[:, ::1] scores not None, int32_t[::1] out not None):
    """The first class with the largest score in each column."""
    if not scores.shape[0] or len(out) != scores.shape[1]:
        raise ValueError("argmax needs a class, and an output for each column of the scores")
    cdef Argmax job = Argmax(&scores[0, 0], scores.shape[0], scores.shape[1], &out[0])
    team.run(kernels().argmax_rows, &job, divide_up(job.n_rows, ROWS_PER_TASK), job.n_rows * job.n_classes)


cdef int map_values(Task kernel, Team team, const double[::1] values, double[::1] out) except -1:
    if len(values) != len(out):
        raise ValueError("the output's length differs from the values'")
    cdef Elementwise job = Elementwise(&values[0], &out[0], len(values))
    return team.run(kernel, &job, divide_up(job.count, VALUES_PER_TASK), 3. * job.count)


def exp(Team team not None, const double[::1] values not None, double[::1] out not None):
    map_values(kernels().exp_values, team, values, out)


def log(Team team not None, const double[::1] values not None, double[::1] out not None):
    map_values(kernels().log_values, team, values, out)


cdef enum:
    FEWEST_SHARED = 20_000  # values in a sum


cdef inline Py_ssize_t first_half(Py_ssize_t count) noexcept nogil:
    return count // 8 * 4


cdef double sum_by_halves(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t half = first_half(count)
    if count <= 256:
        return sum_of(values, count)
    return sum_by_halves(values, half) + sum_by_halves(values + half, count - half)


cdef struct Eighths:
    const double* values
    Py_ssize_t count
    double[8] sums


cdef void sum_eighth(void* context, Py_ssize_t index, int thread) noexcept nogil:
    """The index's bits say which half to take, three times over."""
    cdef Eighths* job = <Eighths*>context
    cdef Py_ssize_t bit, half, start = 0, count = job.count
    for bit in range(2, -1, -1):
        half = first_half(count)
        start, count = (start + half, count - half) if index >> bit & 1 else (start, half)
    job.sums[index] = sum_by_halves(job.values + start, count)


def sum_all(Team team not None, const double[::1] values not None):
    """Threads share a long sum in the same order, so that each reads the rows that are in its own cache."""
    cdef Eighths job
    cdef double* sums = job.sums
    job.values, job.count = &values[0], len(values)
    if job.count < FEWEST_SHARED:
        return sum_by_halves(job.values, job.count)
    team.run(sum_eighth, &job, 8, job.count)
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


def sum_rows(const double[:, ::1] values not None, double[::1] out not None):
    """Sum each row, in an order that depends on its length alone."""
    cdef Py_ssize_t row
    if len(out) != values.shape[0]:
        raise ValueError("there must be an output for each row")
    for row in range(len(out)):
        out[row] = sum_by_halves(&values[row, 0], values.shape[1])


def hash_counters(uint64_t seed, uint64_t stream, uint64_t[::1] out not None):
    """Fill `out` with random words, no two of them equal."""
    cdef Py_ssize_t i
    for i in range(len(out)):
        out[i] = scramble(scramble(seed, stream), i)
