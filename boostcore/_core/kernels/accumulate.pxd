"""The innermost loops: add a run of rows into one group's cells.

Entries are read four at a time, and before the adds that precede their own, for the reason given at BATCH in
vector.pxd.
"""

from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from boostcore._core.dataset cimport MOST_COLUMNS, Group, row_stride_for
from boostcore._core.kernels.growth cimport CLASSES, PREFETCH_ROWS
from boostcore._core.kernels.vector cimport (
    add_to, as_bits, from_bits, inlined_void, load_twice, prefetch, quad, quad_of, splat,
)


cdef extern from *:
    const double ALL_BITS "((union { uint64_t bits; double value; }){UINT64_MAX}.value)"
    const double ALL_BUT_SIGN "((union { uint64_t bits; double value; }){UINT64_MAX >> 1}.value)"


# The loops are compiled once for cells of a single quad, and once for cells with classes.
cdef struct Plain:
    char unused

cdef struct WithClasses:
    Py_ssize_t quads

ctypedef fused Width:
    Plain
    WithClasses


# They are also compiled for each kind of run: all of a chunk's rows, or a list of some.
cdef struct AllRows:
    Py_ssize_t first
    Py_ssize_t count
    const double* pairs

cdef struct ListedRows:
    const uint32_t* rows
    Py_ssize_t count
    const double* pairs

ctypedef fused Run:
    AllRows
    ListedRows


# What a row adds to each of its cells.
cdef struct Addend:
    quad sums
    Py_ssize_t label  # with classes, where in the cell `weight` goes
    double weight


cdef inline Py_ssize_t row_at(Run run, Py_ssize_t i) noexcept nogil:
    if Run is AllRows:
        return run.first + i
    else:
        return run.rows[i]


cdef inline Addend addend_of(const double* pair, Width width) noexcept nogil:
    """(g, h) becomes (g, h, |g|, 1), and (class, weight) becomes (0, weight, 0, 1)."""
    cdef quad keep = quad_of(ALL_BITS, ALL_BITS, ALL_BUT_SIGN, 0) if Width is Plain else quad_of(0, ALL_BITS, 0, 0)
    cdef quad sums = from_bits(as_bits(load_twice(pair)) & as_bits(keep) | as_bits(quad_of(0, 0, 0, 1)))
    if Width is Plain:
        return Addend(sums, 0, 0)
    else:
        return Addend(sums, CLASSES + <Py_ssize_t>pair[0], pair[1])


cdef inline void add_entry(double* cells, Py_ssize_t entry, Addend addend, Width width) noexcept nogil:
    if Width is Plain:
        add_to(cells + entry, addend.sums)
    else:
        add_to(cells + entry * width.quads, addend.sums)
        cells[entry * width.quads + addend.label] += addend.weight


cdef inline uint64_t read_four(const uint16_t* entries) noexcept nogil:
    cdef uint64_t four = 0
    memcpy(&four, entries, sizeof(four))
    return four


cdef inline uint16_t entry_in(uint64_t four, Py_ssize_t place) noexcept nogil:
    return <uint32_t>(four >> 32 * (place >> 1)) >> 16 * (place & 1)


cdef inline inlined_void add_dense(
    double* cells, const uint16_t* entries, Py_ssize_t per_row, Run run, Width width
) noexcept nogil:
    cdef uint64_t[MOST_COLUMNS >> 2] current, upcoming
    cdef Py_ssize_t i, j, row = row_at(run, 0), n_fours = (per_row + 3) >> 2
    cdef Py_ssize_t stride = row_stride_for(per_row)
    cdef Addend addend
    if Run is ListedRows:
        for i in range(min(run.count, <Py_ssize_t>PREFETCH_ROWS)):
            prefetch(entries + run.rows[i] * stride)
    for j in range(n_fours):
        upcoming[j] = read_four(entries + row * stride + 4 * j)
    row = row_at(run, 1)
    for i in range(run.count):
        if Run is ListedRows:
            prefetch(entries + run.rows[i + PREFETCH_ROWS] * stride)
            if stride < 4 or stride & (stride - 1):  # the row may end in the next cache line
                prefetch(entries + run.rows[i + PREFETCH_ROWS] * stride + 4 * n_fours - 1)
        for j in range(n_fours):
            current[j] = upcoming[j]
            upcoming[j] = read_four(entries + row * stride + 4 * j)
        row, addend = row_at(run, i + 2), addend_of(run.pairs + 2 * i, width)
        for j in range(per_row):
            add_entry(cells, entry_in(current[j >> 2], j & 3), addend, width)


