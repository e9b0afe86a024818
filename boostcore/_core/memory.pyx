"""Memory for C structs, owned by NumPy arrays so that nothing is freed by hand."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset

cdef Py_ssize_t CACHE_LINE = 64


cdef class Arena:
    """Keeps memory alive for as long as the arena lives."""

    def __cinit__(self):
        self.arrays = []

    cdef void* keep(self, array) except? NULL:
        self.arrays.append(array)
        return address(array)

    cdef void* reserve(self, Py_ssize_t count, Py_ssize_t item_size) except NULL:
        """Uninitialised memory on cache lines of its own. Pages cost nothing until they are touched."""
        cdef void* start = self.keep(np.empty(count * item_size + 2 * CACHE_LINE, np.uint8))
        return <void*>round_up(<Py_ssize_t>start, CACHE_LINE)

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t item_size) except NULL:
        return memset(self.reserve(count, item_size), 0, count * item_size)


cdef void* address(array) except? NULL:
    """Where an array's first item is, or NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start
