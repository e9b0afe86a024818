"""Add trees' leaf values to scores. Training and prediction share this, so their scores have the same bits."""

from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memcpy

from boostcore._core.kernels.growth cimport Grown
from boostcore._core.kernels.vector cimport add_to, load, quad, quad_of, store


cdef enum:
    UPDATE_ROWS = 1024


# As records.TREE.
cdef packed struct TreeShape:
    int32_t n_leaves
    int32_t width  # values in a leaf
    int32_t output  # the score that a leaf's first value is added to
    int32_t base  # the score that it is also taken from, or -1


cdef struct Update:
    const double* scores
    double* out  # may be `scores`
    Py_ssize_t n_outputs
    Py_ssize_t n_rows
    Py_ssize_t n_trees
    const TreeShape* shapes
    const double* values  # tree by tree, and in a tree output by output
    const Grown* trees


cdef inline void add_column(
    const double* values, const uint16_t* leaves, Py_ssize_t count, double* raised, double* lowered
) noexcept nogil:
    cdef Py_ssize_t i, whole = count & ~3
    cdef quad value
    for i in range(0, whole, 4):
        value = quad_of(values[leaves[i]], values[leaves[i + 1]], values[leaves[i + 2]], values[leaves[i + 3]])
        add_to(raised + i, value)
        if lowered:
            store(lowered + i, load(lowered + i) - value)
    for i in range(whole, count):
        raised[i] += values[leaves[i]]
        if lowered:
            lowered[i] -= values[leaves[i]]


cdef inline bint is_all_zero(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if values[i] != 0:
            return False
    return True


cdef inline void add_tree(
    TreeShape shape, const double* values, const uint16_t* leaves, Py_ssize_t count, double* scores,
    Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t column
    cdef double* lowered = scores + shape.base * stride if shape.base >= 0 else NULL
    for column in range(shape.width):
        if shape.width == 1 or not is_all_zero(values, shape.n_leaves):
            add_column(values, leaves, count, scores + (shape.output + column) * stride, lowered)
        values += shape.n_leaves


cdef inline void copy_scores(
    double* target, const double* scores, Py_ssize_t count, Py_ssize_t n_outputs, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t output
    for output in range(n_outputs):
        memcpy(target + output * stride, scores + output * stride, count * sizeof(double))


cdef inline void update_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Update* job = <Update*>context
    cdef Py_ssize_t start = index * UPDATE_ROWS, count = min(<Py_ssize_t>UPDATE_ROWS, job.n_rows - start), tree
    cdef const double* values = job.values
    if job.out != job.scores:
        copy_scores(job.out + start, job.scores + start, count, job.n_outputs, job.n_rows)
    for tree in range(job.n_trees):
        add_tree(
            job.shapes[tree], values, job.trees[tree].leaf_of_row + start, count, job.out + start,
            job.n_rows,
        )
        values += <Py_ssize_t>job.shapes[tree].n_leaves * job.shapes[tree].width
