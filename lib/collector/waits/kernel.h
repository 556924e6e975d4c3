/* What the kernel tells only the privileged: a stack at each switch and, through tracepoints, who took the
 * CPU, who woke a thread and when, and what it sent to the disks. */
#pragma once

#include "collector/waits/waiter.h"

/* Adds its events to the plan. */
struct dfp_kernel_waits *dfp_kernel_waits_open(struct dfp_perf_plan *plan);
void dfp_kernel_waits_close(struct dfp_kernel_waits *kernel);
void dfp_kernel_waits_start(struct dfp_waits *w);
/* For a wakeup: the thread that was woken, or NULL when it is outside the capture; and who woke it, as text.
 */
struct dfp_live_thread *dfp_kernel_waits_woken(struct dfp_waits *w, const struct dfp_event *event,
                                               uint32_t *waker);
/* For a stack at a switch, or a disk request. */
void dfp_kernel_waits_take(struct dfp_waits *w, struct dfp_live_thread *thread,
                           const struct dfp_event *event);
void dfp_kernel_waits_forget(struct dfp_kernel_waits *kernel, const struct dfp_waiter *waiter);
/* The first pauses its events when switches come too fast, and the second ends a pause that is due to. */
void dfp_kernel_waits_count_switch(struct dfp_waits *w, uint64_t time_ns);
void dfp_kernel_waits_resume(struct dfp_waits *w);
