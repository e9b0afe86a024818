"""Divide the features into groups, give each its histogram cells, and list each row's cells by group."""

from libc.stdint cimport uint16_t, uint32_t

from boostcore._core.bundle cimport Bundle, find_bundles
from boostcore._core.dataset cimport MOST_COLUMNS, ROW_MASK, Feature, Fold, Group, can_split, row_stride_for
from boostcore._core.memory cimport divide_up, round_up


cdef enum:
    CELLS_IN_CACHE = 1024  # 32 KB
    MOST_CELLS = 16_384  # what a 16-bit entry can name
    # Smaller groups fit the cache better, but each is another pass over the rows.
    USUAL_COLUMNS = 8
    ENTRIES_IN_CACHE = 8_000_000  # with more, each pass over scattered rows waits for memory, so groups are widest
    FEWEST_COLUMNS = 4  # in a group that is made only to occupy a thread
    SPARSE_ENTRIES_PER_ROW = 40
    ROWS_PER_LISTED_ENTRY = 4

# With more zeros, leaving them out beats the fixed width of a dense group.
cdef double DENSE_SHARE = 0.8


# Where a dense group's entries come from: a column of blocks or of joint cells, and its first cell.
cdef struct Columns:
    const uint16_t* sources[MOST_COLUMNS]
    uint16_t offsets[MOST_COLUMNS]


cdef struct Filling:
    Presorted* data
    Columns* columns  # one for each group


cdef int lay_out_groups(Presorted* data, double min_rows, Arena arena, Team team) except -1:
    cdef Py_ssize_t index
    cdef Bundle bundle
    # With fewer rows that are not zero, no split of a feature leaves enough on both sides.
    usable = [
        index for index in range(data.matrix.n_features)
        if can_split(&data.features[index]) and data.features[index].n_stored >= min_rows
    ]
    bundles = find_bundles(data, usable)
    bundled = {member for bundle in bundles for member in bundle.features}
    dense, sparse = [], []
    for index in usable:
        if index not in bundled:
            is_dense = data.features[index].n_stored >= DENSE_SHARE * data.matrix.n_rows
            (dense if is_dense else sparse).append(index)
    dense_groups = divide_dense(data, dense + bundles, team.pool.n_threads)
    sparse_groups = divide_sparse(data, sparse)

    data.n_groups = len(dense_groups) + len(sparse_groups)
    data.groups = <Group*>arena.zeros(data.n_groups, sizeof(Group))
    cdef Filling job = Filling(data, <Columns*>arena.zeros(len(dense_groups), sizeof(Columns)))
    for index, members in enumerate(dense_groups):
        plan_dense(data, &data.groups[index], members, &job.columns[index], arena)
    for index, members in enumerate(sparse_groups, len(dense_groups)):
        plan_sparse(data, &data.groups[index], members, arena)
    for index in range(data.n_groups):
        data.most_group_cells = max(data.most_group_cells, data.groups[index].n_cells)
    team.run(list_entries, &job, data.n_groups, 4 * data.entries_per_row * data.matrix.n_rows)
    return 0


cdef int cells_of(const Presorted* data, member) except -1:
    """The cells of a feature, or of a bundle with its features."""
    cdef int index, n_cells
    if not isinstance(member, Bundle):
        return data.features[<int>member].n_cells
    n_cells = (<Bundle>member).n_cells
    for index in (<Bundle>member).features:
        n_cells += data.features[index].n_cells
    return n_cells


