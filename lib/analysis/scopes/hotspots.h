/* Where the time went: scopes ranked by the time that is in no deeper phase. */
#pragma once

#include "analysis/calls/functions.h"
#include "analysis/scopes/verdict.h"

struct dfp_hotspot {
    uint32_t scope; /* its row; 0 for the time outside any scope */
    bool own;       /* the scope has phases, and this is the rest of it */
    const char *name;
    int64_t time_ns, calls, per_call_ns, weight;
    double share;
    dfp_leaves functions; /* the heaviest leaves, as shares of its weight */
    const struct dfp_verdict *verdict;
    const struct dfp_wait_place *wait; /* when its time is mostly waiting */
};

typedef DFP_ARRAY(struct dfp_hotspot) dfp_hotspots;

dfp_hotspots dfp_hotspots_of(struct dfp_arena *arena, const struct dfp_rollup *rollup);
