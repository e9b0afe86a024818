"""Move rows between leaves, and list the rows of one.

Each row carries the number of its leaf. A split flips rows between the parent's number and the new one:
whole blocks in a vector pass over the feature's column, and any others by walking the presorted order.
A small leaf keeps a list of its members, so that its splits need not pass over all rows.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from boostcore._core.dataset cimport ROW_MASK, Feature
from boostcore._core.kernels.growth cimport (
    CHUNK, COUNT, LEAF_HESSIAN, LEAF_MASK, ROW_LIST, SAMPLE_WEIGHT,
    SQUARED_GRADIENT, Batch, Split, Tree, rows_in_chunk, totals_of,
)
from boostcore._core.kernels.statistics cimport add_up_chunks, sum_of_squares, total_pairs, totals_of_chunk
from boostcore._core.kernels.vector cimport (
    SHORTS, Span, equal_bits, equal_shorts, likely, list_bits, load_shorts, lowest_bit, mask_bits, outside,
    prefetch, scatter, shorts, span_of, splat_shorts, store_shorts,
)
from boostcore._core.matrix cimport stored_value
from boostcore._core.memory cimport divide_up
from boostcore._core.team cimport share, threads_per_task


cdef enum:
    ROWS_IN_CACHE = 65_536  # their pairs take 1 MB
    ROWS_FOR_A_MEMBER = 16  # that the vector pass gets through in the time that one member takes
    SHORTEST_SLICE = 512
    BY_VALUE = 2  # in `goes_right`, for members in the block that the threshold cuts


cdef struct Move:
    Tree* tree
    uint16_t parent
    uint16_t child
    # The vector pass flips the rows whose entry in `column` is in `span`; none if it is NULL.
    const uint16_t* column
    Span span
    uint16_t listed  # the leaf whose rows are then listed
    const uint8_t* goes_right  # by block: True, False or BY_VALUE. In place of the span, if no row is out of the sample
    const Split* split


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


cdef inline void flip_by_level(const Move* move, Py_ssize_t chunk) noexcept nogil:
    """Look up each of the parent's rows in `goes_right`."""
    cdef uint16_t* leaves = move.tree.leaf_of_row
    cdef uint32_t* rows = move.tree.rows + chunk * ROW_LIST
    cdef const uint8_t* goes_right = move.goes_right
    cdef const uint16_t* column = move.column
    cdef Py_ssize_t first, i, row, count = 0, n_leaving = 0
    cdef uint64_t flips
    for row in range(chunk * CHUNK, chunk * CHUNK + rows_in_chunk(move.tree.batch, chunk), 64):
        count += list_bits(equal_bits(leaves + row, move.parent), row, rows + count, NULL)
    for first in range(0, count, 64):
        flips = 0
        for i in range(min(64, count - first)):
            flips |= <uint64_t>goes_right[column[rows[first + i]]] << i
        while flips:
            rows[n_leaving] = rows[first + lowest_bit(flips)]
            n_leaving, flips = n_leaving + 1, flips & (flips - 1)
    scatter(leaves, rows, n_leaving, move.child)


