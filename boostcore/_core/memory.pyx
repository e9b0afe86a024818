"""Memory for C structs, owned by NumPy arrays so that nothing is freed by hand."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset

cdef Py_ssize_t CACHE_LINE = 64
# NumPy asks for huge pages only for large arrays, so middling requests share one. That spares the page-table
# walks of reading rows at random.
cdef Py_ssize_t SLAB_BYTES = 16 << 20
cdef Py_ssize_t LEAST_IN_SLAB = 256 << 10


cdef class Arena:
    """Keeps memory alive for as long as the arena lives."""

    def __cinit__(self):
        self.arrays = []

    cdef void* keep(self, array) except? NULL:
        self.arrays.append(array)
        return address(array)

    cdef void* reserve(self, Py_ssize_t count, Py_ssize_t item_size) except NULL:
        """Uninitialised memory on cache lines of its own. Pages cost nothing until they are touched."""
        cdef Py_ssize_t size = count * item_size + 2 * CACHE_LINE
        cdef void* start
        if LEAST_IN_SLAB <= size <= SLAB_BYTES // 4:
            if size > self.slab_bytes_left:
                self.slab, self.slab_bytes_left = <char*>self.keep(np.empty(SLAB_BYTES, np.uint8)), SLAB_BYTES
            self.slab_bytes_left -= size
            start = self.slab + self.slab_bytes_left
        else:
            start = self.keep(np.empty(size, np.uint8))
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
