"""Bring a tree's statistics onto an integer grid, and total them."""

from libc.math cimport INFINITY, frexp, isfinite, ldexp
from libc.string cimport memset

from boostcore._core.kernels.elementary cimport ROUNDER
from boostcore._core.kernels.growth cimport (
    ABSOLUTE_GRADIENT, CHUNK, CLASSES, COUNT, LEAF_HESSIAN, N_EXTRAS, SAMPLE_WEIGHT, SPLIT_WEIGHT, SQUARED_GRADIENT,
    Batch, Source, Tree, has_classes, rows_in_chunk,
)
from boostcore._core.kernels.vector cimport (
    absolute, even_lanes, high_halves, lane, larger, largest_lane, load, load_some, low_halves, odd_lanes, quad,
    quad_of, splat, store, sum_lanes, sum_of,
)
from boostcore._core.team cimport share


# What the first pass learns about a chunk.
cdef enum:
    SUM_OF_GRADIENTS
    SUM_OF_SPLIT_WEIGHTS
    SUM_OF_HESSIANS
    MOST_NEGATIVE
    LARGEST_SQUARED  # the largest magnitude among the values that SQUARED_GRADIENT sums


cdef inline double* totals_of_chunk(const Tree* tree, Py_ssize_t chunk) noexcept nogil:
    return tree.chunk_totals + chunk * (tree.batch.width + N_EXTRAS)


cdef inline void add_up_chunks(const Tree* tree, Py_ssize_t n_chunks, double* totals) noexcept nogil:
    cdef Py_ssize_t chunk, i, size = tree.batch.width + N_EXTRAS
    memset(totals, 0, size * sizeof(double))
    for chunk in range(n_chunks):
        for i in range(size):
            totals[i] += tree.chunk_totals[chunk * size + i]


cdef inline quad gradient_at(const Source* source, Py_ssize_t row, Py_ssize_t remaining) noexcept nogil:
    cdef quad gradient = load_some(source.gradient + row, remaining)
    if source.base_gradient:
        gradient = gradient - load_some(source.base_gradient + row, remaining)
    return gradient


cdef inline quad hessian_at(const Source* source, Py_ssize_t row, Py_ssize_t remaining) noexcept nogil:
    cdef quad cross, hessian = load_some(source.hessian + row, remaining)
    if source.base_hessian:
        hessian = hessian + load_some(source.base_hessian + row, remaining)
    if source.base_coupling:
        cross = load_some(source.coupling + row, remaining) * load_some(source.base_coupling + row, remaining)
        hessian = hessian + (cross + cross)
    return hessian


cdef inline void read_chunk(void* context, Py_ssize_t chunk, int thread) noexcept nogil:
    """Weight the statistics, lay them out in pairs, and sum their magnitudes."""
    cdef Tree* tree = <Tree*>context
    cdef Source source = tree.source
    cdef const double* sample_weights = tree.batch.sample_weights
    cdef double* pairs = tree.pairs
    cdef double* leaf_hessians = tree.leaf_hessians if tree.batch.splits_by_rows else NULL
    cdef bint weighs_gradients = not has_classes(tree.batch)
    cdef Py_ssize_t row, stop = chunk * CHUNK + rows_in_chunk(tree.batch, chunk)
    cdef quad gradient, hessian, split_weight, even, odd, weight = splat(1)
    cdef quad gradients = splat(0), split_weights = splat(0), hessians = splat(0), negative = splat(0)
    cdef quad largest = splat(0)
    for row in range(chunk * CHUNK, stop, 4):
        gradient, hessian = gradient_at(&source, row, stop - row), hessian_at(&source, row, stop - row)
        if sample_weights:
            weight = load_some(sample_weights + row, stop - row)
            hessian = hessian * weight
            if weighs_gradients:
                gradient = gradient * weight
        split_weight = hessian
        if leaf_hessians:
            store(leaf_hessians + row, hessian)
            split_weight = weight
        even, odd = even_lanes(gradient, split_weight), odd_lanes(gradient, split_weight)
        store(pairs + 2 * row, low_halves(even, odd))
        store(pairs + 2 * row + 4, high_halves(even, odd))
        gradients = gradients + absolute(gradient)
        split_weights = split_weights + split_weight
        hessians = hessians + hessian
        negative = larger(negative, -hessian)
        largest = larger(largest, absolute(gradient) if weighs_gradients else hessian)
    store(
        totals_of_chunk(tree, chunk),
        quad_of(sum_lanes(gradients), sum_lanes(split_weights), sum_lanes(hessians), largest_lane(negative)),
    )
    totals_of_chunk(tree, chunk)[LARGEST_SQUARED] = largest_lane(largest)


cdef inline double grid_scale(double magnitude) noexcept nogil:
    """The power of two that takes `magnitude` to just under 2^50."""
    cdef int exponent = 0
    frexp(magnitude, &exponent)
    return ldexp(1, min(50 - exponent, 1000))


