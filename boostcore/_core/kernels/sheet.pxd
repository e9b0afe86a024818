"""Add a node's rows to a sheet, which has a cell for every block of one group."""

from libc.stdint cimport uint16_t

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
    cdef bint has_all = totals_of(tree, leaf)[COUNT] == batch.data.matrix.n_rows
    cdef Py_ssize_t chunk, start, n_chunks = batch.n_chunks if has_all else tree.n_listed_chunks
    cdef AllRows every_row
    cdef ListedRows listed
    if not group.cells:
        if part.index == 0:
            add_by_feature(cells, tree, group, leaf, width)
        return
    for chunk in range(part.index * n_chunks // part.count, (part.index + 1) * n_chunks // part.count):
        if has_all:
            start = chunk * CHUNK
            every_row = AllRows(start, rows_in_chunk(batch, chunk), tree.pairs + 2 * start)
            add_run(cells, group, every_row, width)
        elif tree.chunk_counts[chunk]:
            start = chunk * ROW_LIST
            listed = ListedRows(tree.rows + start, tree.chunk_counts[chunk], tree.row_pairs + 2 * start)
            add_run(cells, group, listed, width)


cdef inline void fill_sheet(double* sheet, const Tree* tree, const Group* group, int leaf, Part part) noexcept nogil:
    if has_classes(tree.batch):
        add_leaf(sheet, tree, group, leaf, part, WithClasses(tree.batch.width // 4))
    else:
        add_leaf(sheet, tree, group, leaf, part, Plain(0))
