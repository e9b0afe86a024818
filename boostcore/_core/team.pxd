from libc.stdint cimport int64_t


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass


cdef extern from * nogil:
    """
    #define atomic_get(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
    #define atomic_set(at, value) __atomic_store_n(at, value, __ATOMIC_SEQ_CST)
    """
    int64_t atomic_get(int64_t*)
    void atomic_set(int64_t*, int64_t)
    int64_t atomic_add "__sync_fetch_and_add"(int64_t*, int64_t)
    bint atomic_replace "__sync_bool_compare_and_swap"(int64_t*, int64_t, int64_t)


# `thread` numbers the thread that runs the task, for finding its scratch memory.
ctypedef void (*Task)(void* context, Py_ssize_t index, int thread) noexcept nogil


cdef enum:
    MOST_RANGES = 16


# The tasks are cut into a range for each thread. Taking from its own first, a thread meets the same rows in
# job after job, and finds them in its cache.
cdef struct Job:
    Task task
    void* context
    int64_t n_tasks
    int64_t unclaimed
    int64_t unfinished
    int64_t n_ranges
    int64_t taken[MOST_RANGES]
    char cache_line_padding[80]


cdef struct Pool:
    int n_threads
    int64_t n_started  # threads that have taken a number, the caller included
    Job* jobs  # the caller's job, then each thread's subtasks
    int64_t sleepers
    int64_t closing
    int64_t cancelled
    double next_signal_check
    pthread_mutex_t mutex
    pthread_cond_t wake


cdef class Team:
    cdef Pool pool
    cdef pthread_t* helpers
    cdef int n_helpers
    cdef long owner_process
    cdef object lock

    cdef void start_helpers(self) noexcept
    cdef int run(self, Task task, void* context, Py_ssize_t n_tasks, double cycles) except -1


cdef void share(
    Pool* pool, int thread, Task task, void* context, Py_ssize_t n_tasks, double cycles
) noexcept nogil
cdef bint interrupted(Pool* pool, int thread) noexcept nogil


cdef inline int threads_per_task(Pool* pool) noexcept nogil:
    """From inside a task, about how many threads its subtasks would get."""
    return max(1, pool.n_threads // max(1, atomic_get(&pool.jobs.unfinished)))
