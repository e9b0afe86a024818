from libc.stdint cimport int32_t, uint16_t

from boostcore._core.kernels.growth cimport Split
from boostcore._core.kernels.replay cimport Replay
from boostcore._core.memory cimport Arena
from boostcore._core.team cimport Team


cdef class Predictor:
    cdef Arena arena
    cdef Replay replay
    cdef Py_ssize_t n_tests
    cdef Py_ssize_t n_features

    cdef int rank_thresholds(self, const Split* splits) except -1
    cdef int link_tests(self) except -1
    cdef int build_level_sets(
        self, const Split* splits, const int32_t[::1] level_counts, const uint16_t[::1] levels
    ) except -1
    cdef Replay prepare(self, X, double[:, ::1] scores, bint is_staged, Team team, Arena arena) except *
