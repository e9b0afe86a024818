"""Linear equations: of vector leaves, whose method is in kernels/newton.pxd, and of ridge regression."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy, memset

from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.newton cimport (
    MOST_CLASSES_IN_A_MATRIX, N_VECTORS, ROWS_PER_TILE, Derivatives, Leaves, Projection, add_scaled, dot,
)
from boostcore._core.memory cimport Arena, divide_up, round_up
from boostcore._core.team cimport Team


cdef bint has_shape(const double[:, ::1] array, const Derivatives* of) noexcept:
    return array.shape[0] == of.n_classes and array.shape[1] == of.n_rows


cdef Derivatives view_derivatives(
    const double[:, ::1] gradient, const double[:, ::1] hessian, const double[:, ::1] coupling
) except *:
    cdef Derivatives of = Derivatives(&gradient[0, 0], &hessian[0, 0], NULL, gradient.shape[0], gradient.shape[1])
    if not has_shape(hessian, &of) or coupling is not None and not has_shape(coupling, &of):
        raise ValueError(f"the statistics must all have shape {of.n_classes, of.n_rows}")
    if coupling is not None:
        of.coupling = &coupling[0, 0]
    return of


def project(
    Team team not None, const double[::1] direction not None, const double[:, ::1] gradient not None,
    const double[:, ::1] hessian not None, const double[:, ::1] coupling,
):
    """Each row's gradient and hessian along the direction, of shape (2, 1, rows)."""
    cdef Derivatives of = view_derivatives(gradient, hessian, coupling)
    if len(direction) != of.n_classes:
        raise ValueError(f"a direction needs a number for each of the {of.n_classes} scores")
    cdef double[:, :, ::1] out = np.empty((2, 1, of.n_rows))
    cdef Projection job = Projection(of, &direction[0], &out[0, 0, 0], &out[1, 0, 0])
    team.run(kernels().project_rows, &job, divide_up(of.n_rows, ROWS_PER_TILE), 2. * of.n_rows * of.n_classes)
    return out.base


def solve_leaves(
    Team team not None, const uint16_t[::1] leaf_of_row not None, const double[::1] weights, double l2,
    const double[:, ::1] gradient not None, const double[:, ::1] hessian not None, const double[:, ::1] coupling,
    double[:, ::1] steps not None,
):
    """Fill `steps`, of shape (leaves, classes), with each leaf's Newton step."""
    cdef Arena arena = Arena()
    cdef Leaves job
    job.of = view_derivatives(gradient, hessian, coupling)
    cdef Py_ssize_t n_rows = job.of.n_rows, n_classes = job.of.n_classes
    if len(leaf_of_row) != n_rows or weights is not None and len(weights) != n_rows or steps.shape[1] != n_classes:
        raise ValueError("the tree was grown on other rows")
    job.weights = NULL
    if weights is not None:
        job.weights = &weights[0]
    job.leaf_of_row, job.n_leaves, job.l2, job.steps = &leaf_of_row[0], steps.shape[0], l2, &steps[0, 0]
    job.width = round_up(n_classes, 4)
    job.sums = <double*>arena.reserve(2 * n_classes * job.n_leaves, sizeof(double))
    job.scratch_size = round_up(job.width * (N_VECTORS + MOST_CLASSES_IN_A_MATRIX), 16)
    job.scratch = <double*>arena.reserve(team.pool.n_threads * job.scratch_size, sizeof(double))
    place_rows(&job, arena)
    cdef double cycles = 2. * n_rows * n_classes
    team.run(kernels().sum_class, &job, n_classes, cycles)
    if job.of.coupling:
        team.run(kernels().sort_couplings, &job, divide_up(n_rows, ROWS_PER_TILE), cycles)
    team.run(kernels().solve_leaf, &job, job.n_leaves, 2 * cycles)


