cdef class Arena:
    cdef list arrays
    cdef char* slab
    cdef Py_ssize_t slab_bytes_left

    cdef void* keep(self, array) except? NULL
    cdef void* reserve(self, Py_ssize_t count, Py_ssize_t item_size) except NULL
    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t item_size) except NULL


cdef void* address(array) except? NULL


cdef inline Py_ssize_t divide_up(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return divide_up(count, multiple) * multiple
