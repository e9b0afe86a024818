"""Newton steps in all the scores at once, for trees with vector leaves.

A row's hessian has `hessian` on its diagonal and -c[j] c[k] off it, where c is the row's coupling. A leaf's step w
solves (the sum of its rows' hessians + l2 I) w = -(the sum of their gradients), by conjugate gradients. With few
classes the leaf's matrix is summed first. With many, each product with it goes through the rows, so that the cost
grows with the classes and not with their square.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy, memset

from boostcore._core.kernels.vector cimport (
    add_to, larger, load, load_some, quad, quad_of, splat, store, store_some, sum_lanes,
)


cdef enum:
    ROWS_PER_TILE = 512
    MOST_CLASSES_IN_A_MATRIX = 32
    MOST_ITERATIONS = 32
    N_VECTORS = 6  # in a Solver


# Each array is (classes, rows). Without a coupling, the hessian is diagonal.
cdef struct Derivatives:
    const double* gradient
    const double* hessian
    const double* coupling
    Py_ssize_t n_classes
    Py_ssize_t n_rows


cdef struct Projection:
    Derivatives of
    const double* direction
    double* gradient
    double* hessian


cdef struct Leaves:
    Derivatives of
    const double* weights  # of the rows, or NULL
    const uint16_t* leaf_of_row
    Py_ssize_t n_leaves
    double l2
    Py_ssize_t width  # the classes, padded to whole quads
    double* sums  # (classes, leaves, 2): the gradient and the hessian
    # The rows' couplings, each times the root of its weight, sorted by leaf. Rows of zeros pad a leaf to a
    # multiple of four.
    double* couplings
    const int64_t* places  # each row's there
    const int64_t* starts  # each leaf's first row there
    double* scratch
    Py_ssize_t scratch_size  # for each thread
    double* steps  # (leaves, classes)


cdef inline void project_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    """The first and second derivatives along a direction."""
    cdef Projection job = (<Projection*>context)[0]
    cdef Py_ssize_t start = index * ROWS_PER_TILE, count = min(<Py_ssize_t>ROWS_PER_TILE, job.of.n_rows - start)
    cdef Py_ssize_t k, i, at
    cdef double[ROWS_PER_TILE] slopes, curvatures, couplings
    cdef quad v, moved
    for i in range(0, count, 4):
        store(slopes + i, splat(0))
        store(curvatures + i, splat(0))
        store(couplings + i, splat(0))
    for k in range(job.of.n_classes):
        at, v = k * job.of.n_rows + start, splat(job.direction[k])
        for i in range(0, count, 4):
            moved = v * load_some(job.of.coupling + at + i, count - i) if job.of.coupling else splat(0)
            add_to(slopes + i, v * load_some(job.of.gradient + at + i, count - i))
            add_to(curvatures + i, v * v * load_some(job.of.hessian + at + i, count - i) + moved * moved)
            add_to(couplings + i, moved)
    for i in range(0, count, 4):
        moved = load(couplings + i)
        store_some(job.gradient + start + i, load(slopes + i), count - i)
        store_some(job.hessian + start + i, larger(splat(0), load(curvatures + i) - moved * moved), count - i)


cdef inline void sum_class(void* context, Py_ssize_t k, int thread) noexcept nogil:
    cdef Leaves job = (<Leaves*>context)[0]
    cdef const double* gradient = job.of.gradient + k * job.of.n_rows
    cdef const double* hessian = job.of.hessian + k * job.of.n_rows
    cdef double* sums = job.sums + 2 * k * job.n_leaves
    cdef double* leaf
    cdef double weight
    cdef Py_ssize_t row
    memset(sums, 0, 2 * job.n_leaves * sizeof(double))
    for row in range(job.of.n_rows):
        leaf, weight = sums + 2 * job.leaf_of_row[row], job.weights[row] if job.weights else 1
        leaf[0], leaf[1] = leaf[0] + weight * gradient[row], leaf[1] + weight * hessian[row]


cdef inline void sort_couplings(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Leaves job = (<Leaves*>context)[0]
    cdef Py_ssize_t n_rows = job.of.n_rows, start = index * ROWS_PER_TILE, stop = min(n_rows, start + ROWS_PER_TILE)
    cdef Py_ssize_t row, k, left
    cdef const double* c
    cdef quad four
    for k in range(0, job.width, 4):
        left = job.of.n_classes - k
        for row in range(start, stop):
            c = job.of.coupling + k * n_rows + row
            four = quad_of(
                c[0], c[n_rows] if left > 1 else 0, c[2 * n_rows] if left > 2 else 0, c[3 * n_rows] if left > 3 else 0
            )
            if job.weights:
                four = four * splat(sqrt(job.weights[row]))
            store(job.couplings + job.places[row] * job.width + k, four)


# One leaf's equations, as (diagonal - the sum over rows of c c') step = residual.
cdef struct Solver:
    Py_ssize_t width
    const double* rows
    Py_ssize_t n_rows
    double* matrix  # the sum of c c', or NULL to go through the rows
    double* diagonal
    double* preconditioner
    double* step
    double* residual
    double* direction
    double* product


cdef inline double dot(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    cdef quad total = splat(0)
    cdef Py_ssize_t k
    for k in range(0, width, 4):
        total = total + load(a + k) * load(b + k)
    return sum_lanes(total)


cdef inline void add_scaled(double* target, const double* values, double scale, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(0, width, 4):
        add_to(target + k, splat(scale) * load(values + k))


cdef inline void add_four_rows(
    double* target, const double* rows, const double* scales, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t width
) noexcept nogil:
    """From column `first` on, add four adjacent rows, each times one of the scales that lie `stride` apart."""
    cdef quad a = splat(scales[0]), b = splat(scales[stride])
    cdef quad c = splat(scales[2 * stride]), d = splat(scales[3 * stride])
    cdef Py_ssize_t k
    for k in range(first, width, 4):
        add_to(
            target + k,
            (a * load(rows + k) + b * load(rows + width + k))
            + (c * load(rows + 2 * width + k) + d * load(rows + 3 * width + k)),
        )


cdef inline void sum_matrix(const Solver* solver, Py_ssize_t n_classes) noexcept nogil:
    cdef Py_ssize_t row, j, k, width = solver.width
    cdef double* matrix = solver.matrix
    cdef const double* rows
    memset(matrix, 0, width * width * sizeof(double))
    for row in range(0, solver.n_rows, 4):
        rows = solver.rows + row * width
        for j in range(n_classes):
            add_four_rows(matrix + j * width, rows, rows + j, width, j & ~3, width)
    for j in range(n_classes):
        solver.diagonal[j] = matrix[j * width + j]
        for k in range(j & ~3):
            matrix[j * width + k] = matrix[k * width + j]


cdef inline void sum_squares(const Solver* solver) noexcept nogil:
    cdef Py_ssize_t row, k
    cdef quad c
    for row in range(solver.n_rows):
        for k in range(0, solver.width, 4):
            c = load(solver.rows + row * solver.width + k)
            add_to(solver.diagonal + k, c * c)


cdef inline void multiply(const Solver* solver) noexcept nogil:
    """Set the product of the leaf's hessian and the direction."""
    cdef Py_ssize_t i, k, width = solver.width
    cdef double[4] scales
    cdef const double* rows
    for k in range(0, width, 4):
        store(solver.product + k, load(solver.diagonal + k) * load(solver.direction + k))
    for i in range(0, width if solver.matrix else solver.n_rows, 4):
        rows = (<const double*>solver.matrix if solver.matrix else solver.rows) + i * width
        for k in range(4):
            scales[k] = -(solver.direction[i + k] if solver.matrix else dot(rows + k * width, solver.direction, width))
        add_four_rows(solver.product, rows, scales, 1, 0, width)


