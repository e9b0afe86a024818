from libc.stdint cimport int32_t, uint16_t

from boostcore._core.kernels.compiled cimport Replay, Test
from boostcore._core.kernels.growth cimport Split
from boostcore._core.memory cimport Arena
from boostcore._core.team cimport Team


cdef class Predictor:
    cdef Arena arena
    cdef Replay replay
    cdef Test* tests
    cdef Py_ssize_t n_tests
    cdef Py_ssize_t n_features
    cdef double replay_cycles  # roughly, for a tile, however few its rows
    cdef double descent_cycles  # roughly, for a row, to descend the splits that a tile would replay

    cdef int rank_thresholds(self, const Split* splits) except -1
    cdef int link_trees(self, shapes, const double* values) except -1
    cdef int plan_moves(self, const Split* splits) except -1
    cdef int gather_quads(self) except -1
    cdef int build_level_sets(
        self, const Split* splits, const int32_t[::1] level_counts, const uint16_t[::1] levels
    ) except -1
    cdef Replay prepare(self, X, double[:, ::1] scores, bint is_staged, Team team, Arena arena) except *
