"""The second stage of the search: examine the edges and blocks that can reach the best gain known."""

from libc.math cimport INFINITY

from boostcore._core.dataset cimport Group
from boostcore._core.kernels.growth cimport COUNT, Candidate, Finding
from boostcore._core.kernels.cells cimport sum_cells
from boostcore._core.kernels.scan cimport Extremes
from boostcore._core.kernels.search cimport Search, cell_at, scan_side, try_edge, try_random_edge, turn_to
from boostcore._core.kernels.vector cimport larger, largest_lane, load, quad, splat
from boostcore._core.kernels.walk cimport LONGEST_STRETCH, USUAL_MEMBERS, order_of, walk_blocks


cdef inline void try_best_edge(const Search* search, double gain, bint missing_left, Candidate* best) noexcept nogil:
    cdef double left_rows = search.scratch.left[COUNT]
    cdef int place
    for place in range(search.blocks.count):
        left_rows += cell_at(search, place)[COUNT]
        if search.scratch.gains[place] == gain:
            try_edge(search, gain, left_rows, missing_left, place, best)
            return


cdef inline int end_of_run(const Search* search, int first, double floor, double ceiling) noexcept nogil:
    """Neighbouring blocks are walked together, if they make one stretch."""
    cdef double n_members = cell_at(search, first)[COUNT]
    cdef int cell
    for cell in range(first + 1, search.blocks.count):
        n_members += cell_at(search, cell)[COUNT]
        if n_members >= USUAL_MEMBERS or not floor <= search.scratch.bounds[cell] <= ceiling or (
            2 * order_of(search, first, cell + 1).count > LONGEST_STRETCH
        ):
            return cell
    return search.blocks.count


cdef inline double walk_insides(
    Search* search, bint missing_left, double floor, double ceiling, Candidate* best
) noexcept nogil:
    cdef const double* bounds = search.scratch.bounds
    cdef quad below = splat(-INFINITY)
    cdef int place = 0, n_summed = 0
    while place < search.blocks.count:
        if place % 4 == 0 and largest_lane(load(bounds + place)) < floor:
            below, place = larger(below, load(bounds + place)), place + 4
        elif bounds[place] < floor:
            below, place = larger(below, splat(bounds[place])), place + 1
        elif bounds[place] > ceiling:
            place += 1
        else:
            sum_cells(search.scratch.left, cell_at(search, n_summed), place - n_summed, search.node.width)
            n_summed = end_of_run(search, place, floor, ceiling)
            walk_blocks(search, place, n_summed, missing_left, best)
            place, floor = n_summed, max(floor, best.gain)
    return largest_lane(below)


cdef inline double explore_side(
    Search* search, bint missing_left, double floor, double ceiling, Candidate* best
) noexcept nogil:
    """Examine the edges and insides that can gain from `floor` to `ceiling`; return the largest gain below."""
    cdef Extremes found = scan_side(search, missing_left, floor)
    if found.gain >= floor:
        try_best_edge(search, found.gain, missing_left, best)
        floor, found.gain = found.gain, -INFINITY
    if not search.blocks.have_insides:
        return found.gain
    return max(found.gain, walk_insides(search, missing_left, floor, ceiling, best))


cdef inline Finding explore_group(Search* search, const Group* group, double floor) noexcept nogil:
    """Find the group's best split if it gains at least `floor`, and lower the features' bounds."""
    cdef double* bounds = search.histogram.bounds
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
