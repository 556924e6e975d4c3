/* A row of the ranked tree as data. dfprof-inspect(1) lists the members. */
#pragma once

#include "analysis/scopes/durations.h"

/* With `detailed`, its "detail" holds its call site, tags, results, histogram, slowest calls and waits. */
json_t *dfp_scope_json(const struct dfp_rollup *rollup, uint32_t row, bool detailed);
/* The "(own)" row of one that has phases. */
json_t *dfp_own_json(const struct dfp_rollup *rollup, uint32_t row);

/* One call, which is the `place`th slowest of its row. */
json_t *dfp_call_json(const struct dfp_rollup *rollup, uint32_t scope, uint32_t place);

/* The sums of df_scope_add over a row's calls, keyed by the counters' names. */
struct dfp_tally dfp_row_counters(const struct dfp_rollup *rollup, uint32_t row);
/* A row's calls by their result, the commonest first. */
struct dfp_tally dfp_row_results(const struct dfp_rollup *rollup, uint32_t row);

/* Sets the slowest 5 % of a row's calls against its typical ones; null when it has too few calls. */
json_t *dfp_slow_calls_json(const struct dfp_rollup *rollup, const struct dfp_durations *durations);
