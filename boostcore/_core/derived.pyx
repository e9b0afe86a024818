"""Compute derived features from a table's columns. inputs/_derived.py defines them."""

from libc.math cimport NAN
from libc.stdint cimport int32_t

from boostcore._core.memory cimport address, divide_up
from boostcore._core.team cimport Team


cdef enum:
    SUM, PRODUCT, RATIO


cdef enum:
    TILE_ROWS = 128


cdef struct Term:
    int32_t column
    int32_t level
    double low
    double high
    double fill
    double centre
    double weight


cdef struct Head:
    int32_t kind
    int32_t n_terms


cdef struct Job:
    const Head* heads
    const Term* terms
    Py_ssize_t n_features
    Py_ssize_t n_rows
    const double* columns
    double* out


def compute(heads, terms, const double[::1, :] columns not None, double[::1, :] out not None, Team team not None):
    """Fill a column of `out` for each head. The records are trusted: see Formula and Derived.check."""
    if out.shape[0] != columns.shape[0] or out.shape[1] != len(heads):
        raise ValueError("out must have a row for each row, and a column for each derived feature")
    cdef Job job = Job(
        <Head*>address(heads), <Term*>address(terms), len(heads), out.shape[0], &columns[0, 0], &out[0, 0]
    )
    cdef Py_ssize_t n_tiles = divide_up(job.n_rows, TILE_ROWS)
    team.run(compute_tile, &job, n_tiles, 2. * job.n_rows * len(terms) if n_tiles > 1 else 0)


cdef inline double value_of(Term term, double x) noexcept nogil:
    # A gap fails every comparison, and so is still a gap after the bounds.
    x = term.low if x < term.low else x
    x = term.high if x > term.high else x
    x = x if x == x else term.fill
    return (x - term.centre) * term.weight


cdef inline void evaluate(Term term, const double* column, Py_ssize_t count, double* values) noexcept nogil:
    cdef Py_ssize_t row
    if term.level < 0:
        for row in range(count):
            values[row] = value_of(term, column[row])
    else:
        for row in range(count):
            values[row] = value_of(term, <double>(column[row] == term.level) + 0 * column[row])


cdef void compute_tile(void* context, Py_ssize_t tile, int thread) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t feature, row, first = tile * TILE_ROWS, count = min(<Py_ssize_t>TILE_ROWS, job.n_rows - first)
    cdef const double* columns = job.columns + first
    cdef const Term* term = job.terms
    cdef double[TILE_ROWS] values
    cdef double* out
    for feature in range(job.n_features):
        out = job.out + feature * job.n_rows + first
        evaluate(term[0], columns + term.column * job.n_rows, count, out)
        term += 1
        for _ in range(1, job.heads[feature].n_terms):
            evaluate(term[0], columns + term.column * job.n_rows, count, values)
            term += 1
            if job.heads[feature].kind == SUM:
                for row in range(count):
                    out[row] += values[row]
            elif job.heads[feature].kind == PRODUCT:
                for row in range(count):
                    out[row] *= values[row]
            else:
                for row in range(count):
                    out[row] = out[row] / values[row] if values[row] != 0 else NAN
