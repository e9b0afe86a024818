"""Grow batches of trees on a dataset. This module owns the memory; kernels/tree.pxd has the algorithm."""

import numpy as np

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from boostcore._core.dataset cimport ROW_PADDING, Dataset
from boostcore._core.dispatch cimport kernels
from boostcore._core.kernels.growth cimport (
    BAD_STATISTICS, CHUNK, CLASS_ERROR, CLASS_GINI, CLASSES, LEAF_MASK, N_EXTRAS, PREFETCH_ROWS, ROW_LIST,
    SIGN_ERROR, SQUARES, Batch, Constraints, Criterion, Finding, Leaf,
    Running, Scratch, Settings, Source, Standing, Tree, scramble,
)
from boostcore._core.memory cimport Arena, divide_up, round_up
from boostcore._core.radix cimport allocate_keyed
from boostcore._core.team cimport Team
from boostcore._core.trees cimport Trees, allocate_trees

CRITERIA = {"squares": SQUARES, "sign-error": SIGN_ERROR, "gini": CLASS_GINI, "class-error": CLASS_ERROR}
# A growing tree's histograms may take this much, or about as much as the presorted data if that is more.
cdef double LEAST_POOL_BYTES = 24 << 20
cdef double POOL_BYTES_PER_ENTRY = 6
cdef uint16_t OUT_OF_SAMPLE = LEAF_MASK + 1


