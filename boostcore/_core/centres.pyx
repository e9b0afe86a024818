"""The centre of each leaf's values, where sums cannot give it: a weighted quantile, or a clipped mean."""

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int64_t, uint16_t

from boostcore._core.kernels.growth cimport CHUNK, draw_below
from boostcore._core.kernels.vector cimport (
    BATCH, as_bits, equal, from_bits, inlined_void, larger, load, load_some, quad, smaller, splat, sum_lanes, sum_of,
)
from boostcore._core.memory cimport Arena, divide_up
from boostcore._core.team cimport Task, Team

# Weights within this share of the total count as equal, or rounding would choose between two quantiles.
cdef double TIE = 1e-10
cdef double LAST_STEP = 1e-9  # as a share of the centre; so short a step crosses no kink that matters
cdef double[4] ONES = [1, 1, 1, 1]
cdef int MOST_STEPS = 2200  # enough for bisection alone to reach adjacent doubles
cdef Py_ssize_t MOST_PARTS = 8


cdef enum:
    MOST_DRAWS = 31  # for a pivot


cdef struct Items:
    double* values
    double* weights  # or NULL
    Py_ssize_t count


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
    Items items  # leaf by leaf
    Items spare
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
    job.items, job.spare = reserve_items(job, arena), reserve_items(job, arena)
    team.run(count_part, job, n_parts, 3. * n_rows)
    place_parts(job, n_parts)
    team.run(gather_part, job, n_parts, 6. * n_rows)
    return team.run(task, job, job.n_leaves, 20. * n_rows)


cdef Items reserve_items(const Leaves* job, Arena arena) except *:
    cdef Items items = Items(<double*>arena.reserve(job.n_rows, sizeof(double)), NULL, job.n_rows)
    if job.weights:
        items.weights = <double*>arena.reserve(job.n_rows, sizeof(double))
    return items


