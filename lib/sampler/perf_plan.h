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
    bool from_exec;           /* only the programs that it or its children will run are captured */
    const char *program;      /* with from_exec: the path of the first of them, or NULL */
    bool only_children;       /* it will run none itself */
    bool thread_rings;        /* samples go to a ring for each thread, not for each CPU */
    bool may_end_inheritance; /* see thread_rings.h */
    bool with_probes;         /* it has rings for dfp_perf_set_trigger */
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

/* What the locked-memory limit left of the plan, on the CPUs that the processes could use at the start. */
struct dfp_perf_room {
    uint32_t stack_bytes;
    size_t ample_bytes;   /* the 'ulimit -l' that costs neither stack nor the host's io_uring anything */
    bool crowds_io_uring; /* the rings leave the host's io_uring under half of its allowance */
};
