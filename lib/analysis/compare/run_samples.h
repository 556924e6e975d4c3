/* What the two halves of dfp_runs_add() share. */
#pragma once

#include "analysis/compare/runs.h"

struct dfp_run_build_path {
    uint32_t id; /* in the set */
    int32_t slowest_rank;
    bool kept;
};

struct dfp_run_build {
    struct dfp_runs *set;
    struct dfp_run *run;
    const struct dfp_profile *profile;
    struct dfp_run_build_path *paths; /* by the profile's path */
};

void dfp_run_add_samples(const struct dfp_run_build *build);
