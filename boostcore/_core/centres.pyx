"""The centre of each leaf's values, where sums cannot give it: a weighted quantile, or a clipped mean."""

from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int64_t, uint16_t

from boostcore._core.kernels.growth cimport CHUNK, draw_below
from boostcore._core.memory cimport Arena, divide_up
from boostcore._core.team cimport Task, Team

# Weights within this share of the total count as equal, or rounding would choose between two quantiles.
cdef double TIE = 1e-10
cdef int MOST_STEPS = 2200  # enough for bisection alone to reach adjacent doubles
cdef Py_ssize_t MOST_PARTS = 8


cdef struct Item:
    double value
    double weight


cdef struct Leaves:
    const uint16_t* leaf_of_row
    const double* values
    const double* weights  # or NULL
    Py_ssize_t n_rows
    Py_ssize_t n_leaves
    Py_ssize_t part_size  # rows that one task counts and gathers
    int64_t* places  # by part and leaf: first a count of rows, then where the next one goes
    Py_ssize_t stride  # from one part's places to the next's
    int64_t* starts  # of each leaf among the items
    Item* items
    Item* spare
    double level
    double reach
    double l2
    double* out


def find_quantiles(
    Team team not None, const uint16_t[::1] leaf_of_row not None, const double[::1] weights,
    const double[::1] values not None, double level, double[::1] out not None,
):
    """Fill `out` with each leaf's quantile. Where a whole interval is one, take its middle."""
    cdef Leaves job
    job.level = level
    run(&job, quantile_of_leaf, team, leaf_of_row, weights, values, out)


def find_clipped_means(
    Team team not None, const uint16_t[::1] leaf_of_row not None, const double[::1] weights,
    const double[::1] values not None, double reach, double l2, double[::1] out not None,
):
    """Fill `out` with each leaf's c for which the sum of weight * clip(value - c, -reach, reach) is l2 * c."""
    cdef Leaves job
    job.reach, job.l2 = reach, l2
    run(&job, clipped_mean_of_leaf, team, leaf_of_row, weights, values, out)


cdef int run(
    Leaves* job, Task task, Team team, const uint16_t[::1] leaf_of_row, const double[::1] weights,
    const double[::1] values, double[::1] out,
) except -1:
    cdef Arena arena = Arena()
    cdef Py_ssize_t n_rows = len(values), n_parts = min(MOST_PARTS, divide_up(n_rows, CHUNK))
    if not n_rows or len(leaf_of_row) != n_rows or weights is not None and len(weights) != n_rows:
        raise ValueError("the tree was grown on other rows")
    job.weights = NULL
    if weights is not None:
        job.weights = &weights[0]
    job.leaf_of_row, job.values, job.out = &leaf_of_row[0], &values[0], &out[0]
    job.n_rows, job.n_leaves, job.part_size = n_rows, len(out), divide_up(n_rows, n_parts)
    job.stride = job.n_leaves + 16  # room to count the faulty rows, and no cache line shared between parts
    job.places = <int64_t*>arena.zeros(n_parts * job.stride, sizeof(int64_t))
    job.starts = <int64_t*>arena.zeros(job.n_leaves + 1, sizeof(int64_t))
    job.items = <Item*>arena.reserve(2 * n_rows, sizeof(Item))
    job.spare = job.items + n_rows
    team.run(count_part, job, n_parts, 3. * n_rows)
    place_parts(job, n_parts)
    team.run(gather_part, job, n_parts, 6. * n_rows)
    return team.run(task, job, job.n_leaves, 20. * n_rows)


cdef void count_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Leaves job = (<Leaves*>context)[0]
    cdef int64_t* counts = job.places + part * job.stride
    cdef Py_ssize_t row
    for row in range(part * job.part_size, min(job.n_rows, (part + 1) * job.part_size)):
        counts[min(job.leaf_of_row[row], job.n_leaves) if isfinite(job.values[row]) else job.n_leaves] += 1


cdef int place_parts(Leaves* job, Py_ssize_t n_parts) except -1:
    cdef Py_ssize_t leaf, part
    cdef int64_t count, placed = 0
    for leaf in range(job.n_leaves):
        for part in range(n_parts):
            count = job.places[part * job.stride + leaf]
            job.places[part * job.stride + leaf] = placed
            placed += count
        job.starts[leaf + 1] = placed
    if placed != job.n_rows:
        raise ValueError("a value is NaN or infinite, or its row is in a leaf that the tree lacks")
    return 0


cdef void gather_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Leaves job = (<Leaves*>context)[0]
    cdef int64_t* places = job.places + part * job.stride
    cdef Py_ssize_t row, leaf
    for row in range(part * job.part_size, min(job.n_rows, (part + 1) * job.part_size)):
        leaf = job.leaf_of_row[row]
        job.items[places[leaf]] = Item(job.values[row], job.weights[row] if job.weights else 1)
        places[leaf] += 1


