/* Which origins hold more and more memory. man 7 dfprof-heap states the test. */
#pragma once

#include "analysis/heap/origins.h"

struct dfp_growth {
    struct dfp_estimate
        rise;           /* in what it holds, over the time tested; zeroed when it does not grow steadily */
    int64_t span_ns;    /* that time */
    uint32_t operation; /* the row of its operation */
    int64_t calls;      /* of that operation in that time; 0 when they are too few to tell a rate */
    bool stopped; /* it ended too early to be told from start-up, in every process in which it was seen */
};

/* By origin. */
const struct dfp_growth *dfp_growth_by_origin(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                              const struct dfp_origins *origins);
