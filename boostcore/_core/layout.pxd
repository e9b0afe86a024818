from boostcore._core.dataset cimport Presorted
from boostcore._core.memory cimport Arena
from boostcore._core.team cimport Team


cdef int lay_out_groups(Presorted* data, double min_rows, Arena arena, Team team) except -1
