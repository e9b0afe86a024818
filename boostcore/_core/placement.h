/* Linux may queue a new thread behind its busy parent for milliseconds, while another processor is idle. */
#include <pthread.h>
#include <sched.h>

static void move_to_another_processor(pthread_t thread) {
#ifdef __linux__
    cpu_set_t allowed, others;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed))
        return;
    others = allowed;
    CPU_CLR(here, &others);
    /* The first call moves the thread, unless there is nowhere to go. The second leaves it free again. */
    pthread_setaffinity_np(thread, sizeof others, &others);
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
#endif
}
