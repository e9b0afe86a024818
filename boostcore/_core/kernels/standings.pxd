"""Keep track of the leaf that promises most, in a tournament."""

from libc.math cimport INFINITY

from boostcore._core.kernels.growth cimport Leaf, Standing, Tree


cdef inline double promise(const Leaf* leaf) noexcept nogil:
    """No split of the leaf gains more."""
    return max(leaf.best.gain, leaf.unexplored)


cdef inline void clear_standings(Tree* tree) noexcept nogil:
    cdef int place
    for place in range(2 * tree.batch.first_standing):
        tree.standings[place] = Standing(-INFINITY, -INFINITY, -1)


cdef inline void update_standings(Tree* tree, int leaf) noexcept nogil:
    """A tie goes to the leaf with the lower number."""
    cdef Standing* standings = tree.standings
    cdef Py_ssize_t place = tree.batch.first_standing + leaf
    cdef const Standing* rivals
    standings[place] = Standing(promise(&tree.leaves[leaf]), tree.leaves[leaf].reached, leaf)
    while place > 1:
        place >>= 1
        rivals = standings + 2 * place
        standings[place] = rivals[rivals[1].promise > rivals[0].promise]
        standings[place].reached = max(rivals[0].reached, rivals[1].reached)


cdef inline Standing leader(const Tree* tree) noexcept nogil:
    return tree.standings[1]