cdef list divide_dense(const Presorted* data, list members, int n_threads):
    """Cut the columns into groups of about the usual width. If they are few, every thread gets as many."""
    cdef Py_ssize_t largest = 1, count = len(members)
    for member in members:
        largest = max(largest, cells_of(data, member))
    cdef Py_ssize_t n_groups = divide_up(count, min(<Py_ssize_t>MOST_COLUMNS, MOST_CELLS // largest))
    if count * data.matrix.n_rows <= ENTRIES_IN_CACHE:
        n_groups = max(n_groups, (count + USUAL_COLUMNS // 2 - 1) // USUAL_COLUMNS)
        if n_groups < 4 * n_threads:
            n_groups = max(n_groups, min(round_up(n_groups, n_threads), count // FEWEST_COLUMNS))
    return [members[group * count // n_groups:(group + 1) * count // n_groups] for group in range(n_groups)]


cdef list divide_sparse(const Presorted* data, list members):
    cdef Py_ssize_t n_cells = 0, n_entries = 0, index
    # The cap keeps a group's entries countable in 32 bits.
    cdef Py_ssize_t enough_entries = min(SPARSE_ENTRIES_PER_ROW * data.matrix.n_rows, <Py_ssize_t>ROW_MASK)
    groups = []
    for index in members:
        if (
            not groups
            or n_cells + data.features[index].n_cells > MOST_CELLS
            or n_entries >= enough_entries and (n_cells >= CELLS_IN_CACHE or n_entries >= ROW_MASK)
        ):
            groups.append([])
            n_cells = n_entries = 0
        groups[len(groups) - 1].append(index)
        n_cells += data.features[index].n_cells
        n_entries += data.features[index].n_stored
    return groups


cdef int place_features(Presorted* data, Group* group, list features, Arena arena) except -1:
    cdef int* indices = <int*>arena.reserve(len(features), sizeof(int))
    cdef Feature* feature
    cdef int position
    group.features, group.n_features, group.first_cell = indices, len(features), data.n_cells
    for position in range(group.n_features):
        indices[position] = features[position]
        feature = &data.features[indices[position]]
        feature.first_cell = data.n_cells
        feature.derives_zero = feature.zero_block >= 0
        data.n_cells += feature.n_cells
    group.n_cells = group.n_feature_cells = data.n_cells - group.first_cell
    return 0


cdef int plan_dense(Presorted* data, Group* group, list members, Columns* columns, Arena arena) except -1:
    cdef Feature* feature
    cdef int position, n_joint_cells = 0
    features = []
    for member in members:
        if isinstance(member, Bundle):
            features += (<Bundle>member).features
            n_joint_cells += (<Bundle>member).n_cells
        else:
            features.append(member)
    place_features(data, group, features, arena)
    group.folds = <Fold*>arena.reserve(n_joint_cells, sizeof(Fold))
    for position, member in enumerate(members):
        if isinstance(member, Bundle):
            columns.sources[position] = &(<Bundle>member).column[0]
            columns.offsets[position] = group.n_cells
            place_bundle(data, group, member)
        else:
            feature = &data.features[<int>member]
            feature.derives_zero = False
            columns.sources[position] = feature.column
            columns.offsets[position] = feature.first_cell - group.first_cell
    group.cells_per_row = len(members)
    cdef Py_ssize_t stride = row_stride_for(group.cells_per_row)
    group.cells = <uint16_t*>arena.reserve((data.matrix.n_rows + 1) * stride + 4, sizeof(uint16_t))
    data.entries_per_row += group.cells_per_row
    return 0


cdef void place_bundle(Presorted* data, Group* group, Bundle bundle) noexcept:
    cdef int cell, first = group.n_cells
    cdef Py_ssize_t block
    # Children come after their parents, so folding backwards finishes a cell before passing it on.
    for cell in range(bundle.n_cells - 1, 0, -1):
        block = data.features[bundle.members[cell]].first_cell - group.first_cell + bundle.blocks[cell]
        (<Fold*>group.folds)[group.n_folds] = Fold(first + cell, first + bundle.parents[cell], block)
        group.n_folds += 1
    group.n_cells += bundle.n_cells
    data.n_cells += bundle.n_cells


cdef int plan_sparse(Presorted* data, Group* group, list features, Arena arena) except -1:
    cdef Py_ssize_t index, n_entries = 0
    place_features(data, group, features, arena)
    for index in features:
        n_entries += data.features[index].n_stored
    # Lists for rows that are nearly all empty would make very wide data cost rows times features.
    if n_entries * ROWS_PER_LISTED_ENTRY >= data.matrix.n_rows:
        group.cells = <uint16_t*>arena.zeros(n_entries + 4, sizeof(uint16_t))
        group.row_starts = <uint32_t*>arena.zeros(data.matrix.n_rows + 2, sizeof(uint32_t))
    data.entries_per_row += <double>n_entries / data.matrix.n_rows
    return 0


cdef void list_entries(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Filling* job = <Filling*>context
    if job.data.groups[index].row_starts:
        fill_sparse(job.data, &job.data.groups[index])
    elif job.data.groups[index].cells:
        fill_dense(&job.data.groups[index], &job.columns[index], job.data.matrix.n_rows)


cdef void fill_dense(Group* group, const Columns* columns, Py_ssize_t n_rows) noexcept nogil:
    cdef uint16_t* cell = <uint16_t*>group.cells
    cdef Py_ssize_t row, position
    for row in range(n_rows):
        for position in range(group.cells_per_row):
            cell[position] = 4 * (columns.sources[position][row] + columns.offsets[position])
        cell += row_stride_for(group.cells_per_row)


cdef void fill_sparse(const Presorted* data, Group* group) noexcept nogil:
    """A counting sort by row. Counts sit two places up, so that the cursors end as the rows' starts."""
    cdef uint32_t* starts = <uint32_t*>group.row_starts
    cdef uint16_t* cells = <uint16_t*>group.cells
    cdef const Feature* feature
    cdef Py_ssize_t position, block, at, row
    for position in range(group.n_features):
        feature = &data.features[group.features[position]]
        for at in range(feature.n_stored):
            starts[(feature.order[at] & ROW_MASK) + 2] += 1
    for row in range(data.matrix.n_rows):
        starts[row + 2] += starts[row + 1]
    for position in range(group.n_features):
        feature = &data.features[group.features[position]]
        for block in range(feature.n_cells):
            for at in range(feature.starts[block], feature.starts[block + 1]):
                row = feature.order[at] & ROW_MASK
                cells[starts[row + 1]] = 4 * (feature.first_cell - group.first_cell + block)
                starts[row + 1] += 1
