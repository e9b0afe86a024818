"""Choose the features that a leaf may split on. One that it may use gets the bound infinity, and others minus that."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from boostcore._core.dataset cimport Presorted, can_split
from boostcore._core.kernels.growth cimport FLAT, Constraints, Tree, direction_of, draw_below, feature_bounds


cdef inline int mark_path(Tree* tree, int leaf, bint is_on_path) noexcept nogil:
    """Set the flags of the features that lead to the leaf, and return how many changed."""
    cdef int split = tree.leaves[leaf].last_split, n_changed = 0
    while split >= 0:
        n_changed += tree.is_on_path[tree.splits[split].feature] != is_on_path
        tree.is_on_path[tree.splits[split].feature] = is_on_path
        split = tree.earlier_splits[split]
    return n_changed


cdef inline void allow_sets_with_path(const Tree* tree, int n_on_path, double* bounds) noexcept nogil:
    cdef const Constraints* constraints = &tree.batch.constraints
    cdef const int32_t* members = constraints.set_members
    cdef int number, i, n_held
    for number in range(constraints.n_sets):
        n_held = 0
        for i in range(constraints.set_starts[number], constraints.set_starts[number + 1]):
            n_held += tree.is_on_path[members[i]]
        if n_held == n_on_path:
            for i in range(constraints.set_starts[number], constraints.set_starts[number + 1]):
                bounds[members[i]] = INFINITY


cdef inline Py_ssize_t allow_features(Tree* tree, int leaf) noexcept nogil:
    """Return how many the constraints allow, of those that are not constant."""
    cdef const Presorted* data = tree.batch.data
    cdef const Constraints* constraints = &tree.batch.constraints
    cdef double* bounds = feature_bounds(tree, leaf)
    cdef int n_on_path = mark_path(tree, leaf, True) if constraints.set_starts or constraints.most_on_path else 0
    cdef bint takes_new = not constraints.set_starts and not 0 < constraints.most_on_path <= n_on_path
    cdef Py_ssize_t index, n_allowed = 0
    for index in range(data.matrix.n_features):
        bounds[index] = INFINITY if takes_new or tree.is_on_path[index] else -INFINITY
    allow_sets_with_path(tree, n_on_path, bounds)
    if n_on_path:
        mark_path(tree, leaf, False)
    for index in range(data.matrix.n_features):
        if not can_split(&data.features[index]) or direction_of(tree, index) == FLAT:
            bounds[index] = -INFINITY
        n_allowed += bounds[index] > 0
    return n_allowed


cdef inline void choose_features(Tree* tree, int leaf) noexcept nogil:
    """Draw among the allowed ones, by selection sampling."""
    cdef double* bounds = feature_bounds(tree, leaf)
    cdef Py_ssize_t index, remaining = allow_features(tree, leaf), wanted = tree.batch.settings.features_per_node
    cdef bint is_drawn
    for index in range(tree.batch.data.matrix.n_features if wanted else 0):
        if bounds[index] > 0:
            is_drawn = draw_below(tree.leaves[leaf].seed, index, remaining) < wanted
            bounds[index] = INFINITY if is_drawn else -INFINITY
            wanted -= is_drawn
            remaining -= 1
