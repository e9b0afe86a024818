"""Work out an elementwise formula tile by tile, so that its intermediate values stay in cache."""

from libc.string cimport memcpy

from boostcore._core.kernels.elementary cimport Reduced, exp_of, log_quad, reduce_argument
from boostcore._core.kernels.vector cimport (
    absolute, choose, equal, inlined_void, larger, less, load, quad, smaller, splat, store,
)


cdef enum:
    FORMULA_TILE = 128
    FORMULA_ROWS = 16 * FORMULA_TILE  # in a task
    MOST_TERMS = 64


cdef enum Operation:
    ARRAY
    CONSTANT
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE
    MINIMUM
    MAXIMUM
    NEGATIVE
    ABSOLUTE
    SIGN
    EXP
    LOG


# Its operands are earlier terms.
cdef struct Term:
    Operation operation
    int first
    int second
    double constant
    const double* array


cdef struct Formula:
    Term[MOST_TERMS] terms
    int n_terms
    int[MOST_TERMS] results  # the term of each output
    double* outputs[MOST_TERMS]
    int n_outputs
    Py_ssize_t count


cdef inline quad operate(Operation operation, quad a, quad b) noexcept nogil:
    """As in NumPy, NaN stays NaN."""
    if operation == ADD:
        return a + b
    if operation == SUBTRACT:
        return a - b
    if operation == MULTIPLY:
        return a * b
    if operation == DIVIDE:
        return a / b
    if operation == MINIMUM:
        return choose(equal(a, a), smaller(a, b), a)
    if operation == MAXIMUM:
        return choose(equal(a, a), larger(a, b), a)
    if operation == NEGATIVE:
        return -a
    if operation == ABSOLUTE:
        return absolute(a)
    if operation == SIGN:
        return choose(less(a, splat(0)), splat(-1), choose(less(splat(0), a), splat(1), absolute(a)))
    return log_quad(a)


cdef inline inlined_void operate_on_tile(
    Operation operation, const double* first, const double* second, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, FORMULA_TILE, 4):
        store(out + i, operate(operation, load(first + i), load(second + i)))


cdef inline void exponentiate_tile(const double* values, double* out) noexcept nogil:
    cdef Reduced[FORMULA_TILE >> 2] reduced
    cdef Py_ssize_t i
    for i in range(FORMULA_TILE >> 2):
        reduced[i] = reduce_argument(load(values + 4 * i))
    for i in range(FORMULA_TILE >> 2):
        store(out + 4 * i, exp_of(&reduced[i]))


cdef inline void work_out(Operation operation, const double* first, const double* second, double* out) noexcept nogil:
    # The commonest operations are named, so that the compiler takes the choice out of their loops.
    if operation == ADD:
        operate_on_tile(ADD, first, second, out)
    elif operation == SUBTRACT:
        operate_on_tile(SUBTRACT, first, second, out)
    elif operation == MULTIPLY:
        operate_on_tile(MULTIPLY, first, second, out)
    elif operation == EXP:
        exponentiate_tile(first, out)
    else:
        operate_on_tile(operation, first, second, out)


cdef inline void formula_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef const Formula* job = <Formula*>context
    cdef double[MOST_TERMS][FORMULA_TILE] tiles
    cdef const Term* term
    cdef Py_ssize_t place, i, size, start = index * FORMULA_ROWS, stop = min(job.count, start + FORMULA_ROWS)
    for place in range(job.n_terms):
        for i in range(FORMULA_TILE if job.terms[place].operation <= CONSTANT else 0):
            tiles[place][i] = job.terms[place].constant
    while start < stop:
        size = min(<Py_ssize_t>FORMULA_TILE, stop - start)
        for place in range(job.n_terms):
            term = &job.terms[place]
            if term.operation == ARRAY:
                memcpy(tiles[place], term.array + start, size * sizeof(double))
            elif term.operation != CONSTANT:
                work_out(term.operation, tiles[term.first], tiles[term.second], tiles[place])
        for i in range(job.n_outputs):
            memcpy(job.outputs[i] + start, tiles[job.results[i]], size * sizeof(double))
        start += size
