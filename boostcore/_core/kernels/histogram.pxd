"""Move a sheet's sums into a leaf's histogram, and take them from its parent's for its sibling.

A histogram has no cells for blocks without rows. A child has rows only where its parent does, so a small node costs
time for its own rows' blocks alone, however many the features have. The parent's histogram is rewritten in place, and
becomes the sibling's.
"""

from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore._core.dataset cimport BLOCK_MASK, Feature, Group
from boostcore._core.kernels.growth cimport COUNT, Batch, Histogram, parts_of
from boostcore._core.kernels.sheet cimport fold_bundles
from boostcore._core.kernels.vector cimport inlined_void, load, lowest_bit, quad, splat, store


# One feature's share of a histogram.
cdef struct Cells:
    double* sums
    uint16_t* tags
    Py_ssize_t count


cdef inline Cells cells_of(const Histogram* histogram, const Feature* feature, Py_ssize_t width) noexcept nogil:
    return Cells(histogram.cells + feature.first_cell * width, histogram.tags + feature.first_cell, 0)


cdef inline uint64_t count_bits_of(const double* cell) noexcept nogil:
    """Integers compare sooner, and no count is a negative zero."""
    cdef uint64_t bits = 0
    memcpy(&bits, cell + COUNT, sizeof(bits))
    return bits


cdef inline Py_ssize_t list_filled(
    const double* sheet, const Feature* feature, uint16_t* tags, Py_ssize_t width
) noexcept nogil:
    """The zero block is listed in any case, since it may be still to derive."""
    cdef Py_ssize_t first, block, count = 0
    cdef uint64_t filled
    for first in range(0, feature.n_blocks, 64):
        filled = <uint64_t>1 << (feature.zero_block - first) if first <= feature.zero_block < first + 64 else 0
        for block in range(min(64, feature.n_blocks - first)):
            filled |= <uint64_t>(count_bits_of(sheet + (first + block) * width) != 0) << block
        while filled:
            tags[count] = feature.tags[first + lowest_bit(filled)]
            count, filled = count + 1, filled & (filled - 1)
    return count


cdef inline inlined_void derive_zero_block(
    double* sheet, const Feature* feature, Cells parent, const double* totals, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, cell
    cdef quad even, odd
    for i in range(0, width, 4):
        even = odd = splat(0)
        if feature.missing_block >= 0:
            odd = load(sheet + feature.missing_block * width + i)
        for cell in range(parent.count):
            even, odd = odd + load(sheet + (parent.tags[cell] & BLOCK_MASK) * width + i), even
        store(sheet + feature.zero_block * width + i, load(totals + i) - (even + odd))


cdef inline inlined_void move_cell(
    double* source, double* child, const double* parent, double* sibling, Py_ssize_t width, bint has_parent
) noexcept nogil:
    cdef Py_ssize_t i
    cdef quad sums
    for i in range(0, width, 4):
        sums = load(source + i)
        if has_parent:
            store(sibling + i, load(parent + i) - sums)
        store(child + i, sums)
        store(source + i, splat(0))


cdef inline int finish(Cells cells, const Feature* feature, Py_ssize_t width) noexcept nogil:
    """Pad the cells to whole quads, and return their count. Zeros alone count as none, and cost no more time."""
    cdef Py_ssize_t cell, i
    if cells.count == 1 and cells.tags[0] == feature.zero_block and feature.derives_zero and feature.missing_block < 0:
        return 0
    for cell in range(cells.count, (cells.count + 3) & ~3):
        cells.tags[cell] = 0
        for i in range(0, width, 4):
            store(cells.sums + cell * width + i, splat(0))
    return cells.count


cdef inline inlined_void move_feature(
    double* sheet, const Feature* feature, Py_ssize_t index, const Histogram* into, const Histogram* parents,
    const double* totals, Py_ssize_t width, bint has_parent,
) noexcept nogil:
    """Each cell is written to both children, and kept by those with rows there, so that nothing is mispredicted."""
    cdef Cells child = cells_of(into, feature, width), sibling, parent
    cdef Py_ssize_t cell, at = feature.missing_block * width
    cdef uint16_t tag
    cdef double* source
    cdef bint in_child, in_sibling
    if has_parent:
        sibling = cells_of(parents, feature, width)
        parent = Cells(sibling.sums, sibling.tags, parents.n_filled[index])
    else:
        parent = Cells(NULL, child.tags, list_filled(sheet, feature, child.tags, width))
    if feature.derives_zero:
        derive_zero_block(sheet, feature, parent, totals, width)
    for cell in range(parent.count):
        tag = parent.tags[cell]
        source = sheet + (tag & BLOCK_MASK) * width
        in_child = count_bits_of(source) != 0
        in_sibling = has_parent and count_bits_of(source) != count_bits_of(parent.sums + cell * width)
        move_cell(
            source, child.sums + child.count * width, parent.sums + cell * width, sibling.sums + sibling.count * width,
            width, has_parent,
        )
        child.tags[child.count] = tag
        child.count += in_child
        if has_parent:
            sibling.tags[sibling.count] = tag
            sibling.count += in_sibling
    if at >= 0:
        move_cell(sheet + at, child.sums + at, parent.sums + at, sibling.sums + at, width, has_parent)
    into.n_filled[index] = finish(child, feature, width)
    if has_parent:
        parents.n_filled[index] = finish(sibling, feature, width)


cdef inline inlined_void move_group(
    double* sheet, const Batch* batch, const Group* group, double* histogram, double* parents_histogram,
    const double* totals, Py_ssize_t width, bint has_parent,
) noexcept nogil:
    cdef Histogram into = parts_of(batch, histogram), parents
    cdef const Feature* feature
    cdef Py_ssize_t i
    if has_parent:
        parents = parts_of(batch, parents_histogram)
    for i in range(group.n_features):
        feature = &batch.data.features[group.features[i]]
        if has_parent and not parents.n_filled[group.features[i]] and feature.missing_block < 0:
            into.n_filled[group.features[i]] = 0
            continue
        move_feature(
            sheet + (feature.first_cell - group.first_cell) * width, feature, group.features[i], &into, &parents,
            totals, width, has_parent,
        )


cdef inline void empty_sheet(
    double* sheet, const Batch* batch, const Group* group, double* histogram, double* parents, const double* totals
) noexcept nogil:
    """The parent's histogram, unless it is NULL, becomes the sibling's. `totals` are the leaf's."""
    cdef Py_ssize_t width = batch.width, n_joint_cells = group.n_cells - group.n_feature_cells
    fold_bundles(sheet, group, width)
    memset(sheet + group.n_feature_cells * width, 0, n_joint_cells * width * sizeof(double))
    if width > 4:  # constants let the compiler drop the inner loops and tests
        move_group(sheet, batch, group, histogram, parents, totals, width, parents != NULL)
    elif parents:
        move_group(sheet, batch, group, histogram, parents, totals, 4, True)
    else:
        move_group(sheet, batch, group, histogram, parents, totals, 4, False)
