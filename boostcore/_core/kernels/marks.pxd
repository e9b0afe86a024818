"""Mark one leaf's rows in a bitmap, which is what walks read.

It is a sixteenth the size of leaf_of_row. So it stays in cache, and a thread that reads it all over does not take
from another the lines that that one is about to move rows in.
"""

from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from boostcore._core.kernels.growth cimport CHUNK, COUNT, Tree, rows_in_chunk, totals_of
from boostcore._core.kernels.vector cimport equal_bits
from boostcore._core.team cimport share


cdef struct Marking:
    Tree* tree
    int leaf


cdef inline void mark_chunk(void* context, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Marking job = (<Marking*>context)[0]
    cdef uint64_t* marks = job.tree.marks + chunk * (CHUNK // 64)
    cdef const uint16_t* leaves = job.tree.leaf_of_row + chunk * CHUNK
    cdef Py_ssize_t word
    for word in range((rows_in_chunk(job.tree.batch, chunk) + 63) // 64):
        marks[word] = equal_bits(leaves + 64 * word, job.leaf)


cdef inline void mark_rows(Tree* tree, int leaf) noexcept nogil:
    cdef const uint32_t* members = tree.leaves[leaf].members
    cdef uint64_t* marks = tree.marks
    cdef Marking job = Marking(tree, leaf)
    cdef Py_ssize_t i
    if not members:
        share(tree.batch.pool, tree.thread, mark_chunk, &job, tree.batch.n_chunks, tree.batch.padded_rows / 2.)
        return
    memset(marks, 0, tree.batch.padded_rows // 8)
    for i in range(<Py_ssize_t>totals_of(tree, leaf)[COUNT]):
        marks[members[i] >> 6] |= <uint64_t>1 << (members[i] & 63)
