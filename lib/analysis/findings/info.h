/* What `dfprof info` says beyond a profile's header. */
#pragma once

#include "analysis/findings/header.h"

struct dfp_info {
    int64_t duration_ns;
    int64_t first_unix_s;   /* the wall clock where the profile starts */
    int64_t cpu_ns;         /* user and system time */
    bool unsampled_unknown; /* there was a sampler, and it could not tell what it missed */
    /* The series besides the samples. Under a filter, each `total` is the sum of what was kept. */
    DFP_ARRAY(struct dfp_series_sum) other_weights;
};

const struct dfp_info *dfp_info_of(struct dfp_arena *arena, const struct dfp_header *header);
