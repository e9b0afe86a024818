from boostcore._core.kernels.growth cimport Batch, Grown


cdef class Trees:
    cdef Grown* each
    cdef Py_ssize_t count
    cdef Py_ssize_t n_rows
    cdef Py_ssize_t width
    cdef Py_ssize_t level_set_size
    cdef readonly Py_ssize_t _max_leaves
    cdef public object _grower
    cdef object memory  # that their arrays lie in
    cdef object records  # that `each` lies in

    cdef const Grown* tree_at(self, Py_ssize_t index) except NULL
    cdef sums(self, Py_ssize_t first, Py_ssize_t n_columns, tuple shape)
    cdef integers(self, Py_ssize_t field)
    cdef view(self, const void* start, dtype, Py_ssize_t count)


cdef Trees allocate_trees(const Batch* batch, Py_ssize_t count)
