/* The binaries on a profile's sampled stacks, the heaviest first. */
#pragma once

#include "analysis/calls/functions.h"

struct dfp_module_row {
    uint32_t module;
    struct dfp_self_and_total weight;
    int64_t unresolved; /* the weight of the samples whose deepest user frame is in it, and has no name */
    double unresolved_share;
    const char *symbols; /* "debug", "table", "exported", "missing", "mismatch" or "unknown" */
    const char *remedy;  /* what would give the missing names; or NULL */
};

struct dfp_modules {
    DFP_ARRAY(struct dfp_module_row) rows;
    int64_t count; /* without the limit */
};

/* A limit of 0 lists them all. */
const struct dfp_modules *dfp_modules_of(struct dfp_arena *arena, const struct dfp_profile *profile,
                                         uint64_t limit);
