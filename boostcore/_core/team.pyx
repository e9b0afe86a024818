"""A team of threads that runs tasks without the GIL.

The caller works too. A task may share subtasks, which only threads with no task left pick up: so threads
take whole trees while there are some, and then help with the trees that are still growing.
"""

import threading

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport getpid


cdef extern from "<pthread.h>" nogil:
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)


cdef extern from "<sched.h>" nogil:
    int sched_yield()


cdef extern from "placement.h" nogil:
    void move_to_another_processor(pthread_t)


cdef extern from * nogil:
    """
    #if defined(__x86_64__)
    #define relax_processor() __builtin_ia32_pause()
    #else
    #define relax_processor() __asm__ volatile("yield")
    #endif
    """
    void relax_processor()


cdef extern from "Python.h":
    # Declared without `except`: the exception stays set until Team.run is back under the GIL.
    int check_signals_quietly "PyErr_CheckSignals"() noexcept


# Less work than this is done before a second core's cache has caught up.
cdef double CYCLES_WORTH_SHARING = 20_000
cdef double CYCLES_WORTH_STARTING = 400_000
# Long enough to span the Python between two rounds, so that helpers rarely pay for a wake-up.
cdef double SECONDS_AWAKE = 0.0005
cdef double SECONDS_BETWEEN_SIGNAL_CHECKS = 0.05


cdef class Team:
    """Up to `n_threads` threads, started on first need and joined when the team is dropped."""

    def __cinit__(self, int n_threads):
        if n_threads < 1:
            raise ValueError(f"a team needs at least one thread, not {n_threads}")
        self.lock = threading.Lock()
        self.pool.n_threads = n_threads
        self.pool.n_started = 1
        self.pool.jobs = <Job*>PyMem_Calloc(1 + n_threads, sizeof(Job))
        self.helpers = <pthread_t*>PyMem_Calloc(n_threads, sizeof(pthread_t))
        if not self.pool.jobs or not self.helpers:
            raise MemoryError
        pthread_mutex_init(&self.pool.mutex, NULL)
        pthread_cond_init(&self.pool.wake, NULL)

    def __dealloc__(self):
        cdef int helper
        # A forked child has none of its parent's threads to wait for.
        if self.n_helpers and self.owner_process == getpid():
            atomic_set(&self.pool.closing, True)
            wake_sleepers(&self.pool)
            for helper in range(self.n_helpers):
                pthread_join(self.helpers[helper], NULL)
        PyMem_Free(self.pool.jobs)
        PyMem_Free(self.helpers)

    @property
    def n_threads(self):
        return self.pool.n_threads

    cdef void start_helpers(self) noexcept:
        self.owner_process = getpid()
        while self.n_helpers < self.pool.n_threads - 1:
            if pthread_create(&self.helpers[self.n_helpers], NULL, serve, &self.pool):
                return  # the system has no more threads; fewer give the same result
            move_to_another_processor(self.helpers[self.n_helpers])
            self.n_helpers += 1

    cdef int run(self, Task task, void* context, Py_ssize_t n_tasks, double cycles) except -1:
        """Run the tasks, whose rough total cost is `cycles`. Ctrl-C skips those not yet begun, and raises."""
        cdef Pool* pool = &self.pool
        cdef Py_ssize_t index
        with self.lock:
            if not self.owner_process and cycles >= CYCLES_WORTH_STARTING:
                self.start_helpers()
            atomic_set(&pool.cancelled, False)
            pool.next_signal_check = now() + SECONDS_BETWEEN_SIGNAL_CHECKS
            with nogil:
                if cycles < CYCLES_WORTH_SHARING:
                    for index in range(n_tasks):
                        task(context, index, 0)
                else:
                    lead(pool, task, context, n_tasks)
            if pool.cancelled:
                raise_pending()
        return 0


cdef int raise_pending() except -1:
    return -1


cdef void lead(Pool* pool, Task task, void* context, Py_ssize_t n_tasks) noexcept nogil:
    cdef int tries = 0
    publish(pool, pool.jobs, task, context, n_tasks)
    while atomic_get(&pool.jobs.unfinished):
        if not work(pool, 0):
            wait_a_moment(&tries)
        interrupted(pool, 0)