cdef inline Items part_of(Items items, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    items.values, items.count = items.values + start, stop - start
    if items.weights:
        items.weights += start
    return items


cdef inline inlined_void count_batch(
    const Leaves* job, Py_ssize_t first, Py_ssize_t size, int64_t* counts
) noexcept nogil:
    cdef Py_ssize_t[BATCH] leaves
    cdef Py_ssize_t i
    for i in range(size):
        leaves[i] = min(job.leaf_of_row[first + i], job.n_leaves) if isfinite(job.values[first + i]) else job.n_leaves
    for i in range(size):
        counts[leaves[i]] += 1


cdef void count_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Leaves job = (<Leaves*>context)[0]
    cdef Py_ssize_t row = part * job.part_size, stop = min(job.n_rows, row + job.part_size)
    while row + BATCH <= stop:
        count_batch(&job, row, BATCH, job.places + part * job.stride)
        row += BATCH
    count_batch(&job, row, stop - row, job.places + part * job.stride)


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


cdef inline inlined_void gather_batch(
    const Leaves* job, Py_ssize_t first, Py_ssize_t size, int64_t* next_places
) noexcept nogil:
    cdef Py_ssize_t[BATCH] leaves, places
    cdef double[BATCH] values
    cdef Py_ssize_t i
    for i in range(size):
        leaves[i], values[i] = job.leaf_of_row[first + i], job.values[first + i]
    for i in range(size):
        places[i] = next_places[leaves[i]]
        next_places[leaves[i]] = places[i] + 1
    for i in range(size):
        job.items.values[places[i]] = values[i]
    if job.weights:
        for i in range(size):
            job.items.weights[places[i]] = job.weights[first + i]


cdef void gather_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Leaves job = (<Leaves*>context)[0]
    cdef Py_ssize_t row = part * job.part_size, stop = min(job.n_rows, row + job.part_size)
    while row + BATCH <= stop:
        gather_batch(&job, row, BATCH, job.places + part * job.stride)
        row += BATCH
    gather_batch(&job, row, stop - row, job.places + part * job.stride)


cdef Items items_of_leaf(const Leaves* job, Py_ssize_t leaf) noexcept nogil:
    """Without those of no weight."""
    cdef Items items = part_of(job.items, job.starts[leaf], job.starts[leaf + 1])
    cdef Py_ssize_t i, n_kept = 0
    if not items.weights:
        return items
    for i in range(items.count):
        items.values[n_kept], items.weights[n_kept] = items.values[i], items.weights[i]
        n_kept += items.weights[i] > 0
    return part_of(items, 0, n_kept)


cdef inline double weight_of(Items items) noexcept nogil:
    return sum_of(items.weights, items.count) if items.weights else items.count


cdef inline inlined_void divide_batch(
    Items items, Py_ssize_t first, Py_ssize_t size, double pivot, Items out, Py_ssize_t* low, Py_ssize_t* high
) noexcept nogil:
    """Every item is written to both ends of `out`, and kept at one or neither, so that no branch is mispredicted."""
    cdef double[BATCH] values
    cdef Py_ssize_t i
    for i in range(size):
        values[i] = items.values[first + i]
    for i in range(size):
        out.values[low[0]] = out.values[high[0]] = values[i]
        if items.weights:
            out.weights[low[0]] = out.weights[high[0]] = items.weights[first + i]
        low[0], high[0] = low[0] + (values[i] < pivot), high[0] - (values[i] > pivot)


cdef void divide(Items items, double pivot, Items out, Items* below, Items* above) noexcept nogil:
    cdef Py_ssize_t i, low = 0, high = items.count - 1, whole = items.count - items.count % BATCH
    for i in range(whole // BATCH):
        divide_batch(items, BATCH * i, BATCH, pivot, out, &low, &high)
    divide_batch(items, whole, items.count - whole, pivot, out, &low, &high)
    below[0], above[0] = part_of(out, 0, low), part_of(out, high + 1, items.count)


cdef double draw_pivot(Items items, double level) noexcept nogil:
    """A sample's quantile, a little nearer the middle, so that the wanted value falls on the smaller side."""
    cdef double[MOST_DRAWS] sample
    cdef Py_ssize_t i, hole, size = min(<Py_ssize_t>MOST_DRAWS, <Py_ssize_t>sqrt(items.count / 4) + 1)
    cdef double value
    for i in range(size):
        value, hole = items.values[draw_below(items.count, i, items.count)], i
        while hole and sample[hole - 1] > value:
            sample[hole] = sample[hole - 1]
            hole -= 1
        sample[hole] = value
    return sample[<Py_ssize_t>(size * (0.125 + 0.75 * level)) if 0 <= level <= 1 else size // 2]


cdef double extreme_of(Items items, double sign, double bound) noexcept nogil:
    """The largest of the values and the bound, or with a negative sign the least."""
    cdef Py_ssize_t i
    for i in range(items.count):
        bound = sign * max(sign * bound, sign * items.values[i])
    return bound


cdef void quantile_of_leaf(void* context, Py_ssize_t leaf, int thread) noexcept nogil:
    """Quickselect. `wanted` and `weight` count from the first of the items that are still in question."""
    cdef const Leaves* job = <Leaves*>context
    cdef Items below, above, items = items_of_leaf(job, leaf)
    cdef Items spare = part_of(job.spare, job.starts[leaf], job.starts[leaf + 1])
    cdef double weight = weight_of(items), pivot = 0, following = INFINITY, weight_below, weight_above
    cdef double wanted = job.level * weight, tie = TIE * weight
    while items.count:
        pivot = draw_pivot(items, wanted / weight)
        divide(items, pivot, spare, &below, &above)
        spare, weight_below, weight_above = items, weight_of(below), weight_of(above)
        if below.count and weight_below >= wanted - tie:
            items, weight, following = below, weight_below, pivot
        elif above.count and weight - weight_above < wanted - tie:
            items, weight, wanted = above, weight_above, wanted - (weight - weight_above)
        else:
            if weight - weight_above <= wanted + tie:
                following = extreme_of(above, -1, following)
                pivot = pivot / 2 + following / 2 if following < INFINITY else pivot
            break
    job.out[leaf] = pivot


# How the items pull on a centre, and how fast that falls as the centre rises.
cdef struct Pull:
    double force
    double slope


cdef inline void add_pulls(quad* force, quad* slope, quad distance, quad weight, quad reach) noexcept nogil:
    cdef quad clipped = larger(-reach, smaller(reach, distance))
    force[0] = force[0] + weight * clipped
    slope[0] = slope[0] + from_bits(equal(clipped, distance) & as_bits(weight))


cdef Pull pull_on(const Leaves* job, Items items, double centre) noexcept nogil:
    cdef quad weight, force = splat(0), slope = splat(0), reach = splat(job.reach)
    cdef const double* weights = items.weights if items.weights else &ONES[0]
    cdef Py_ssize_t i, whole = items.count & ~3, rest = items.count & 3, step = items.weights != NULL
    for i in range(0, whole, 4):
        add_pulls(&force, &slope, load(items.values + i) - splat(centre), load(weights + step * i), reach)
    if rest:
        weight = load_some(weights + step * whole, rest)
        add_pulls(&force, &slope, load_some(items.values + whole, rest) - splat(centre), weight, reach)
    return Pull(sum_lanes(force) - job.l2 * centre, sum_lanes(slope) + job.l2)


cdef void clipped_mean_of_leaf(void* context, Py_ssize_t leaf, int thread) noexcept nogil:
    """The pull is piecewise linear, so Newton's step is exact on the right piece. Bisection leads there."""
    cdef const Leaves* job = <Leaves*>context
    cdef Items items = items_of_leaf(job, leaf)
    cdef double low = -INFINITY, high = INFINITY, centre = 0, step, weight = weight_of(items)
    cdef Pull pull
    cdef int _
    for _ in range(MOST_STEPS):
        pull = pull_on(job, items, centre)
        if not pull.force or not pull.slope and fabs(pull.force) <= TIE * weight * job.reach:
            break
        low, high = (centre, high) if pull.force > 0 else (low, centre)
        step = centre + pull.force / pull.slope
        if fabs(step - centre) <= LAST_STEP * min(job.reach, fabs(step)):
            centre = step
            break
        if not low < step < high:
            low = low if low > -INFINITY else extreme_of(items, -1, 0) - job.reach
            high = high if high < INFINITY else extreme_of(items, 1, 0) + job.reach
            step = low / 2 + high / 2
            if not low < step < high:
                break
        centre = step
    job.out[leaf] = centre