cdef int place_rows(Leaves* job, Arena arena) except -1:
    """Give each row its place among the couplings. Without any, the leaves have no rows there."""
    cdef int64_t* starts = <int64_t*>arena.zeros(job.n_leaves + 1, sizeof(int64_t))
    cdef int64_t* ends = <int64_t*>arena.zeros(job.n_leaves, sizeof(int64_t))
    cdef int64_t* places = <int64_t*>arena.reserve(job.of.n_rows, sizeof(int64_t))
    cdef Py_ssize_t row, leaf
    for row in range(job.of.n_rows):
        leaf = job.leaf_of_row[row]
        if leaf >= job.n_leaves:
            raise ValueError("a row is in a leaf that the tree lacks")
        places[row] = ends[leaf]
        ends[leaf] += job.of.coupling != NULL
    for leaf in range(job.n_leaves):
        starts[leaf + 1] = starts[leaf] + round_up(ends[leaf], 4)
        ends[leaf] += starts[leaf]
    for row in range(job.of.n_rows):
        places[row] += starts[job.leaf_of_row[row]]
    job.couplings = <double*>arena.reserve(starts[job.n_leaves] * job.width, sizeof(double))
    for leaf in range(job.n_leaves):
        memset(job.couplings + ends[leaf] * job.width, 0, (starts[leaf + 1] - ends[leaf]) * job.width * sizeof(double))
    job.starts, job.places = starts, places
    return 0


def solve_ridge(const double[:, ::1] table not None, const double[::1] penalties not None):
    """Regress the table's last row on its others, with each positive penalty.

    For each penalty, return the coefficients, the leave-one-out squared error, and how far leaving out each of the
    table's columns moves its fitted value.
    """
    cdef Py_ssize_t n = table.shape[0] - 1, width = round_up(table.shape[1], 4), j, k, trial
    cdef double[:, ::1] padded = np.pad(table, ((0, 0), (0, width - table.shape[1])))
    cdef double[:, ::1] gram = np.empty((n, n)), lower = np.empty((n, n)), whitened = np.empty((n + 2, width))
    cdef double[:, ::1] coefficients = np.empty((len(penalties), n))
    cdef double[:, ::1] moves = np.empty((len(penalties), width))
    cdef double[::1] errors = np.empty(len(penalties))
    with nogil:
        for j in range(n):
            for k in range(j + 1):
                gram[j, k] = dot(&padded[j, 0], &padded[k, 0], width)
        for trial in range(penalties.shape[0]):
            factorise(gram, penalties[trial], lower)
            errors[trial] = regress(padded, lower, whitened, &coefficients[trial, 0])
            moves[trial, :] = whitened[n + 1, :]
    return coefficients.base, errors.base, moves.base[:, : table.shape[1]]


cdef void factorise(const double[:, ::1] gram, double penalty, double[:, ::1] lower) noexcept nogil:
    """The Cholesky factor of gram + penalty I."""
    cdef Py_ssize_t i, j, k
    cdef double rest
    for j in range(gram.shape[0]):
        for k in range(j + 1):
            rest = gram[j, k]
            for i in range(k):
                rest -= lower[j, i] * lower[k, i]
            lower[j, k] = rest / lower[k, k] if k < j else sqrt(max(rest, 0.) + penalty)


cdef double regress(
    const double[:, ::1] table, const double[:, ::1] lower, double[:, ::1] whitened, double* coefficients
) noexcept nogil:
    """Return the error, and leave the moves in the last row of `whitened`."""
    cdef Py_ssize_t n = lower.shape[0], width = table.shape[1], i, j, k
    cdef double* residuals = &whitened[n, 0]
    cdef double* leverages = &whitened[n + 1, 0]
    cdef double* row
    memcpy(residuals, &table[n, 0], width * sizeof(double))
    memset(leverages, 0, width * sizeof(double))
    for j in range(n):
        row = &whitened[j, 0]
        memcpy(row, &table[j, 0], width * sizeof(double))
        for k in range(j):
            add_scaled(row, &whitened[k, 0], -lower[j, k], width)
        for i in range(width):
            row[i] *= 1 / lower[j, j]
            leverages[i] += row[i] * row[i]
        coefficients[j] = dot(row, &table[n, 0], width)
        add_scaled(residuals, row, -coefficients[j], width)
    for j in reversed(range(n)):
        coefficients[j] /= lower[j, j]
        for k in range(j):
            coefficients[k] -= lower[j, k] * coefficients[j]
    for i in range(width):  # the centring has a leverage too, without which exact fits would look best
        residuals[i] /= max(1 - 1. / width - leverages[i], 1e-9)
        leverages[i] *= -residuals[i]
    return dot(residuals, residuals, width)