cdef void share(
    Pool* pool, int thread, Task task, void* context, Py_ssize_t n_tasks, double cycles
) noexcept nogil:
    """From inside a task, run subtasks with the help of any idle thread."""
    cdef Job* job = &pool.jobs[1 + thread]
    cdef Py_ssize_t index
    cdef int tries = 0
    if n_tasks == 1 or cycles < CYCLES_WORTH_SHARING or atomic_get(&pool.jobs.unclaimed):
        for index in range(n_tasks):
            task(context, index, thread)
        return
    publish(pool, job, task, context, n_tasks)
    while run_one(job, thread, NULL):
        pass
    while atomic_get(&job.unfinished):
        wait_a_moment(&tries)


cdef void wait_a_moment(int* tries) noexcept nogil:
    """Mostly a pause, which reacts at once; now and then a yield, for when threads outnumber cores."""
    tries[0] = (tries[0] + 1) % 32
    if tries[0]:
        relax_processor()
    else:
        sched_yield()


cdef bint interrupted(Pool* pool, int thread) noexcept nogil:
    """Whether a signal handler has raised. Long tasks ask, and return early if so."""
    if thread == 0 and not pool.cancelled and now() > pool.next_signal_check:
        with gil:
            atomic_set(&pool.cancelled, check_signals_quietly() != 0)
        pool.next_signal_check = now() + SECONDS_BETWEEN_SIGNAL_CHECKS
    return atomic_get(&pool.cancelled)


cdef void publish(Pool* pool, Job* job, Task task, void* context, Py_ssize_t n_tasks) noexcept nogil:
    job.task = task
    job.context = context
    job.n_tasks = n_tasks
    job.n_ranges = min(pool.n_threads, <int>MOST_RANGES)
    memset(job.taken, 0, sizeof(job.taken))
    atomic_set(&job.unfinished, n_tasks)
    atomic_set(&job.unclaimed, n_tasks)
    if atomic_get(&pool.sleepers):
        wake_sleepers(pool)


cdef Py_ssize_t pick_task(Job* job, int thread) noexcept nogil:
    """The caller has claimed a task, so some range has one left."""
    cdef Py_ssize_t index, part = thread % job.n_ranges
    while True:
        index = part * job.n_tasks // job.n_ranges + atomic_add(&job.taken[part], 1)
        if index < (part + 1) * job.n_tasks // job.n_ranges:
            return index
        part = (part + 1) % job.n_ranges


cdef bint run_one(Job* job, int thread, int64_t* cancelled) noexcept nogil:
    cdef int64_t unclaimed = atomic_get(&job.unclaimed)
    while unclaimed:
        # The job's other fields are read only after the claim, which keeps its owner from replacing it.
        if atomic_replace(&job.unclaimed, unclaimed, unclaimed - 1):
            if not (cancelled and atomic_get(cancelled)):
                job.task(job.context, pick_task(job, thread), thread)
            atomic_add(&job.unfinished, -1)
            return True
        unclaimed = atomic_get(&job.unclaimed)
    return False


cdef bint work(Pool* pool, int thread) noexcept nogil:
    """Run a task or, failing that, a subtask. Return whether there was one."""
    cdef int owner
    if run_one(pool.jobs, thread, &pool.cancelled):
        return True
    for owner in range(pool.n_threads):
        if run_one(&pool.jobs[1 + owner], thread, NULL):
            return True
    return False


cdef void* serve(void* context) noexcept nogil:
    cdef Pool* pool = <Pool*>context
    cdef int thread = atomic_add(&pool.n_started, 1), tries = 0
    cdef double bedtime = now() + SECONDS_AWAKE
    while not atomic_get(&pool.closing):
        if not work(pool, thread):
            if now() < bedtime:
                wait_a_moment(&tries)
                continue
            sleep_until_needed(pool)
        bedtime = now() + SECONDS_AWAKE
    return NULL


cdef void sleep_until_needed(Pool* pool) noexcept nogil:
    cdef int job
    cdef bint needed
    pthread_mutex_lock(&pool.mutex)
    atomic_add(&pool.sleepers, 1)
    needed = atomic_get(&pool.closing)
    for job in range(1 + pool.n_threads):
        needed |= atomic_get(&pool.jobs[job].unclaimed) > 0
    if not needed:
        pthread_cond_wait(&pool.wake, &pool.mutex)
    atomic_add(&pool.sleepers, -1)
    pthread_mutex_unlock(&pool.mutex)


cdef void wake_sleepers(Pool* pool) noexcept nogil:
    pthread_mutex_lock(&pool.mutex)
    pthread_cond_broadcast(&pool.wake)
    pthread_mutex_unlock(&pool.mutex)


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec
