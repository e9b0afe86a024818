from libc.stdint cimport int32_t, uint16_t

from boostcore._core.kernels.compiled cimport Method, Replay, Test
from boostcore._core.kernels.growth cimport Split
from boostcore._core.memory cimport Arena
from boostcore._core.team cimport Team


cdef class Predictor:
    cdef Arena arena
    cdef Replay replay
    cdef Test* tests
    cdef Py_ssize_t n_tests
    cdef Py_ssize_t n_features
    # Rough costs of the splits that can be replayed:
    cdef double table_cycles  # for a tile, to make its bitmaps of ranks
    cdef double bitmap_cycles  # for a tile, however few its rows
    cdef double lane_cycles  # for a vector of rows
    cdef double descent_cycles  # for a row

    cdef int rank_thresholds(self, const Split* splits) except -1
    cdef int link_trees(self, shapes, const double* values) except -1
    cdef int plan_moves(self, const Split* splits) except -1
    cdef int gather_quads(self) except -1
    cdef int build_level_sets(
        self, const Split* splits, const int32_t[::1] level_counts, const uint16_t[::1] levels
    ) except -1
    cdef Method choose_method(self, Py_ssize_t n_rows, Py_ssize_t n_tabulations) noexcept
    cdef Replay prepare(self, X, scores, Py_ssize_t n_stages, Team team, Arena arena, uint16_t* room=*) except *
