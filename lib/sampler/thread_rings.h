/* A ring for each thread: for samples when the plan asks for that, and for everything once inheritance has
 * been ended. The kernel copies every inherited event into each new thread, and frees it at the thread's
 * exit, so on many CPUs that is most of what a short thread costs. */
#pragma once

#include "sampler/perf.h"

/* With thread rings these start and stop sampling a thread. Otherwise they do nothing. */
int dfp_perf_follow(struct dfp_perf *perf, pid_t tid, struct dfp_error *err);
void dfp_perf_unfollow(struct dfp_perf *perf, pid_t tid);
bool dfp_perf_has_thread_rings(const struct dfp_perf *perf);

/* What ending inheritance would save each new thread. It is 0 where that is little, or cannot be done for
 * these channels or for so many live threads. */
uint64_t dfp_perf_inheritance_cost_ns(const struct dfp_perf *perf, uint32_t threads);
/* Closes the inherited events. After one more run, call dfp_perf_drop_cpu_rings and follow every thread. */
void dfp_perf_end_inheritance(struct dfp_perf *perf);
void dfp_perf_drop_cpu_rings(struct dfp_perf *perf);

/* From then on nothing is reported of a thread until it has its rings, and dfp_perf_follow only lists it.
 * This swaps that list with an empty one. */
void dfp_perf_take_unfollowed(struct dfp_perf *perf, dfp_u32_array *tids);
/* -ESRCH when the thread has gone. */
int dfp_perf_follow_now(struct dfp_perf *perf, pid_t tid, struct dfp_error *err);

/* The news of a new thread usually waits for the next run. While an alarm is set on its maker, it wakes the
 * collector at once. NULL when that is refused. */
void *dfp_perf_set_birth_alarm(struct dfp_perf *perf, pid_t tid);
void dfp_perf_clear_birth_alarm(void *alarm);
