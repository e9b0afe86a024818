"""Cut a feature's sorted values into blocks, never between equal values."""

from libc.math cimport NAN
from libc.stdint cimport uint64_t

from boostcore._core.dataset cimport Feature
from boostcore._core.memory cimport divide_up
from boostcore._core.radix cimport value_of


cdef enum:
    SMALLEST_BLOCK = 4


# How far the cutting of one feature has come.
cdef struct Cutter:
    Py_ssize_t n_present  # stored values that are not missing
    Py_ssize_t n_zeros
    Py_ssize_t block_size  # rows in a regular block, and in a frequent value; 1 gives each value its own
    # With max_bins, else 0:
    Py_ssize_t bins_left
    Py_ssize_t frequent_values_left
    Py_ssize_t frequent_rows_left


cdef inline Py_ssize_t end_of_run(const uint64_t* keys, Py_ssize_t at, Py_ssize_t stop) noexcept nogil:
    at += 1
    while at < stop and keys[at] == keys[at - 1]:
        at += 1
    return at


cdef inline void plan_bins(Cutter* cutter, const uint64_t* keys, int max_bins) noexcept nogil:
    cdef bint spans_zero = value_of(keys[0]) < 0 < value_of(keys[cutter.n_present - 1])
    cdef Py_ssize_t start = 0, end
    # Zeros take a bin, and end the bin before them early.
    cutter.bins_left = max(1, max_bins - (1 + spans_zero if cutter.n_zeros else 0))
    cutter.block_size = divide_up(cutter.n_present, cutter.bins_left)
    while start < cutter.n_present:
        end = end_of_run(keys, start, cutter.n_present)
        count_frequent(cutter, end - start, 1)
        start = end


cdef inline void count_frequent(Cutter* cutter, Py_ssize_t n_rows, int sign) noexcept nogil:
    if n_rows >= cutter.block_size:
        cutter.frequent_values_left += sign
        cutter.frequent_rows_left += sign * n_rows


cdef inline Py_ssize_t next_block_size(const Cutter* cutter, Py_ssize_t start, bint is_positive) noexcept nogil:
    cdef Py_ssize_t before = start + (cutter.n_zeros if is_positive else 0)
    cdef Py_ssize_t after = cutter.n_present + cutter.n_zeros - before
    cdef Py_ssize_t other_rows = max(1, cutter.n_present - start - cutter.frequent_rows_left)
    if cutter.bins_left:  # each frequent value gets one, and the other rows share the rest
        return divide_up(other_rows, max(1, cutter.bins_left - cutter.frequent_values_left))
    # Blocks shrink towards both ends, where one side of a split is light and bounds are loosest.
    return min(cutter.block_size, max(<Py_ssize_t>SMALLEST_BLOCK, min(before, after // 2)))


cdef inline Py_ssize_t block_end(
    Cutter* cutter, const uint64_t* keys, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """A frequent value is kept apart, so that it swallows no other and never needs a look inside."""
    if cutter.bins_left == 1:
        return stop
    cdef Py_ssize_t wanted = min(stop, start + next_block_size(cutter, start, value_of(keys[start]) > 0))
    cdef Py_ssize_t end = start, run_end
    while end < wanted:
        run_end = end_of_run(keys, end, stop)
        if run_end - end >= cutter.block_size:
            if end == start:
                count_frequent(cutter, run_end - end, -1)
                end = run_end
            break
        end = run_end
    cutter.bins_left -= cutter.bins_left > 0
    return end


cdef inline void add_block(Feature* feature, Py_ssize_t end, double low, double high) noexcept nogil:
    feature.lows[feature.n_cells], feature.highs[feature.n_cells] = low, high
    feature.n_cells += 1
    feature.starts[feature.n_cells] = end


cdef inline void cut_range(
    Feature* feature, Cutter* cutter, const uint64_t* keys, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t end
    while start < stop:
        end = block_end(cutter, keys, start, stop)
        add_block(feature, end, value_of(keys[start]), value_of(keys[end - 1]))
        start = end


cdef inline void cut_blocks(Feature* feature, Cutter* cutter, const uint64_t* keys) noexcept nogil:
    cdef Py_ssize_t n_negative = 0
    feature.starts[0] = 0
    feature.zero_block = feature.missing_block = -1
    if cutter.n_zeros:
        while n_negative < cutter.n_present and value_of(keys[n_negative]) < 0:
            n_negative += 1
        cut_range(feature, cutter, keys, 0, n_negative)
        feature.zero_block = feature.n_cells
        add_block(feature, n_negative, 0, 0)
    cut_range(feature, cutter, keys, n_negative, cutter.n_present)
    feature.n_blocks = feature.n_cells
    while feature.n_cells % 4:
        add_block(feature, cutter.n_present, NAN, NAN)
    if cutter.n_present < feature.n_stored:
        feature.missing_block = feature.n_cells
        add_block(feature, feature.n_stored, NAN, NAN)