cdef inline void move_chunk(void* context, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Move move = (<Move*>context)[0]
    cdef uint16_t* leaves = move.tree.leaf_of_row
    cdef uint32_t* rows = move.tree.rows + chunk * ROW_LIST
    cdef Py_ssize_t row, pair, offset, count = 0
    cdef uint64_t bits
    cdef const double* uncached_pairs = move.tree.pairs if move.tree.batch.padded_rows > ROWS_IN_CACHE else NULL
    if move.goes_right:
        flip_by_level(&move, chunk)
        move.column = NULL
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


cdef inline bint wants_members(const Tree* tree, int leaf) noexcept nogil:
    """Rows out of the sample are in no list, and must be moved too. Threads share a vector pass, but not a list."""
    cdef const Batch* batch = tree.batch
    cdef double rows_for_a_member = ROWS_FOR_A_MEMBER
    if batch.padded_rows > ROWS_IN_CACHE:
        rows_for_a_member *= 2 * threads_per_task(batch.pool)
    return (
        not batch.is_sampled and not tree.leaves[leaf].members
        and rows_for_a_member * totals_of(tree, leaf)[COUNT] <= batch.data.matrix.n_rows
    )


cdef inline void keep_members(Tree* tree, int leaf) noexcept nogil:
    """Copy the listed rows. No row is kept twice, since a leaf's children share its list."""
    cdef Py_ssize_t chunk
    tree.leaves[leaf].members = tree.members + tree.n_members
    for chunk in range(tree.n_listed_chunks):
        memcpy(tree.members + tree.n_members, tree.rows + chunk * ROW_LIST, tree.chunk_counts[chunk] * sizeof(uint32_t))
        tree.n_members += tree.chunk_counts[chunk]


cdef inline bint member_goes_right(const Move* move, Py_ssize_t row) noexcept nogil:
    cdef bint flips_everything = move.column != NULL
    if not move.goes_right:  # the feature has no column, so its order has been walked
        return (move.tree.leaf_of_row[row] == move.child) != flips_everything
    cdef uint8_t side = move.goes_right[move.column[row]]
    if likely(side != BY_VALUE):
        return side
    return stored_value(&move.tree.batch.data.matrix, row, move.split.feature) > move.split.threshold


cdef inline Py_ssize_t divide_members(Move move, Py_ssize_t count) noexcept nogil:
    """Flip the parent's members, and put those that stay first. Return how many they are."""
    cdef uint16_t* leaves = move.tree.leaf_of_row
    cdef uint32_t* members = move.tree.leaves[move.parent].members
    cdef uint32_t* leaving = move.tree.rows
    cdef Py_ssize_t first, i, stop, n_staying = 0
    cdef uint64_t flips
    for first in range(0, count, 64):
        flips, stop = 0, min(count, first + 64)
        for i in range(first, stop):
            flips |= <uint64_t>member_goes_right(&move, members[i]) << (i - first)
        for i in range(first, stop):
            members[n_staying] = leaving[i - n_staying] = members[i]
            n_staying, flips = n_staying + 1 - (flips & 1), flips >> 1
    memcpy(members + n_staying, leaving, (count - n_staying) * sizeof(uint32_t))
    scatter(leaves, leaving, count - n_staying, move.child)
    if not move.goes_right:
        scatter(leaves, members, n_staying, move.parent)
    return n_staying


cdef inline void list_members(Tree* tree, int leaf, Py_ssize_t count) noexcept nogil:
    """Deal the members out to some chunks. Their sums are exact, so it does not matter which gets which."""
    cdef const uint32_t* members = tree.leaves[leaf].members
    cdef Py_ssize_t i, chunk, size = max(<Py_ssize_t>SHORTEST_SLICE, divide_up(count, tree.batch.n_chunks))
    cdef uint32_t* rows
    for i in range(count):
        prefetch(tree.pairs + 2 * <Py_ssize_t>members[i])
    tree.n_listed_chunks = divide_up(count, size)
    for chunk in range(tree.n_listed_chunks):
        rows, size = tree.rows + chunk * ROW_LIST, min(size, count)
        memcpy(rows, members, size * sizeof(uint32_t))
        rows[size] = rows[size + 1] = 0
        gather_chunk(tree, chunk, size)
        members, count = members + size, count - size


cdef inline void finish_move(Move* move) noexcept nogil:
    """Flip the rows that are left to flip, list the rows of `move.listed`, and set that leaf's totals."""
    cdef Tree* tree = move.tree
    cdef uint32_t* members = tree.leaves[move.parent].members
    cdef Py_ssize_t n_staying, count = <Py_ssize_t>totals_of(tree, move.parent)[COUNT]
    if members and move.child != move.parent:
        n_staying = divide_members(move[0], count)
        tree.leaves[move.child].members = members + n_staying
        count = n_staying if move.listed == move.parent else count - n_staying
    if members:
        list_members(tree, move.listed, count)
    else:
        tree.leaves[move.child].members, tree.n_listed_chunks = NULL, tree.batch.n_chunks
        share(tree.batch.pool, tree.thread, move_chunk, move, tree.batch.n_chunks, tree.batch.data.matrix.n_rows)
    add_up_chunks(tree, tree.n_listed_chunks, totals_of(tree, move.listed))
    if wants_members(tree, move.listed):
        keep_members(tree, move.listed)


cdef inline void list_rows(Tree* tree, int leaf) noexcept nogil:
    cdef Move move = Move(tree, leaf, leaf, NULL, Span(0, 0), leaf, NULL, NULL)
    finish_move(&move)
