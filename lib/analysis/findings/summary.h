/* The short account of a profile that `dfprof summary` writes. */
#pragma once

#include "analysis/calls/modules.h"
#include "analysis/findings/overview.h"

struct dfp_summary {
    struct dfp_overview overview;
    const struct dfp_modules *modules;
    dfp_function_rows functions;
    dfp_function_rows hottest_chain;      /* from the root, the heaviest callee each time */
    const struct dfp_finding *bottleneck; /* NULL when there is nothing to rank */
    struct dfp_findings next;             /* what to measure next */
};

/* It lists at most `limit` functions and modules; 0 lists them all. */
const struct dfp_summary *dfp_summary_of(struct dfp_arena *arena, const struct dfp_header *header,
                                         uint64_t limit);
