"""Add, subtract and copy cells."""

from boostcore._core.kernels.vector cimport add_to, load, quad, store


cdef inline void sum_cells(double* target, const double* cells, Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    """Add a number of adjacent cells to one."""
    cdef Py_ssize_t i, cell
    cdef const double* at
    cdef quad total
    for i in range(0, width, 4):
        total = load(target + i)
        for cell in range(0, count & ~3, 4):
            at = cells + cell * width + i
            total = total + ((load(at) + load(at + width)) + (load(at + 2 * width) + load(at + 3 * width)))
        for cell in range(count & ~3, count):
            total = total + load(cells + cell * width + i)
        store(target + i, total)


cdef inline void add(double* target, const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, count, 4):
        add_to(target + i, load(values + i))


cdef inline void copy_cell(double* target, const double* cell, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    store(target, load(cell))
    for i in range(4, width, 4):
        store(target + i, load(cell + i))


cdef inline void subtract(double* target, const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, count, 4):
        store(target + i, load(target + i) - load(values + i))
