"""Add a node's rows into the cells of one group."""

from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore._core.dataset cimport ROW_MASK, Feature, Fold, Group
from boostcore._core.kernels.growth cimport (
    CHUNK, CLASSES, COUNT, ROW_LIST, Batch, Tree, has_classes, rows_in_chunk, totals_of,
)
from boostcore._core.kernels.vector cimport (
    add_to, as_bits, from_bits, load, load_twice, prefetch, quad, quad_of, splat, store,
)


cdef extern from *:
    const double ALL_BITS "((union { uint64_t bits; double value; }){UINT64_MAX}.value)"
    const double ALL_BUT_SIGN "((union { uint64_t bits; double value; }){UINT64_MAX >> 1}.value)"


cdef enum:
    PREFETCH_ROWS = 24  # less than the spare room in a row list


# The loops are compiled once for cells of a single quad, and once for cells with classes.
cdef struct Plain:
    char unused

cdef struct WithClasses:
    Py_ssize_t quads

ctypedef fused Width:
    Plain
    WithClasses


# A chunk's rows, or with `rows` NULL the `count` rows from `first_row` on.
cdef struct Run:
    const uint32_t* rows
    const double* pairs
    Py_ssize_t first_row
    Py_ssize_t count


# One of several equal shares of the chunks.
cdef struct Part:
    int index
    int count


cdef inline quad cell_of(const double* pair) noexcept nogil:
    """(g, h) becomes (g, h, |g|, 1)."""
    cdef quad keep = quad_of(ALL_BITS, ALL_BITS, ALL_BUT_SIGN, 0)
    return from_bits(as_bits(load_twice(pair)) & as_bits(keep) | as_bits(quad_of(0, 0, 0, 1)))


cdef inline void add_row(
    double* cells, const uint16_t* entries, Py_ssize_t n_entries, const double* pair, Width width
) noexcept nogil:
    cdef Py_ssize_t i, label
    cdef quad cell
    cdef double weight
    cdef uint64_t four = 0
    if Width is Plain:
        cell = cell_of(pair)
        # Four entries in one load, because memory operations are what limits this loop.
        for i in range(n_entries >> 2):
            memcpy(&four, entries + 4 * i, 8)
            add_to(cells + <uint16_t>four, cell)
            add_to(cells + (<uint32_t>four >> 16), cell)
            add_to(cells + <uint16_t>(four >> 32), cell)
            add_to(cells + (four >> 48), cell)
        for i in range(n_entries & ~3, n_entries):
            add_to(cells + entries[i], cell)
    else:
        label, weight = CLASSES + <Py_ssize_t>pair[0], pair[1]
        cell = quad_of(0, weight, 0, 1)
        for i in range(n_entries):
            add_to(cells + entries[i] * width.quads, cell)
            cells[entries[i] * width.quads + label] += weight


cdef inline void add_ragged_row(
    double* cells, const uint16_t* entries, Py_ssize_t n_entries, const double* pair, Width width
) noexcept nogil:
    """Always makes three last adds, of zero where they run into the next row: a branch would be mispredicted."""
    cdef Py_ssize_t i, whole = n_entries & ~3
    cdef quad[2] addends
    if Width is WithClasses:
        add_row(cells, entries, n_entries, pair, width)
    else:
        add_row(cells, entries, whole, pair, width)
        addends[0], addends[1] = splat(0), cell_of(pair)
        for i in range(3):
            add_to(cells + entries[whole + i], addends[whole + i < n_entries])


cdef inline void add_dense(
    double* cells, const uint16_t* entries, Py_ssize_t per_row, Run run, Width width
) noexcept nogil:
    cdef Py_ssize_t i
    if not run.rows:
        for i in range(run.count):
            add_row(cells, entries + (run.first_row + i) * per_row, per_row, run.pairs + 2 * i, width)
        return
    for i in range(min(run.count, <Py_ssize_t>PREFETCH_ROWS)):
        prefetch(entries + run.rows[i] * per_row)
    for i in range(run.count):
        prefetch(entries + run.rows[i + PREFETCH_ROWS] * per_row)
        prefetch(entries + run.rows[i + PREFETCH_ROWS] * per_row + per_row - 1)
        add_row(cells, entries + run.rows[i] * per_row, per_row, run.pairs + 2 * i, width)


cdef inline void add_sparse(double* cells, const Group* group, Run run, Width width) noexcept nogil:
    cdef const uint32_t* starts = group.row_starts
    cdef const uint16_t* entries = group.cells
    cdef const uint16_t* ahead
    cdef Py_ssize_t i, row
    for i in range(run.count):
        row = run.rows[i] if run.rows else run.first_row + i
        if run.rows and i + 12 < run.count:
            prefetch(starts + run.rows[i + 12])
            ahead = entries + starts[run.rows[i + 4]]
            prefetch(ahead)
            prefetch(ahead + 32)
        add_ragged_row(cells, entries + starts[row], starts[row + 1] - starts[row], run.pairs + 2 * i, width)