cdef Py_ssize_t drop_weightless(Item* items, Py_ssize_t count, double* total) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    cdef double weight = 0
    cdef Item item
    for i in range(count):
        item = items[i]
        items[n_kept] = item
        n_kept += item.weight > 0
        weight += item.weight
    total[0] = weight
    return n_kept


# The items on either side of a pivot. Those below it come first in their array, and those above it last.
cdef struct Sides:
    Py_ssize_t n_below
    Py_ssize_t n_above
    double weight_below
    double weight_above


cdef Sides divide(const Item* items, Py_ssize_t count, double pivot, Item* out) noexcept nogil:
    """Every item is written to both ends, and kept at one or neither, so that no branch is mispredicted."""
    cdef Py_ssize_t i, low = 0, high = count - 1
    cdef double weight_below = 0, weight_above = 0
    cdef bint is_below, is_above
    cdef Item item
    for i in range(count):
        item = items[i]
        is_below, is_above = item.value < pivot, item.value > pivot
        out[low] = item
        out[high] = item
        low, high = low + is_below, high - is_above
        weight_below += item.weight * is_below
        weight_above += item.weight * is_above
    return Sides(low, count - 1 - high, weight_below, weight_above)


cdef double draw_pivot(const Item* items, Py_ssize_t count) noexcept nogil:
    cdef double a = items[draw_below(count, 0, count)].value, b = items[draw_below(count, 1, count)].value
    return max(min(a, b), min(max(a, b), items[draw_below(count, 2, count)].value))


cdef double lowest(const Item* items, Py_ssize_t count, double bound) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        bound = min(bound, items[i].value)
    return bound


cdef void quantile_of_leaf(void* context, Py_ssize_t leaf, int thread) noexcept nogil:
    """Quickselect. `wanted` and `weight` count from the first of the items that are still in question."""
    cdef const Leaves* job = <Leaves*>context
    cdef Item* items = job.items + job.starts[leaf]
    cdef Item* spare = job.spare + job.starts[leaf]
    cdef Py_ssize_t count = job.starts[leaf + 1] - job.starts[leaf]
    cdef double weight = count, pivot = 0, following = INFINITY, up_to_pivot = 0
    cdef Sides sides
    if job.weights:
        count = drop_weightless(items, count, &weight)
    cdef double wanted = job.level * weight, tie = TIE * weight
    while count:
        pivot = draw_pivot(items, count)
        sides = divide(items, count, pivot, spare)
        items, spare, up_to_pivot = spare, items, weight - sides.weight_above
        if sides.n_below and sides.weight_below >= wanted - tie:
            count, weight, following = sides.n_below, sides.weight_below, pivot
        elif sides.n_above and up_to_pivot < wanted - tie:
            items += count - sides.n_above
            count, weight, wanted = sides.n_above, sides.weight_above, wanted - up_to_pivot
        else:
            if up_to_pivot <= wanted + tie:
                following = lowest(items + count - sides.n_above, sides.n_above, following)
                pivot = pivot / 2 + following / 2 if following < INFINITY else pivot
            break
    job.out[leaf] = pivot


# How the items pull on a centre, and how fast that falls as the centre rises.
cdef struct Pull:
    double force
    double slope
    double magnitude  # of the terms that `force` sums


cdef Pull pull_on(const Leaves* job, const Item* items, Py_ssize_t count, double centre) noexcept nogil:
    cdef Pull pull = Pull(-job.l2 * centre, job.l2, fabs(job.l2 * centre))
    cdef double distance, clipped, reach = job.reach
    cdef Py_ssize_t i
    for i in range(count):
        distance = items[i].value - centre
        clipped = max(-reach, min(reach, distance))
        pull.force += items[i].weight * clipped
        pull.magnitude += items[i].weight * fabs(clipped)
        pull.slope += items[i].weight * (fabs(distance) <= reach)
    return pull


cdef void clipped_mean_of_leaf(void* context, Py_ssize_t leaf, int thread) noexcept nogil:
    """The pull is piecewise linear, so Newton's step is exact on the right piece. Bisection leads there."""
    cdef const Leaves* job = <Leaves*>context
    cdef const Item* items = job.items + job.starts[leaf]
    cdef Py_ssize_t _, i, count = job.starts[leaf + 1] - job.starts[leaf]
    cdef double low = 0, high = 0, centre = 0, step
    cdef Pull pull
    for i in range(count):
        low, high = min(low, items[i].value - job.reach), max(high, items[i].value + job.reach)
    for _ in range(MOST_STEPS):
        pull = pull_on(job, items, count, centre)
        if fabs(pull.force) <= TIE * pull.magnitude:
            break
        low, high = (centre, high) if pull.force > 0 else (low, centre)
        step = centre + pull.force / pull.slope
        step = step if low < step < high else low / 2 + high / 2
        if not low < step < high:
            break
        centre = step
    job.out[leaf] = centre
