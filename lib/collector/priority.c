/* The collector's session is a scheduling group of its own, but not inside a CPU cgroup, such as a
 * container's. There it is one thread among the host's, and a full round of their turns outlasts a ring. */
#include "collector/priority.h"

/* These clash with <sched.h>. */
#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The slice is about one round of reading, and below the kernel's default, so that waking goes first. It
 * counts from Linux 6.12. Ten steps of nice give the weight of nine threads. */
enum { SLICE_NS = 300000, NICE_STEPS = 10 };

void dfp_ask_for_prompt_turns(void)
{
    int inherited = getpriority(PRIO_PROCESS, 0);
    struct sched_attr attr = {.size = sizeof attr,
                              .sched_policy = SCHED_NORMAL,
                              .sched_nice = inherited,
                              .sched_runtime = SLICE_NS};

    syscall(SYS_sched_setattr, 0, &attr, 0);
    /* The scribe inherits this too: left waiting with the address space locked, it holds up the rings. */
    setpriority(PRIO_PROCESS, 0, inherited - NICE_STEPS);
}
