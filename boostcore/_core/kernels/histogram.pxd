"""Build one group's part of a node's histogram, and add and subtract cells."""

from libc.stdint cimport uint16_t
from libc.string cimport memset

from boostcore._core.dataset cimport ROW_MASK, Feature, Fold, Group
from boostcore._core.kernels.accumulate cimport (
    AllRows, ListedRows, Plain, Width, WithClasses, add_entry, add_run, addend_of,
)
from boostcore._core.kernels.growth cimport CHUNK, COUNT, ROW_LIST, Batch, Tree, has_classes, rows_in_chunk, totals_of
from boostcore._core.kernels.vector cimport add_to, load, quad, splat, store


# One of several equal shares of the chunks.
cdef struct Part:
    int index
    int count


cdef inline void sum_cells(double* target, const double* cells, Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    """Add a number of adjacent cells to one."""
    cdef Py_ssize_t i, cell
    cdef const double* at
    cdef quad total
    for i in range(0, width, 4):
        total = load(target + i)
        for cell in range(0, count & ~3, 4):
            at = cells + cell * width + i
            total = total + ((load(at) + load(at + width)) + (load(at + 2 * width) + load(at + 3 * width)))
        for cell in range(count & ~3, count):
            total = total + load(cells + cell * width + i)
        store(target + i, total)


cdef inline void add(double* target, const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, count, 4):
        add_to(target + i, load(values + i))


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
                    add_entry(cells, entry, addend_of(tree.pairs + 2 * row, width), width)


cdef inline void add_leaf(
    double* cells, const Tree* tree, const Group* group, int leaf, Part part, Width width
) noexcept nogil:
    """Unless the leaf holds every row, its rows must be the ones listed last."""
    cdef const Batch* batch = tree.batch
    cdef Py_ssize_t chunk, start, n_chunks = batch.n_chunks
    cdef AllRows every_row
    cdef ListedRows listed
    if not group.cells:
        if part.index == 0:
            add_by_feature(cells, tree, group, leaf, width)
        return
    for chunk in range(part.index * n_chunks // part.count, (part.index + 1) * n_chunks // part.count):
        if totals_of(tree, leaf)[COUNT] == batch.data.matrix.n_rows:
            start = chunk * CHUNK
            every_row = AllRows(start, rows_in_chunk(batch, chunk), tree.pairs + 2 * start)
            add_run(cells, group, every_row, width)
        elif tree.chunk_counts[chunk]:
            start = chunk * ROW_LIST
            listed = ListedRows(tree.rows + start, tree.chunk_counts[chunk], tree.row_pairs + 2 * start)
            add_run(cells, group, listed, width)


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
