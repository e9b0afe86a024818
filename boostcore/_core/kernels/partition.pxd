"""Move rows between leaves, and list the rows of one.

Each row carries the number of its leaf. A split flips rows between the parent's number and the new one:
whole blocks in a vector pass over the feature's column, and any others by walking the presorted order.
"""

from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from boostcore._core.dataset cimport ROW_MASK, Feature
from boostcore._core.kernels.growth cimport (
    CHUNK, LEAF_HESSIAN, LEAF_MASK, ROW_LIST, SAMPLE_WEIGHT, SQUARED_GRADIENT, Batch, Tree, rows_in_chunk, totals_of,
)
from boostcore._core.kernels.statistics cimport add_up_chunks, sum_of_squares, total_pairs, totals_of_chunk
from boostcore._core.kernels.vector cimport (
    SHORTS, Span, equal_shorts, list_bits, load_shorts, mask_bits, outside, shorts, span_of, splat_shorts,
    store_shorts,
)
from boostcore._core.team cimport share


cdef enum:
    ROWS_IN_CACHE = 65_536  # their pairs take 1 MB


cdef struct Move:
    Tree* tree
    uint16_t parent
    uint16_t child
    # The vector pass flips the rows whose entry in `column` is in `span`; none if it is NULL.
    const uint16_t* column
    Span span
    uint16_t listed  # the leaf whose rows are then listed


cdef inline void flip_positions(
    const Move* move, const Feature* feature, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef uint16_t* leaves = move.tree.leaf_of_row
    cdef const uint32_t* order = feature.order
    cdef uint16_t parent = move.parent, flip = move.parent ^ move.child
    cdef Py_ssize_t at, row
    for at in range(start, stop):
        row = order[at] & ROW_MASK
        leaves[row] ^= flip * ((leaves[row] & LEAF_MASK) == parent)


cdef inline void flip_block(const Move* move, const Feature* feature, int block) noexcept nogil:
    if block >= 0:
        flip_positions(move, feature, feature.starts[block], feature.starts[block + 1])


cdef inline void flip_everything(Move* move) noexcept nogil:
    move.column = move.tree.leaf_of_row
    move.span = span_of(0, 0xFFFF)


cdef inline shorts move_vector(const Move* move, uint16_t* leaves, Py_ssize_t row) noexcept nogil:
    """Flip one vector of rows, and return the mask of those in the listed leaf."""
    cdef shorts number, flipped, leaf = load_shorts(leaves + row)
    if move.column:
        number = leaf & splat_shorts(LEAF_MASK)
        flipped = equal_shorts(number, splat_shorts(move.parent)) | equal_shorts(number, splat_shorts(move.child))
        flipped = flipped & ~outside(load_shorts(move.column + row), move.span)
        leaf = leaf ^ (flipped & splat_shorts(move.parent ^ move.child))
        store_shorts(leaves + row, leaf)
    return equal_shorts(leaf, splat_shorts(move.listed))


cdef inline double sum_at(const double* values, const uint32_t* rows, Py_ssize_t count) noexcept nogil:
    cdef double even = 0, odd = values[rows[count - 1]] if count % 2 else 0
    cdef Py_ssize_t i
    for i in range(0, count - 1, 2):
        even += values[rows[i]]
        odd += values[rows[i + 1]]
    return even + odd


cdef inline void gather_chunk(Tree* tree, Py_ssize_t chunk, Py_ssize_t count) noexcept nogil:
    """Copy the listed rows' statistics together, for the histogram passes to read in order."""
    cdef const Batch* batch = tree.batch
    cdef const uint32_t* rows = tree.rows + chunk * ROW_LIST
    cdef const double* pairs = tree.pairs
    cdef double* gathered = tree.row_pairs + 2 * chunk * ROW_LIST
    cdef double* extras = totals_of_chunk(tree, chunk) + batch.width
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(gathered + 2 * i, pairs + 2 * <Py_ssize_t>rows[i], 2 * sizeof(double))
    tree.chunk_counts[chunk] = count
    total_pairs(batch, gathered, count, totals_of_chunk(tree, chunk))
    extras[LEAF_HESSIAN] = sum_at(tree.leaf_hessians, rows, count) if batch.splits_by_rows else 0
    extras[SAMPLE_WEIGHT] = sum_at(batch.grid_weights, rows, count) if batch.grid_weights else count
    extras[SQUARED_GRADIENT] = sum_of_squares(tree, gathered, count)


cdef inline void move_chunk(void* context, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Move move = (<Move*>context)[0]
    cdef uint16_t* leaves = move.tree.leaf_of_row
    cdef uint32_t* rows = move.tree.rows + chunk * ROW_LIST
    cdef Py_ssize_t row, pair, offset, count = 0
    cdef uint64_t bits
    cdef const double* uncached_pairs = move.tree.pairs if move.tree.batch.padded_rows > ROWS_IN_CACHE else NULL
    for row in range(chunk * CHUNK, chunk * CHUNK + rows_in_chunk(move.tree.batch, chunk), 64):
        bits = 0
        for pair in range(32 // SHORTS):
            offset = 2 * SHORTS * pair
            bits |= mask_bits(
                move_vector(&move, leaves, row + offset), move_vector(&move, leaves, row + offset + SHORTS)
            ) << offset
        count += list_bits(bits, row, rows + count, uncached_pairs)
    rows[count] = rows[count + 1] = chunk * CHUNK  # the histogram loops read two rows ahead
    gather_chunk(move.tree, chunk, count)


cdef inline void finish_move(Move* move) noexcept nogil:
    """Run the vector pass, list the rows of `move.listed`, and set that leaf's totals."""
    cdef Tree* tree = move.tree
    share(tree.batch.pool, tree.thread, move_chunk, move, tree.batch.n_chunks, tree.batch.data.matrix.n_rows)
    add_up_chunks(tree, totals_of(tree, move.listed))


cdef inline void list_rows(Tree* tree, int leaf) noexcept nogil:
    cdef Move move = Move(tree, 0, 0, NULL, Span(0, 0), leaf)
    finish_move(&move)