cdef inline double turn_direction(const Solver* solver, double last_size) noexcept nogil:
    """Point the direction along the preconditioned residual, conjugate to the last. Return the residual's size."""
    cdef Py_ssize_t k
    for k in range(0, solver.width, 4):
        store(solver.product + k, load(solver.residual + k) * load(solver.preconditioner + k))
    cdef double size = dot(solver.residual, solver.product, solver.width)
    for k in range(0, solver.width, 4):
        store(solver.direction + k, load(solver.product + k) + splat(size / last_size) * load(solver.direction + k))
    return size


cdef inline void solve(const Solver* solver) noexcept nogil:
    cdef double curvature, size = turn_direction(solver, 1)
    # The size is a square. Products with a summed matrix cost so little that they may go on for longer.
    cdef double small_enough = size * (1e-16 if solver.matrix else 1e-6)
    cdef int _
    for _ in range(MOST_ITERATIONS):
        if size <= small_enough:
            return
        multiply(solver)
        curvature = dot(solver.direction, solver.product, solver.width)
        if curvature <= 0:
            return
        add_scaled(solver.step, solver.direction, size / curvature, solver.width)
        add_scaled(solver.residual, solver.product, -size / curvature, solver.width)
        size = turn_direction(solver, size)


cdef inline void solve_leaf(void* context, Py_ssize_t leaf, int thread) noexcept nogil:
    cdef const Leaves* job = <Leaves*>context
    cdef Py_ssize_t k, width = job.width
    cdef double* at = job.scratch + thread * job.scratch_size
    cdef const double* sums
    cdef double curvature
    cdef Solver solver = Solver(
        width, job.couplings + job.starts[leaf] * width, job.starts[leaf + 1] - job.starts[leaf], NULL,
        at, at + width, at + 2 * width, at + 3 * width, at + 4 * width, at + 5 * width,
    )
    memset(at, 0, N_VECTORS * width * sizeof(double))
    if width <= MOST_CLASSES_IN_A_MATRIX:
        solver.matrix = at + N_VECTORS * width
        sum_matrix(&solver, job.of.n_classes)
    else:
        sum_squares(&solver)
    for k in range(job.of.n_classes):
        sums = job.sums + 2 * (k * job.n_leaves + leaf)
        # The last term keeps the hessian positive through the rounding of the squares that cancel.
        curvature = sums[1] + job.l2 + 1e-12 * solver.diagonal[k]
        solver.diagonal[k] += curvature
        solver.preconditioner[k] = 1 / curvature if curvature > 1e-150 else 0
        solver.residual[k] = -sums[0]
    solve(&solver)
    memcpy(job.steps + leaf * job.of.n_classes, solver.step, job.of.n_classes * sizeof(double))