cdef class Grower:
    """Grows trees with fixed settings, reusing its memory from batch to batch. For one caller at a time."""

    cdef Dataset dataset
    cdef Team team
    cdef Arena arena
    cdef Arena workspace
    cdef Batch batch
    cdef Py_ssize_t pool_bytes
    cdef Py_ssize_t n_slots

    def __cinit__(
        self, Dataset dataset not None, Team team not None, const double[::1] sample_weight, *,
        int max_leaves, int max_depth, double min_rows, double l2,
        int features_per_node, bint random_thresholds, pool_bytes=None,
    ):
        if not 2 <= max_leaves <= LEAF_MASK + 1 or not min_rows >= 1 or not l2 >= 0:
            raise ValueError("the grower's settings are out of range")
        if pool_bytes is None:
            n_entries = dataset.data.entries_per_row * dataset.n_rows
            pool_bytes = int(max(LEAST_POOL_BYTES, POOL_BYTES_PER_ENTRY * n_entries))
        self.dataset, self.team, self.arena, self.pool_bytes = dataset, team, Arena(), pool_bytes
        cdef Batch* batch = &self.batch
        batch.data, batch.pool = &dataset.data, &team.pool
        batch.settings = Settings(max_leaves, max_depth, features_per_node, random_thresholds, min_rows, l2)
        batch.first_standing = 1 << (max_leaves - 1).bit_length()
        batch.n_chunks = divide_up(batch.data.matrix.n_rows, CHUNK)
        batch.padded_rows = round_up(batch.data.matrix.n_rows, ROW_PADDING)
        batch.level_set_size = divide_up(batch.data.most_levels, 8)
        batch.first_leaves = <uint16_t*>self.arena.reserve(batch.padded_rows, sizeof(uint16_t))
        self.sample(None)
        batch.grid_weight_scale = 1
        if sample_weight is not None:
            self.weigh(np.array(sample_weight))

    cdef int weigh(self, weights) except -1:
        if len(weights) != self.dataset.n_rows or not 0 < weights.min() <= weights.sum() < np.inf:
            raise ValueError("the grower needs one positive, finite weight for each row")
        self.batch.grid_weight_scale = 2.0 ** (50 - np.frexp(weights.sum())[1])
        self.batch.sample_weights = <double*>self.arena.keep(weights)
        self.batch.grid_weights = <double*>self.arena.keep(np.ceil(weights * self.batch.grid_weight_scale))
        return 0

    def constrain(
        self, const int32_t[::1] slots, const int32_t[::1] set_starts, const int32_t[::1] set_members, int most
    ):
        """The arguments are as in `Constraints`, with None for NULL."""
        cdef Constraints constraints = Constraints(NULL, NULL, NULL, 0, most)
        n_features = self.batch.data.matrix.n_features
        if slots is not None:
            if len(slots) != n_features:
                raise ValueError("the constraints need a slot for each feature")
            constraints.slots, self.n_slots = <int32_t*>self.arena.keep(np.array(slots)), np.max(slots) + 1
        if set_starts is not None:
            starts, members = np.array(set_starts), np.array(set_members)
            if (np.diff(starts, prepend=0, append=len(members)) < 0).any() or (members // n_features).any():
                raise ValueError("a set of features is out of range")
            constraints.set_starts, constraints.n_sets = <int32_t*>self.arena.keep(starts), len(starts) - 1
            constraints.set_members = <int32_t*>self.arena.keep(members)
        self.batch.constraints = constraints

    def sample(self, const uint8_t[::1] in_sample):
        """Grow later trees on these rows alone, or with None on all. Every row is still given a leaf."""
        cdef uint16_t* leaves = <uint16_t*>self.batch.first_leaves
        cdef Py_ssize_t row, n_rows = self.dataset.n_rows
        cdef bint is_sampled = in_sample is not None
        if is_sampled and len(in_sample) != n_rows:
            raise ValueError("the sample needs a flag for each row")
        self.batch.is_sampled = is_sampled
        for row in range(self.batch.padded_rows):
            leaves[row] = OUT_OF_SAMPLE if row >= n_rows or is_sampled and not in_sample[row] else 0

    def grow(
        self, const double[:, ::1] gradients not None, const double[:, ::1] hessians not None,
        const double[:, ::1] coupling, list outputs not None, list bases not None, str criterion,
        bint splits_by_rows, uint64_t seed, const int8_t[:, ::1] directions=None,
    ):
        """Grow a tree for each output: on that row of the statistics, less row `base` unless it is -1.

        Along such a pair the hessian is h[output] + h[base] + 2 * coupling[output] * coupling[base].
        Under monotone constraints, each tree has a row of `directions`. Return None if the statistics are not valid.
        """
        if CRITERIA[criterion] >= CLASS_GINI:
            raise ValueError(f"criterion {criterion!r} needs labels")
        cdef Py_ssize_t tree, n_trees = len(outputs), n_rows = self.dataset.n_rows
        cdef int output, base
        shape = (gradients.shape[0], n_rows)
        if len(bases) != n_trees or not shape == shape_of(gradients) == shape_of(hessians) or (
            coupling is not None and shape_of(coupling) != shape
        ):
            raise ValueError(f"the statistics must all have shape {shape}")
        if directions is not None and not (directions.shape[0] == n_trees and directions.shape[1] == self.n_slots > 0):
            raise ValueError("each tree needs a direction for each constrained feature")
        cdef Arena arena = Arena()
        cdef Source* sources = <Source*>arena.zeros(n_trees, sizeof(Source))
        for tree in range(n_trees):
            output, base = outputs[tree], bases[tree]
            if not (0 <= output < gradients.shape[0] and -1 <= base < gradients.shape[0] and base != output):
                raise ValueError(f"no tree can have output {output} and base {base}")
            sources[tree].gradient, sources[tree].hessian = &gradients[output, 0], &hessians[output, 0]
            sources[tree].output, sources[tree].base = output, base
            sources[tree].seed = scramble(scramble(seed, output), base + 1)
            if directions is not None:
                sources[tree].directions = &directions[tree, 0]
            if base >= 0:
                sources[tree].base_gradient, sources[tree].base_hessian = &gradients[base, 0], &hessians[base, 0]
                if coupling is not None:
                    sources[tree].coupling, sources[tree].base_coupling = &coupling[output, 0], &coupling[base, 0]
        return self.run(sources, n_trees, CRITERIA[criterion], CLASSES, splits_by_rows)

    def grow_on_classes(
        self, const int32_t[::1] labels not None, int n_classes, const double[::1] weights not None,
        str criterion, uint64_t seed,
    ):
        """Grow one tree that parts weighted classes."""
        cdef Py_ssize_t row, n_rows = self.dataset.n_rows
        cdef double[::1] classes = np.empty(n_rows)
        cdef bint is_valid = len(labels) == len(weights) == n_rows and CRITERIA[criterion] >= CLASS_GINI
        for row in range(n_rows if is_valid else 0):
            classes[row] = labels[row]
            is_valid &= (labels[row] >= 0) & (labels[row] < n_classes)
        if not is_valid:
            raise ValueError(f"each of {n_rows} rows needs a weight and a label from 0 to {n_classes - 1}")
        cdef Source source = Source(&classes[0], &weights[0], NULL, NULL, NULL, NULL, scramble(seed, 0), NULL, 0, -1)
        return self.run(&source, 1, CRITERIA[criterion], CLASSES + round_up(n_classes, 4), False)

    cdef run(self, const Source* sources, Py_ssize_t n_trees, int criterion, int width, bint splits_by_rows):
        cdef int n_at_once = max(1, min(n_trees, self.team.pool.n_threads))
        if width != self.batch.width or n_at_once > self.batch.n_trees_at_once:
            self.allocate_workspace(width, n_at_once)
        # A copy, with its own hold on the memory, in case another caller comes while the GIL is released.
        cdef Batch batch = self.batch
        cdef Arena workspace = self.workspace
        cdef Trees trees = allocate_trees(&batch, n_trees)
        cdef Py_ssize_t tree
        cdef double cycles = batch.data.matrix.n_rows * (10 + 3 * batch.data.entries_per_row)
        cycles += 10. * batch.settings.max_leaves * batch.data.n_cells
        batch.sources, batch.criterion, batch.splits_by_rows = sources, <Criterion>criterion, splits_by_rows
        batch.results = trees.each
        self.team.run(kernels().grow_tree, &batch, n_trees, n_trees * cycles)
        del workspace
        for tree in range(n_trees):
            trees.each[tree].output, trees.each[tree].base = sources[tree].output, sources[tree].base
            if trees.each[tree].n_leaves == BAD_STATISTICS:
                return None
        return trees

    cdef int allocate_workspace(self, int width, int n_at_once) except -1:
        cdef Batch batch = self.batch
        cdef Arena arena = Arena()
        cdef int i
        batch.width, batch.n_trees_at_once = width, n_at_once
        n_bytes = batch.data.n_cells * (width * sizeof(double) + sizeof(uint16_t))
        n_bytes += batch.data.matrix.n_features * (sizeof(double) + sizeof(int32_t))
        batch.histogram_size = round_up(n_bytes, 64) // sizeof(double)
        batch.n_histograms = min(batch.settings.max_leaves, max(3, self.pool_bytes // n_bytes))
        batch.trees = <Tree*>arena.zeros(n_at_once, sizeof(Tree))
        for i in range(n_at_once):
            allocate_tree(&batch, &batch.trees[i], arena)
        batch.scratch = <Scratch*>arena.reserve(batch.pool.n_threads, sizeof(Scratch))
        for i in range(batch.pool.n_threads):
            allocate_scratch(&batch, &batch.scratch[i], arena)
        self.batch, self.workspace = batch, arena
        return 0


cdef tuple shape_of(const double[:, ::1] array):
    return array.shape[0], array.shape[1]


cdef int allocate_tree(const Batch* batch, Tree* tree, Arena arena) except -1:
    cdef Py_ssize_t totals_size = (batch.width + N_EXTRAS) * sizeof(double)
    cdef Py_ssize_t list_size = <Py_ssize_t>batch.n_chunks * ROW_LIST  # members may fill the last chunk's list too
    tree.pairs = <double*>arena.reserve(2 * batch.padded_rows, sizeof(double))
    tree.leaf_hessians = <double*>arena.reserve(batch.padded_rows, sizeof(double))
    tree.marks = <uint64_t*>arena.reserve(batch.padded_rows // 64, sizeof(uint64_t))
    tree.rows = <uint32_t*>arena.reserve(list_size, sizeof(uint32_t))
    tree.row_pairs = <double*>arena.reserve(2 * list_size, sizeof(double))
    tree.members = <uint32_t*>arena.reserve(batch.padded_rows + PREFETCH_ROWS, sizeof(uint32_t))
    tree.chunk_counts = <Py_ssize_t*>arena.reserve(batch.n_chunks, sizeof(Py_ssize_t))
    tree.chunk_totals = <double*>arena.zeros(batch.n_chunks, totals_size)
    tree.leaves = <Leaf*>arena.reserve(batch.settings.max_leaves, sizeof(Leaf))
    tree.totals = <double*>arena.reserve(batch.settings.max_leaves, totals_size)
    tree.standings = <Standing*>arena.reserve(2 * batch.first_standing, sizeof(Standing))
    tree.histogram_pool = <double*>arena.reserve(batch.n_histograms * batch.histogram_size, sizeof(double))
    tree.free_histograms = <double**>arena.reserve(batch.n_histograms, sizeof(double*))
    tree.findings = <Finding*>arena.reserve(2 * batch.data.n_groups, sizeof(Finding))
    tree.earlier_splits = <int*>arena.reserve(batch.settings.max_leaves, sizeof(int))
    tree.is_on_path = <uint8_t*>arena.zeros(batch.data.matrix.n_features, sizeof(uint8_t))
    return 0


cdef int allocate_scratch(const Batch* batch, Scratch* scratch, Arena arena) except -1:
    cdef Py_ssize_t n_cells = batch.data.most_cells + 4, cell_size = batch.width * sizeof(double)
    cdef Py_ssize_t n_levels = n_cells if batch.data.most_levels else 0
    scratch.gains = <double*>arena.reserve(n_cells, sizeof(double))
    scratch.bounds = <double*>arena.reserve(n_cells, sizeof(double))
    scratch.sheet = <double*>arena.zeros(batch.data.most_group_cells, cell_size)
    scratch.left = <double*>arena.reserve(1, cell_size)
    scratch.cells = <double*>arena.reserve(3, cell_size)
    cdef Py_ssize_t length = round_up(n_cells + 4, 8)
    cdef double* at = <double*>arena.reserve(6 * length, sizeof(double)) + 4
    scratch.running = Running(at, at + length, at + 2 * length, at + 3 * length, at + 4 * length, at + 5 * length)
    scratch.ordered_cells = <double*>arena.reserve(n_levels, cell_size)
    scratch.levels, scratch.spare_levels = allocate_keyed(n_levels, arena), allocate_keyed(n_levels, arena)
    scratch.goes_right = <uint8_t*>arena.reserve(n_cells, sizeof(uint8_t))
    return 0
