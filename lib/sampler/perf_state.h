/* What perf.c and thread_rings.c share. */
#pragma once

#include "sampler/channel.h"

enum dfp_inheritance {
    DFP_INHERITED,    /* a new thread gets a copy of an event for each CPU */
    DFP_LAST_RECORDS, /* those events are closed, and their rings are still to be read */
    DFP_NOT_INHERITED,
};

struct dfp_perf {
    struct dfp_perf_plan plan;
    dfp_cpu_array cpus;
    struct dfp_ring_layout layout;
    struct dfp_perf_room room;
    int64_t clock_offset_ns;
    bool enabled;
    struct dfp_perf_channel channels[DFP_CHANNEL_COUNT];
    struct dfp_perf_families families;
    uint64_t next_crowd_check_ns, most_threads;

    struct dfp_map thread_rings; /* by tid and channel, as the descriptor plus one */
    enum dfp_inheritance inheritance;
    /* Inherited counts of CPU time on any CPU, which have no ring. Only where inheritance may have to end. */
    DFP_ARRAY(struct dfp_opened_event) clocks;
    dfp_u32_array unfollowed;
};

/* A ring with all that the channel does not know. */
struct dfp_perf_ring dfp_perf_new_ring(struct dfp_perf *perf, int cpu, size_t bytes, uint32_t stack_bytes);
/* Whether a new thread inherits so many events that it is worth having the means to stop that. */
bool dfp_perf_needs_clocks(const struct dfp_perf *perf);
