/* How long the closed calls of a row took. */
#pragma once

#include "analysis/scopes/rollup.h"

/* In ascending order. A call is a bucket of one; a summary gives its histogram. */
struct dfp_durations {
    DFP_ARRAY(struct dfp_bucket) buckets;
    uint64_t calls;
};

/* The caller frees `buckets`. */
struct dfp_durations dfp_row_durations(const struct dfp_rollup *rollup, uint32_t row);
/* By nearest rank, so it is the duration of a real call unless that was summarised. Percent 0 is the
 * shortest. DFP_UNMEASURED when there are no calls. */
int64_t dfp_percentile_ns(const struct dfp_durations *durations, unsigned percent);
/* The scopes of up to `count` of the slowest calls that were kept in detail, the slowest first. */
dfp_u32_array dfp_slowest_calls(const struct dfp_rollup *rollup, const struct dfp_durations *durations,
                                uint64_t count);

/* [{min_ns, max_ns, count}] in bars of equal ratio, empty ones too. */
json_t *dfp_histogram_json(const struct dfp_durations *durations);
/* [{start_ns, calls, mean_ns, max_ns}] in equal steps of time, of the calls that were kept in detail. */
json_t *dfp_trend_json(const struct dfp_rollup *rollup, const struct dfp_durations *durations);
