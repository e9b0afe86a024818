"""Sort each feature once, and decide how many blocks it gets."""

from libc.math cimport NAN, sqrt
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from boostcore._core.blocks cimport Cutter, cut_blocks, plan_bins
from boostcore._core.dataset cimport HAS_INSIDE, ROW_PADDING, Feature
from boostcore._core.kernels.vector cimport scatter
from boostcore._core.matrix cimport Matrix, dense_value
from boostcore._core.memory cimport divide_up, round_up
from boostcore._core.radix cimport Keyed, key_of, leading_zeros, radix_sort, trailing_zeros

from boostcore.limits import MAX_LEVELS


cdef enum:
    FEATURES_PER_COUNT = 16
    READ_AT_ONCE = 64
    MOST_BLOCKS = 2048
    EXTRA_BLOCKS = 12  # room for zero, missing, padding and the last start
    SPARSEST_COLUMN = 16  # a feature gets a dense column if at least one row in this many is not zero


cdef struct Sorting:
    Presorted* data
    int max_bins  # 0 for exact splits
    int max_levels
    double blocks_per_root
    Py_ssize_t longest
    Py_ssize_t n_scratches  # one for each thread or, if they are fewer, for each feature
    uint64_t* keys  # 2 * longest in each
    uint32_t* rows  # longest in each


cdef int presort(
    Presorted* data, const unsigned char* is_categorical, int max_bins, Arena arena, Team team
) except -1:
    cdef Py_ssize_t j, n_features = data.matrix.n_features
    cdef double n_values = data.matrix.starts[n_features] if data.matrix.starts else (
        data.matrix.n_rows * n_features
    )
    cdef Sorting job = Sorting(data, max_bins, MAX_LEVELS, 0, 0, 0, NULL, NULL)
    cdef Arena scratch = Arena()
    data.features = <Feature*>arena.zeros(n_features, sizeof(Feature))
    team.run(count_stored, data, divide_up(n_features, FEATURES_PER_COUNT), 2 * n_values)
    for j in range(n_features):
        data.features[j].is_categorical = is_categorical[j]
        job.longest = max(job.longest, data.features[j].n_stored)
    job.blocks_per_root = blocks_per_root(data)
    allocate_features(&job, arena)
    job.n_scratches = min(n_features, team.pool.n_threads)
    job.keys = <uint64_t*>scratch.reserve(2 * job.longest * job.n_scratches, sizeof(uint64_t))
    job.rows = <uint32_t*>scratch.reserve(job.longest * job.n_scratches, sizeof(uint32_t))
    team.run(sort_feature, &job, n_features, 40 * n_values)
    for j in range(n_features):
        data.most_cells = max(data.most_cells, data.features[j].n_cells)
        if is_categorical[j] and data.features[j].n_blocks:
            data.most_levels = max(data.most_levels, count_levels(&data.features[j]))
    return 0


cdef int count_levels(const Feature* feature) except -1:
    if feature.n_blocks < 0 or feature.lows[0] < 0 or feature.highs[feature.n_blocks - 1] >= MAX_LEVELS:
        raise ValueError(f"a categorical feature must hold codes from 0 to {MAX_LEVELS - 1}")
    return <int>feature.highs[feature.n_blocks - 1] + 1