cdef inline void add_ragged_row(
    double* cells, const uint16_t* entries, Py_ssize_t count, uint64_t four, Addend addend, Width width
) noexcept nogil:
    """`four` holds the first entries. The last three adds are always made, of zero where they pass the row's end."""
    cdef Addend[2] addends
    cdef uint64_t upcoming
    cdef Py_ssize_t i, j
    for i in range(count >> 2):
        upcoming = read_four(entries + 4 * i + 4)
        for j in range(4):
            add_entry(cells, entry_in(four, j), addend, width)
        four = upcoming
    addends[0], addends[1] = Addend(splat(0), 0, 0), addend
    for j in range(3):
        add_entry(cells, entry_in(four, j), addends[j < count & 3], width)


cdef inline void add_sparse(double* cells, const Group* group, Run run, Width width) noexcept nogil:
    cdef const uint32_t* starts = group.row_starts
    cdef const uint16_t* entries = group.cells
    cdef Py_ssize_t i, start, count, row = row_at(run, 0)
    cdef Py_ssize_t next_start = starts[row], next_stop = starts[row + 1]
    cdef uint64_t four, upcoming = read_four(entries + next_start)
    for i in range(run.count):
        if Run is ListedRows and i + 12 < run.count:
            prefetch(starts + row_at(run, i + 12))
            prefetch(entries + starts[row_at(run, i + 5)])
            prefetch(entries + starts[row_at(run, i + 5)] + 32)
        start, count, four, row = next_start, next_stop - next_start, upcoming, row_at(run, i + 1)
        next_start, next_stop = starts[row], starts[row + 1]
        upcoming = read_four(entries + next_start)
        add_ragged_row(cells, entries + start, count, four, addend_of(run.pairs + 2 * i, width), width)


cdef inline void add_run(double* cells, const Group* group, Run run, Width width) noexcept nogil:
    # A constant count lets the compiler unroll the loops and keep the entries in registers.
    if group.row_starts:
        add_sparse(cells, group, run, width)
    elif group.cells_per_row == 1:
        add_dense(cells, group.cells, 1, run, width)
    elif group.cells_per_row == 2:
        add_dense(cells, group.cells, 2, run, width)
    elif group.cells_per_row == 3:
        add_dense(cells, group.cells, 3, run, width)
    elif group.cells_per_row == 4:
        add_dense(cells, group.cells, 4, run, width)
    elif group.cells_per_row == 5:
        add_dense(cells, group.cells, 5, run, width)
    elif group.cells_per_row == 6:
        add_dense(cells, group.cells, 6, run, width)
    elif group.cells_per_row == 7:
        add_dense(cells, group.cells, 7, run, width)
    elif group.cells_per_row == 8:
        add_dense(cells, group.cells, 8, run, width)
    elif group.cells_per_row == 9:
        add_dense(cells, group.cells, 9, run, width)
    elif group.cells_per_row == 10:
        add_dense(cells, group.cells, 10, run, width)
    elif group.cells_per_row == 11:
        add_dense(cells, group.cells, 11, run, width)
    elif group.cells_per_row == 12:
        add_dense(cells, group.cells, 12, run, width)
    elif group.cells_per_row == 13:
        add_dense(cells, group.cells, 13, run, width)
    elif group.cells_per_row == 14:
        add_dense(cells, group.cells, 14, run, width)
    elif group.cells_per_row == 15:
        add_dense(cells, group.cells, 15, run, width)
    else:
        add_dense(cells, group.cells, MOST_COLUMNS, run, width)
