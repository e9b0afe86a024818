from libc.stdint cimport uint16_t

from boostcore._core.dataset cimport Feature, Presorted


cdef enum:
    MOST_JOINT_CELLS = 256


cdef class Bundle:
    cdef list features
    cdef uint16_t[::1] column  # each row's joint cell; 0 where every member is zero
    cdef int n_cells
    cdef Py_ssize_t n_rows_stored  # rows outside cell 0
    # A joint cell adds one block of one member to its parent cell.
    cdef uint16_t[MOST_JOINT_CELLS] parents
    cdef int[MOST_JOINT_CELLS] members
    cdef uint16_t[MOST_JOINT_CELLS] blocks

    cdef bint has_room(self, const Feature* feature, int capacity) noexcept
    cdef int add(self, const Feature* feature, int index) except -1
    cdef int clear(self, const Presorted* data) except -1


cdef list find_bundles(const Presorted* data, list features)
