from boostcore._core.kernels.table cimport Kernels


cdef const Kernels* kernels() noexcept nogil
