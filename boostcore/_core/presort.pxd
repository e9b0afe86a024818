from boostcore._core.dataset cimport Presorted
from boostcore._core.memory cimport Arena
from boostcore._core.team cimport Team


cdef int presort(
    Presorted* data, const unsigned char* is_categorical, int max_bins, Arena arena, Team team
) except -1
