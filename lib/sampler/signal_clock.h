/* A perf event that records nothing, and sends a thread a signal for each period of its CPU time in user
 * mode. So the signal never finds the thread in a system call. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Gives a descriptor, whose closing stops it, or -errno. The signal's si_code is POLL_IN. It goes on through
 * an exec, so it should be one that does nothing by default. */
int dfp_signal_clock_open(pid_t pid, pid_t tid, uint64_t period_ns, int signal);
