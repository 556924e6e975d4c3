/* The threads of a profile, the heaviest first. */
#pragma once

#include "analysis/calls/functions.h"
#include "analysis/heap/usage.h"
#include "analysis/scopes/waits.h"

struct dfp_thread_row {
    uint32_t thread;
    int64_t lifetime_ns;
    int64_t weight;
    double share;
    dfp_leaves hottest;
    const struct dfp_time_split *split; /* of its life; NULL without waits */
    dfp_wait_places waits;
    struct dfp_event_counts events;
    const struct dfp_heap_use *heap; /* of what it allocated; NULL when the heap was not sampled */
};

struct dfp_threads {
    DFP_ARRAY(struct dfp_thread_row) rows;
    int64_t row_count; /* without the limit */
    int64_t count;     /* of threads: one that calls exec has a row for each program */
};

/* A limit of 0 lists them all. */
const struct dfp_threads *dfp_threads_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                         uint64_t limit);
