"""Lend a tree's histograms to its leaves."""

from boostcore._core.kernels.growth cimport COUNT, Leaf, Tree, totals_of
from boostcore._core.kernels.standings cimport promise


cdef enum:
    MOST_COMPARED = 32


cdef inline void free_histogram(Tree* tree, double* histogram) noexcept nogil:
    if histogram:
        tree.free_histograms[tree.n_free] = histogram
        tree.n_free += 1


cdef inline void free_all_histograms(Tree* tree) noexcept nogil:
    cdef int i
    tree.n_free = 0
    for i in range(tree.batch.n_histograms - 1, -1, -1):
        free_histogram(tree, tree.histogram_pool + i * tree.batch.histogram_size)


cdef inline void release_histogram(Tree* tree, Leaf* leaf) noexcept nogil:
    free_histogram(tree, leaf.histogram)
    leaf.histogram = NULL


cdef inline Leaf* choose_loser(Tree* tree) noexcept nogil:
    """Of the next few leaves that have a histogram, the one that is least promising and quickest to rebuild."""
    cdef Leaf* loser = NULL
    cdef Leaf* leaf
    cdef double worth, least = 0
    cdef int _, n_seen = 0
    for _ in range(tree.n_leaves):
        tree.next_to_lose = tree.next_to_lose + 1 if tree.next_to_lose + 1 < tree.n_leaves else 0
        leaf = &tree.leaves[tree.next_to_lose]
        if leaf.histogram:
            worth = promise(leaf) * totals_of(tree, tree.next_to_lose)[COUNT]
            if not loser or worth < least:
                loser, least = leaf, worth
            n_seen += 1
            if n_seen == MOST_COMPARED:
                break
    return loser


cdef inline double* take_histogram(Tree* tree) noexcept nogil:
    if not tree.n_free:
        release_histogram(tree, choose_loser(tree))
    tree.n_free -= 1
    return tree.free_histograms[tree.n_free]
