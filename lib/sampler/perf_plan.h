/* What a capture asks of perf events. */
#pragma once

#include "sampler/access.h"
#include "sampler/cpus.h"
#include "sampler/event.h"

/* The event of a channel that a capture can do without. */
struct dfp_perf_extra {
    bool wanted;
    uint32_t type;
    uint64_t config, period; /* a sample for each `period` events */
};

#define DFP_PERF_SWITCHES ((struct dfp_perf_extra){true, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0})

struct dfp_perf_plan {
    pid_t pid;
    /* When set, the rings are laid out for these processes, and events wait for dfp_perf_attach. */
    const dfp_u32_array *targets;
    bool from_exec;      /* only the programs that it or its children will run are captured */
    const char *program; /* with from_exec: the path of the first of them, or NULL */
    bool only_children;  /* it will run none itself */
    bool thread_rings;   /* samples go to a ring for each thread, not for each CPU */
    bool with_probes;    /* it has rings for dfp_perf_set_trigger */
    bool probes_read_arguments;
    uint64_t period_ns;
    uint32_t stack_bytes;
    bool stack_is_fixed; /* it may not be lowered to deepen the rings */
    struct dfp_perf_extra extras[DFP_CHANNEL_COUNT];
    struct dfp_perf_access access;
    struct dfp_sink sink;
    int epoll;                 /* is given each ring, with no data */
    const dfp_cpu_array *cpus; /* NULL for those that the processes can use */
};
