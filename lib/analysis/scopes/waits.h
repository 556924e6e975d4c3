/* Time off the CPU, and event counters. */
#pragma once

#include "analysis/scopes/rollup.h"

/* {running_ns, runnable_ns, blocked_ns, unsampled_ns}; null for a capture without waits. */
json_t *dfp_waits_json(const struct dfp_rollup *rollup, const struct dfp_waits *waits);

/* The `limit` places where most of some waiting time went: [{state, kind, syscall, function, name,
 * from_function, from, other, time_ns, share}]. Shares are of `whole_ns`. */
json_t *dfp_wait_places_json(const struct dfp_rollup *rollup, const dfp_sample_list *blocked,
                             const dfp_sample_list *runnable, int64_t whole_ns, uint32_t limit);
/* The same for a row, as shares of its active time. Unless `own`, its descendants count too. */
json_t *dfp_row_wait_places_json(const struct dfp_rollup *rollup, uint32_t row, bool own, uint32_t limit);

/* The same for the waits that the profile's weight counts, as shares of their sum. */
json_t *dfp_weight_wait_places_json(const struct dfp_profile *profile, uint32_t limit);
/* The longest wait of a row's own time, when that is mostly waiting; else null. */
json_t *dfp_main_wait_json(const struct dfp_rollup *rollup, uint32_t row);

/* Sets "events" and "ipc" from sums[series][index], where only counter series have sums. */
void dfp_set_events(json_t *object, const struct dfp_profile *profile, int64_t *const *sums, uint32_t index);
