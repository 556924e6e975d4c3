/* What this process may do with perf events, and why not. */
#pragma once

#include "base/error.h"
#include "sampler/perf_abi.h"

#include <stdbool.h>
#include <sys/types.h>

#define DFP_PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"
#define DFP_MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

struct dfp_perf_access {
    bool kernel;         /* kernel time can be sampled */
    bool build_ids;      /* mappings come with them, from Linux 5.12 */
    bool remove_on_exec; /* an event can end with its program, from Linux 5.13 */
    bool lost_count;     /* events count what they lose, from Linux 6.0 */
};

/* An event that records a hit each time a thread reaches an instruction. */
struct dfp_perf_trigger {
    uint32_t type;        /* PERF_TYPE_BREAKPOINT, or PERF_TYPE_TRACEPOINT for a uprobe */
    uint32_t stack_bytes; /* that a hit copies */
    uint64_t target;      /* the instruction's address, or the tracepoint's id */
    uint64_t signal_data; /* when not 0, a hit also raises SIGTRAP with this */
};

/* Makes an event one that records each hit, with the registers that hold arguments or without. */
void dfp_perf_record_hits(struct perf_event_attr *attr, bool with_arguments);
/* `attr` has all that is not the trigger's to say. A descriptor, or -errno. */
int dfp_perf_trigger_open(const struct dfp_perf_trigger *trigger, struct perf_event_attr attr, pid_t tid,
                          int cpu);
/* An event that does nothing, on the clock that all of ours use, as events that share a ring must. */
struct perf_event_attr dfp_perf_idle_attr(void);
/* A descriptor, or -errno. */
int dfp_perf_event_open(struct perf_event_attr *attr, pid_t tid, int cpu);
int dfp_perf_probe(struct dfp_perf_access *access, struct dfp_error *err);
/* Explains a refusal to open events on another process. */
int dfp_perf_refused_for(pid_t pid, int code, struct dfp_error *err);
