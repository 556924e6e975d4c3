/* The slowest 5 % of a row's calls against its typical ones. */
#pragma once

#include "analysis/scopes/durations.h"

/* A phase, or else a function. Times are means for one call, and the share is of the gap. */
struct dfp_slow_cause {
    uint32_t scope, function, from;
    const char *name, *from_name;
    bool own, blocked, runnable;
    int64_t slow_ns, typical_ns;
    double share;
};

struct dfp_slow_tag {
    const char *key, *value;
    double slow_share, typical_share;
};

struct dfp_slow_calls {
    int64_t slow_calls, typical_calls, slow_ns, typical_ns;
    DFP_ARRAY(struct dfp_slow_cause) phases, functions;
    DFP_ARRAY(struct dfp_slow_tag) tags;
};

/* NULL when the row has too few calls. */
const struct dfp_slow_calls *dfp_slow_calls_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                               uint32_t row);
