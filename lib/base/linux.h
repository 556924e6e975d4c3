/* What dfprof uses of Linux and glibc that the headers of its oldest system (Linux 4.18, glibc 2.28) lack.
 * A name here only lets the code compile: whether the running kernel has the feature is found by trying it.
 * The client may include this. */
#pragma once

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

/* System calls from 424 on have the same number on every architecture. */
enum {
    DFP_SYS_FSOPEN = 430,
    DFP_SYS_FSCONFIG = 431,
    DFP_SYS_FSMOUNT = 432,
    DFP_SYS_PIDFD_OPEN = 434,
    DFP_SYS_CLOSE_RANGE = 436,
};

static inline pid_t dfp_gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static inline int dfp_tgkill(pid_t pid, pid_t tid, int signal)
{
    return (int)syscall(SYS_tgkill, pid, tid, signal);
}
