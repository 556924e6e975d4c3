/* The perf events of one capture, and their rings. */
#pragma once

#include "sampler/order.h"
#include "sampler/perf_plan.h"

struct dfp_perf;

/* Tasks and mappings are reported from here on; nothing else is until dfp_perf_enable. */
int dfp_perf_open(const struct dfp_perf_plan *plan, struct dfp_perf **perf, struct dfp_error *err);
/* Adds a process, with all that it makes from now on. `may_have_events` is for one that was not yet there
 * when the first process was added, and so may have inherited them. A refusal leaves nothing open on it. */
int dfp_perf_attach(struct dfp_perf *perf, pid_t pid, bool may_have_events, struct dfp_error *err);
void dfp_perf_enable(struct dfp_perf *perf);
void dfp_perf_close(struct dfp_perf *perf);

/* 0 for a channel that is open, or the -errno that it was refused with. */
int dfp_perf_refusal(const struct dfp_perf *perf, enum dfp_channel channel);
void dfp_perf_pause(struct dfp_perf *perf, enum dfp_channel channel, bool paused);
/* Whether one of its rings was full, since this was last asked. */
bool dfp_perf_has_filled(struct dfp_perf *perf, enum dfp_channel channel);
/* Tells of the gaps that no later record has told of. */
void dfp_perf_tell_gaps(struct dfp_perf *perf);

/* Sets a trigger on every thread of a process, and on all that they make until an exec. Its hits are samples
 * of DFP_CHANNEL_PROBES. It appends the descriptors, which the caller closes, even on failure; 0 or -errno.
 */
int dfp_perf_set_trigger(struct dfp_perf *perf, pid_t pid, const struct dfp_perf_trigger *trigger,
                         dfp_u32_array *descriptors);
/* At a context switch the kernel may swap the events of a process with those that its fork has inherited.
 * Each trigger then stays on the books of the wrong one, and when that one ends, the other loses its uprobes,
 * or cannot get its debug registers back. This prevents it for later forks, with an event that only threads
 * inherit. */
void dfp_perf_keep_forks_apart(struct dfp_perf *perf, pid_t pid, dfp_u32_array *descriptors);
/* The hits of a trigger that did not fit their rings; 0 before Linux 6.0. */
uint64_t dfp_perf_lost_hits(const dfp_u32_array *descriptors);

/* Call it after each run, with the number of live threads. It starts a relay (relay.h) when one is needed. */
void dfp_perf_watch_for_crowd(struct dfp_perf *perf, uint64_t threads);
/* Enters every ring for the next run. */
void dfp_perf_gather(struct dfp_perf *perf, struct dfp_order *order);

struct dfp_perf_totals {
    uint64_t count;      /* for DFP_CHANNEL_TASKS, all CPU time in nanoseconds */
    uint64_t counted_ns; /* the CPU time in which it counted: less than all, when counters take turns */
    uint64_t lost;
    uint64_t unwatched_ns; /* for DFP_CHANNEL_TASKS, CPU time on CPUs that have no events */
};

struct dfp_perf_totals dfp_perf_totals(const struct dfp_perf *perf, enum dfp_channel channel);

struct dfp_perf_room dfp_perf_room(const struct dfp_perf *perf);
size_t dfp_perf_ring_bytes(const struct dfp_perf *perf, enum dfp_channel channel);
