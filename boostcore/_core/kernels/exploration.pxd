"""The second stage of the search: examine the edges and blocks that can reach the best gain known."""

from libc.math cimport INFINITY

from boostcore._core.dataset cimport Group
from boostcore._core.kernels.growth cimport AFTER_THE_BLOCK, COUNT, Candidate, Finding, feature_bounds
from boostcore._core.kernels.histogram cimport sum_cells
from boostcore._core.kernels.search cimport Search, cell_at, is_better, scan_side, try_random_edge, turn_to
from boostcore._core.kernels.vector cimport larger, largest_lane, load, quad, splat
from boostcore._core.kernels.walk cimport walk_block


cdef inline void try_edge(const Search* search, int block, bint missing_left, Candidate* best) noexcept nogil:
    cdef double left_rows = search.scratch.left[COUNT] + cell_at(search, block)[COUNT]
    cdef Candidate edge = Candidate(
        search.scratch.gains[block], left_rows, search.index, missing_left, block, AFTER_THE_BLOCK
    )
    if edge.gain > -INFINITY and cell_at(search, block)[COUNT] and is_better(&edge, best):
        best[0] = edge


cdef inline double explore_side(
    const Search* search, bint missing_left, double floor, double ceiling, Candidate* best
) noexcept nogil:
    """Examine the edges and insides that can gain from `floor` to `ceiling`; return the largest gain below."""
    cdef const double* gains = search.scratch.gains
    cdef const double* bounds = search.scratch.bounds if search.blocks.lows else NULL
    cdef quad most, below = splat(-INFINITY)
    cdef int first, block, n_summed = 0
    scan_side(search, missing_left, floor)
    for first in range(0, search.blocks.count, 4):
        most = larger(load(gains + first), load(bounds + first)) if bounds else load(gains + first)
        if largest_lane(most) < floor:
            below = larger(below, most)
            continue
        for block in range(first, first + 4):
            sum_cells(search.scratch.left, cell_at(search, n_summed), block - n_summed, search.node.width)
            n_summed = block
            if bounds and bounds[block] < floor:
                below = larger(below, splat(bounds[block]))
            elif bounds and bounds[block] <= ceiling:
                walk_block(search, block, missing_left, best)
            if gains[block] < floor:
                below = larger(below, splat(gains[block]))
            else:
                try_edge(search, block, missing_left, best)
            floor = max(floor, best.gain)
    return largest_lane(below)


cdef inline Finding explore_group(Search* search, const Group* group, double floor) noexcept nogil:
    """Find the group's best split if it gains at least `floor`, and lower the features' bounds."""
    cdef double* bounds = feature_bounds(search.tree, search.leaf)
    cdef Finding found = Finding(search.tree.leaves[search.leaf].best, -INFINITY, -INFINITY)
    cdef double ceiling
    cdef int i, index, side
    for i in range(group.n_features):
        index = group.features[i]
        floor = max(floor, found.best.gain)
        if bounds[index] >= floor:
            ceiling, bounds[index] = bounds[index], -INFINITY
            turn_to(search, index)
            for side in range(search.n_sides):
                if search.tree.batch.settings.random_thresholds:
                    try_random_edge(search, side, &found.best)
                else:
                    bounds[index] = max(bounds[index], explore_side(search, side, floor, ceiling, &found.best))
        found.unexplored = max(found.unexplored, bounds[index])
    return found