cdef inline void round_to_grid(double* values, Py_ssize_t count, quad scale, quad least) noexcept nogil:
    """Round in place, whole quads at a time."""
    cdef Py_ssize_t i
    for i in range(0, count, 4):
        store(values + i, larger((load(values + i) * scale + splat(ROUNDER)) - splat(ROUNDER), least))


cdef inline double sum_of_squares(const Tree* tree, const double* pairs, Py_ssize_t count) noexcept nogil:
    """SQUARED_GRADIENT of some rows. Each square is rounded to a whole unit, so this sum is exact too."""
    cdef quad value, total = splat(0), scale = splat(1 / tree.square_unit)
    cdef Py_ssize_t i
    for i in range(0, 2 * count if tree.batch.data.most_levels else 0, 4):
        value = load_some(pairs + i, 2 * count - i)
        total = total + ((value * value * scale + splat(ROUNDER)) - splat(ROUNDER))
    return lane(total, 1) + lane(total, 3) if has_classes(tree.batch) else lane(total, 0) + lane(total, 2)


cdef inline void total_pairs(
    const Batch* batch, const double* pairs, Py_ssize_t count, double* totals
) noexcept nogil:
    """Set the cell of `totals` to the sum of the rows' cells."""
    cdef quad first, second, sums = splat(0), magnitudes = splat(0)
    cdef Py_ssize_t i, size = 2 * count
    for i in range(0, size, 8):
        first = load_some(pairs + i, size - i)
        second = load_some(pairs + i + 4, size - i - 4) if i + 4 < size else splat(0)
        sums = sums + (first + second)
        magnitudes = magnitudes + (absolute(first) + absolute(second))
    sums, magnitudes = sums + high_halves(sums, sums), magnitudes + high_halves(magnitudes, magnitudes)
    if has_classes(batch):
        memset(totals, 0, batch.width * sizeof(double))
        totals[SPLIT_WEIGHT], totals[COUNT] = lane(sums, 1), count
        for i in range(count):
            totals[CLASSES + <int>pairs[2 * i]] += pairs[2 * i + 1]
    else:
        store(totals, low_halves(sums, even_lanes(magnitudes, splat(count))))


cdef inline void round_chunk(void* context, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Tree* tree = <Tree*>context
    cdef const Batch* batch = tree.batch
    cdef Py_ssize_t start = chunk * CHUNK, count = rows_in_chunk(batch, chunk)
    cdef double* totals = totals_of_chunk(tree, chunk)
    cdef double* extras = totals + batch.width
    cdef quad scale = quad_of(tree.gradient_scale, tree.split_weight_scale, 0, 0)
    # No weight rounds to nothing, so no side with rows divides by zero.
    cdef quad least = quad_of(-INFINITY, 1, -INFINITY, 1)
    round_to_grid(tree.pairs + 2 * start, 2 * count, low_halves(scale, scale), least)
    total_pairs(batch, tree.pairs + 2 * start, count, totals)
    store(extras, splat(0))
    extras[SQUARED_GRADIENT] = sum_of_squares(tree, tree.pairs + 2 * start, count)
    if batch.splits_by_rows:
        round_to_grid(tree.leaf_hessians + start, count, splat(tree.hessian_scale), splat(1))
        extras[LEAF_HESSIAN] = sum_of(tree.leaf_hessians + start, count)
    extras[SAMPLE_WEIGHT] = sum_of(batch.grid_weights + start, count) if batch.grid_weights else count


cdef inline double find_square_unit(const Tree* tree) noexcept nogil:
    """The values sum to under 2^50 on the grid, so in units of the largest their squares do too."""
    cdef double largest = 0
    cdef Py_ssize_t chunk
    for chunk in range(tree.batch.n_chunks):
        largest = max(largest, totals_of_chunk(tree, chunk)[LARGEST_SQUARED])
    return max(1, largest * (tree.split_weight_scale if has_classes(tree.batch) else tree.gradient_scale))


cdef inline bint load_statistics(Tree* tree) noexcept nogil:
    """Fill tree.pairs and the totals of all rows. Return False if a statistic is not finite, or a hessian < 0."""
    cdef const Batch* batch = tree.batch
    cdef double* totals = tree.totals
    cdef double cycles = 2 * batch.data.matrix.n_rows
    share(batch.pool, tree.thread, read_chunk, tree, batch.n_chunks, cycles)
    add_up_chunks(tree, batch.n_chunks, totals)
    if totals[MOST_NEGATIVE] > 0 or not isfinite(totals[SUM_OF_GRADIENTS] + totals[SUM_OF_HESSIANS]):
        return False
    tree.gradient_scale = 1 if has_classes(batch) else grid_scale(totals[SUM_OF_GRADIENTS])
    tree.split_weight_scale = grid_scale(totals[SUM_OF_SPLIT_WEIGHTS])
    tree.hessian_scale = grid_scale(totals[SUM_OF_HESSIANS])
    tree.l2 = min(batch.settings.l2 * tree.split_weight_scale, 1e60)  # capped so that its cube is finite
    tree.square_unit = find_square_unit(tree)
    share(batch.pool, tree.thread, round_chunk, tree, batch.n_chunks, cycles)
    add_up_chunks(tree, batch.n_chunks, totals)
    return True
