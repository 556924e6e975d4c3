/* How long the closed calls of a row took. */
#pragma once

#include "analysis/scopes/rollup.h"

/* The result lasts as long as the rollup. */
const struct dfp_durations *dfp_row_durations(const struct dfp_rollup *rollup, uint32_t row);
/* By nearest rank, so it is the duration of a real call unless that was summarised. Percent 0 is the
 * shortest. DFP_UNMEASURED when there are no calls. */
int64_t dfp_percentile_ns(const struct dfp_durations *durations, unsigned percent);
/* The scopes of up to `count` of the slowest calls that were kept in detail, the slowest first. */
dfp_u32_array dfp_slowest_calls(const struct dfp_rollup *rollup, const struct dfp_durations *durations,
                                uint64_t count);

/* "slowest:3:1", for the `place`th slowest call of a row. */
struct dfp_short_text dfp_call_id(uint32_t row, uint32_t place);

struct dfp_bar {
    int64_t min_ns, max_ns, count;
};

struct dfp_trend_step {
    int64_t start_ns, calls, mean_ns, max_ns;
};

typedef DFP_ARRAY(struct dfp_bar) dfp_histogram;
typedef DFP_ARRAY(struct dfp_trend_step) dfp_trend;

/* In bars of equal ratio, empty ones too. */
dfp_histogram dfp_histogram_of(struct dfp_arena *arena, const struct dfp_durations *durations);
/* In equal steps of time, of the calls that were kept in detail. */
dfp_trend dfp_trend_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                       const struct dfp_durations *durations);
