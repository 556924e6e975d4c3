/* Turns the thread time of one call into wall-clock time.
 *
 * Where several threads work for a call at once, a moment counts as running if any of them runs, else as
 * runnable if any waits for a CPU, else as blocked. So a thread that only waits for its helpers is not
 * blamed. The threads that are in that state share the moment equally. */
#pragma once

#include "analysis/scopes/rollup.h"

struct dfp_charged_wait {
    const struct dfp_sample *sample;
    bool runnable;
    double charged_ns; /* the part of the call's duration that it stands for */
};

struct dfp_call_time {
    dfp_u32_array scopes; /* the call, then its descendants */
    int64_t worked_ns;    /* the time in which some thread was working for it; never more than its duration */
    dfp_sample_list samples;
    double sample_ns; /* the part of the duration that one sample stands for */
    DFP_ARRAY(struct dfp_charged_wait) waits;
};

void dfp_call_time_init(struct dfp_call_time *time, const struct dfp_rollup *rollup, uint32_t scope);
void dfp_call_time_deinit(struct dfp_call_time *time);