cdef inline void add_run(double* cells, const Group* group, Run run, Width width) noexcept nogil:
    # A constant count lets the compiler unroll the commonest widths.
    if group.row_starts:
        add_sparse(cells, group, run, width)
    elif group.cells_per_row == 4:
        add_dense(cells, group.cells, 4, run, width)
    elif group.cells_per_row == 5:
        add_dense(cells, group.cells, 5, run, width)
    elif group.cells_per_row == 6:
        add_dense(cells, group.cells, 6, run, width)
    elif group.cells_per_row == 7:
        add_dense(cells, group.cells, 7, run, width)
    elif group.cells_per_row == 8:
        add_dense(cells, group.cells, 8, run, width)
    elif group.cells_per_row == 9:
        add_dense(cells, group.cells, 9, run, width)
    elif group.cells_per_row == 10:
        add_dense(cells, group.cells, 10, run, width)
    elif group.cells_per_row == 11:
        add_dense(cells, group.cells, 11, run, width)
    elif group.cells_per_row == 12:
        add_dense(cells, group.cells, 12, run, width)
    else:
        add_dense(cells, group.cells, group.cells_per_row, run, width)


cdef inline void add_cells(double* target, const double* cells, Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, cell
    cdef quad total
    for i in range(0, width, 4):
        total = load(target + i)
        for cell in range(count):
            total = total + load(cells + cell * width + i)
        store(target + i, total)


cdef inline void add_cell(double* target, const double* cell, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, width, 4):
        add_to(target + i, load(cell + i))


cdef inline void copy_cell(double* target, const double* cell, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    store(target, load(cell))
    for i in range(4, width, 4):
        store(target + i, load(cell + i))


cdef inline void subtract(double* target, const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, count, 4):
        store(target + i, load(target + i) - load(values + i))


cdef inline void fold_bundles(double* cells, const Group* group, Py_ssize_t width) noexcept nogil:
    """A block's folds are adjacent, so its sum can stay in a register."""
    cdef const Fold* folds = group.folds
    cdef Py_ssize_t part, i, block, n_folds = group.n_folds
    cdef quad joint, total
    for part in range(0, width, 4):
        i = 0
        while i < n_folds:
            block, total = folds[i].block, splat(0)
            while i < n_folds and folds[i].block == block:
                joint = load(cells + folds[i].joint * width + part)
                add_to(cells + folds[i].parent * width + part, joint)
                total = total + joint
                i += 1
            store(cells + block * width + part, total)


cdef inline void derive_zero_block(
    double* cells, const Feature* feature, const double* totals, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, block
    cdef const double* cell
    cdef quad rest
    for i in range(0, width, 4):
        rest = load(totals + i)
        for block in range(0, feature.n_blocks, 4):
            cell = cells + block * width + i
            rest = rest - ((load(cell) + load(cell + width)) + (load(cell + 2 * width) + load(cell + 3 * width)))
        if feature.missing_block >= 0:
            rest = rest - load(cells + feature.missing_block * width + i)
        store(cells + feature.zero_block * width + i, rest)


cdef inline void add_by_feature(
    double* cells, const Tree* tree, const Group* group, int leaf, Width width
) noexcept nogil:
    cdef const Feature* feature
    cdef Py_ssize_t i, block, at, row
    cdef uint16_t entry
    for i in range(group.n_features):
        feature = &tree.batch.data.features[group.features[i]]
        for block in range(feature.n_cells):
            entry = 4 * (feature.first_cell - group.first_cell + block)
            for at in range(feature.starts[block], feature.starts[block + 1]):
                row = feature.order[at] & ROW_MASK
                if tree.leaf_of_row[row] == leaf:
                    add_row(cells, &entry, 1, tree.pairs + 2 * row, width)


cdef inline void add_leaf(
    double* cells, const Tree* tree, const Group* group, int leaf, Part part, Width width
) noexcept nogil:
    """Unless the leaf holds every row, its rows must be the ones listed last."""
    cdef const Batch* batch = tree.batch
    cdef Py_ssize_t chunk, start, n_chunks = batch.n_chunks
    cdef Run run
    if not group.cells:
        if part.index == 0:
            add_by_feature(cells, tree, group, leaf, width)
        return
    for chunk in range(part.index * n_chunks // part.count, (part.index + 1) * n_chunks // part.count):
        if totals_of(tree, leaf)[COUNT] == batch.data.matrix.n_rows:
            run = Run(NULL, tree.pairs + 2 * chunk * CHUNK, chunk * CHUNK, rows_in_chunk(batch, chunk))
        else:
            start = chunk * ROW_LIST
            run = Run(tree.rows + start, tree.row_pairs + 2 * start, 0, tree.chunk_counts[chunk])
        add_run(cells, group, run, width)


cdef inline void fill_group(
    double* histogram, const Tree* tree, const Group* group, int leaf, Part part
) noexcept nogil:
    """Set the cells that rows add to, from a part of the leaf's rows."""
    cdef const Batch* batch = tree.batch
    cdef double* cells = histogram + group.first_cell * batch.width
    memset(cells, 0, <size_t>group.n_cells * batch.width * sizeof(double))
    if has_classes(batch):
        add_leaf(cells, tree, group, leaf, part, WithClasses(batch.width // 4))
    else:
        add_leaf(cells, tree, group, leaf, part, Plain(0))


cdef inline void complete_group(const Tree* tree, const Group* group, int leaf) noexcept nogil:
    """Set the cells that follow from the filled ones."""
    cdef const Batch* batch = tree.batch
    cdef double* histogram = tree.leaves[leaf].histogram
    cdef const Feature* feature
    cdef Py_ssize_t i
    fold_bundles(histogram + group.first_cell * batch.width, group, batch.width)
    for i in range(group.n_features):
        feature = &batch.data.features[group.features[i]]
        if feature.derives_zero:
            derive_zero_block(histogram + feature.first_cell * batch.width, feature, totals_of(tree, leaf), batch.width)