cdef void count_stored(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Presorted* data = <Presorted*>context
    cdef Matrix matrix = data.matrix
    cdef Py_ssize_t first = index * FEATURES_PER_COUNT, j, row, band
    cdef Py_ssize_t stop = min(first + FEATURES_PER_COUNT, matrix.n_features), count
    if matrix.starts:
        for j in range(first, stop):
            for row in range(matrix.starts[j], matrix.starts[j + 1]):
                data.features[j].n_stored += (<const double*>matrix.values)[row] != 0
        return
    # In bands of rows, so that either memory order is read from cache.
    for band in range(0, matrix.n_rows, 128):
        for j in range(first, stop):
            count = 0
            for row in range(band, min(band + 128, matrix.n_rows)):
                count += dense_value(&matrix, row, j) != 0
            data.features[j].n_stored += count


cdef double blocks_per_root(const Presorted* data) noexcept:
    """A feature's blocks over the square root of its values.

    A block's bound grows with its rows, and the best gain only with the root of the node's. Every feature
    is scanned but few are walked, so wide data gets fewer blocks.
    """
    cdef double width = 1, factor = 3
    cdef Py_ssize_t j
    for j in range(data.matrix.n_features):
        width += sqrt(<double>data.features[j].n_stored / data.matrix.n_rows)
    # 3 / cbrt(width) in steps, since cbrt's last bit differs between systems.
    while factor * factor * factor * width > 27:
        factor *= 0.95
    return factor


cdef inline Py_ssize_t regular_blocks(const Sorting* job, Py_ssize_t n_values) noexcept nogil:
    # However wide the data, a dense feature with too few blocks would be walked in every node.
    cdef double per_root = max(job.blocks_per_root, 0.8 * n_values / job.data.matrix.n_rows)
    return min(<Py_ssize_t>(per_root * sqrt(n_values)) + 1, MOST_BLOCKS)


cdef Py_ssize_t block_capacity(const Sorting* job, const Feature* feature) noexcept nogil:
    cdef Py_ssize_t planned = job.max_bins or 2 * regular_blocks(job, feature.n_stored)
    if feature.is_categorical:
        planned = job.max_levels
    cdef Py_ssize_t n_outer = 2 * (64 - leading_zeros(feature.n_stored + 1))  # they double from each end
    return min(feature.n_stored, planned + n_outer) + EXTRA_BLOCKS


cdef inline bint wants_column(const Feature* feature, Py_ssize_t n_rows) noexcept nogil:
    return feature.n_stored * SPARSEST_COLUMN >= n_rows


cdef int allocate_features(Sorting* job, Arena arena) except -1:
    cdef Presorted* data = job.data
    cdef Py_ssize_t j, n_stored = 0, n_blocks = 0, n_columns = 0, capacity
    cdef Py_ssize_t column_length = round_up(data.matrix.n_rows, ROW_PADDING)
    cdef Feature* feature
    for j in range(data.matrix.n_features):
        n_stored += data.features[j].n_stored + 1
        n_blocks += block_capacity(job, &data.features[j])
        n_columns += wants_column(&data.features[j], data.matrix.n_rows)
    cdef uint32_t* order = <uint32_t*>arena.reserve(n_stored, sizeof(uint32_t))
    cdef uint32_t* starts = <uint32_t*>arena.reserve(n_blocks, sizeof(uint32_t))
    cdef uint16_t* tags = <uint16_t*>arena.reserve(n_blocks, sizeof(uint16_t))
    cdef double* limits = <double*>arena.reserve(2 * n_blocks, sizeof(double))
    cdef uint16_t* column = <uint16_t*>arena.reserve(n_columns * column_length, sizeof(uint16_t))
    for j in range(data.matrix.n_features):
        feature = &data.features[j]
        capacity = block_capacity(job, feature)
        feature.order, feature.starts, feature.lows, feature.highs = order, starts, limits, limits + capacity
        feature.tags, tags = tags, tags + capacity
        order += feature.n_stored + 1
        starts += capacity
        limits += 2 * capacity
        if wants_column(feature, data.matrix.n_rows):
            feature.column = column
            column += column_length
    return 0


cdef void sort_feature(void* context, Py_ssize_t j, int thread) noexcept nogil:
    cdef Sorting* job = <Sorting*>context
    cdef Feature* feature = &job.data.features[j]
    cdef Py_ssize_t offset = job.longest * (j if job.n_scratches == job.data.matrix.n_features else thread)
    cdef Keyed items = Keyed(job.keys + 2 * offset, feature.order)
    cdef Keyed spare = Keyed(items.keys + job.longest, job.rows + offset)
    feature.n_stored = read_stored(&job.data.matrix, j, items, feature.n_stored)
    radix_sort(items, spare, feature.n_stored)
    cdef Cutter cutter = Cutter(feature.n_stored, job.data.matrix.n_rows - feature.n_stored, 1, 0, 0, 0)
    while cutter.n_present and items.keys[cutter.n_present - 1] == key_of(NAN):
        cutter.n_present -= 1
    cdef Py_ssize_t n_distinct = mark_new_values(items, cutter.n_present) + (cutter.n_zeros > 0)
    if feature.is_categorical and n_distinct > job.max_levels:
        feature.n_blocks = -1
        return
    cdef Py_ssize_t block, n_regular = regular_blocks(job, cutter.n_present)
    if not feature.is_categorical and n_distinct > (job.max_bins or 2 * n_regular):
        if job.max_bins:
            plan_bins(&cutter, items.keys, job.max_bins)
        else:
            cutter.block_size, feature.has_interiors = divide_up(cutter.n_present, n_regular), True
    cut_blocks(feature, &cutter, items.keys)
    for block in range(feature.n_blocks):
        feature.tags[block] = block
        if feature.has_interiors and feature.lows[block] < feature.highs[block]:
            feature.tags[block] |= HAS_INSIDE
    if feature.column:
        fill_column(feature, job.data.matrix.n_rows)


cdef Py_ssize_t read_stored(
    const Matrix* source, Py_ssize_t j, Keyed items, Py_ssize_t n_stored
) noexcept nogil:
    """Collect the values that are not zero: at most n_stored, even if another thread has changed X."""
    cdef Matrix matrix = source[0]
    cdef Py_ssize_t at = matrix.starts[j] if matrix.starts else 0, count = 0
    cdef Py_ssize_t stop = matrix.starts[j + 1] if matrix.starts else matrix.n_rows
    cdef double[READ_AT_ONCE] values
    cdef Py_ssize_t i, size
    cdef uint64_t is_stored
    while at < stop:
        size, is_stored = min(<Py_ssize_t>READ_AT_ONCE, stop - at), 0
        for i in range(size):
            values[i] = (<const double*>matrix.values)[at + i] if matrix.starts else dense_value(&matrix, at + i, j)
            is_stored |= <uint64_t>(values[i] != 0) << i
        while is_stored and count < n_stored:
            i, is_stored = trailing_zeros(is_stored), is_stored & (is_stored - 1)
            items.keys[count] = key_of(values[i])
            items.rows[count] = matrix.indices[at + i] if matrix.starts else at + i
            count += 1
        at += size
    return count


cdef Py_ssize_t mark_new_values(Keyed items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, n_distinct = 0
    cdef uint32_t is_new
    for i in range(count):
        is_new = i == 0 or items.keys[i] != items.keys[i - 1]
        items.rows[i] |= is_new << 31
        n_distinct += is_new
    return n_distinct


cdef void fill_column(Feature* feature, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t at
    cdef int block
    cdef uint16_t* column = feature.column
    cdef uint16_t zero_block = max(feature.zero_block, 0)
    for at in range(round_up(n_rows, ROW_PADDING)):
        column[at] = zero_block
    for block in range(feature.n_cells):
        at = feature.starts[block]
        scatter(column, feature.order + at, feature.starts[block + 1] - at, block)
