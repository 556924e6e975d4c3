/* A full round of the turns of a host's many threads can outlast a ring. The collector's session is a
 * scheduling group (an autogroup, see sched(7)), except inside a CPU cgroup, such as a container's. A group
 * weighs as much as one thread, whatever the nice values inside it, so both are raised. */
#include "collector/priority.h"

#include <fcntl.h>
/* These clash with <sched.h>. */
#include <linux/sched.h>
#include <linux/sched/types.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The slice is about one round of reading, and below the kernel's default, so that waking goes first. It
 * counts from Linux 6.12. Ten steps of nice give the weight of nine threads. */
enum { SLICE_NS = 300000, NICE_STEPS = 10 };

static void raise_own_group(int nice_value)
{
    /* If the launch was refused its session, the group is still the host's. Only a new one is surely ours. */
    if (nice_value >= 0 || setsid() != getpid())
        return;
    int fd = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    dprintf(fd, "%d", nice_value);
    close(fd);
}

void dfp_ask_for_prompt_turns(void)
{
    int inherited = getpriority(PRIO_PROCESS, 0);
    struct sched_attr attr = {.size = sizeof attr,
                              .sched_policy = SCHED_NORMAL,
                              .sched_nice = inherited,
                              .sched_runtime = SLICE_NS};

    syscall(SYS_sched_setattr, 0, &attr, 0);
    /* The encoder inherits this too: left waiting with the address space locked, it holds up the rings. */
    setpriority(PRIO_PROCESS, 0, inherited - NICE_STEPS);
    raise_own_group(getpriority(PRIO_PROCESS, 0));
}
