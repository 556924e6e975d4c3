/* Why a row's slow calls are slow. Calls with different causes or far apart in duration are never averaged.
 */
#pragma once

#include "analysis/scopes/ledger.h"

enum { DFP_FEWEST_COMPARED_CALLS = 8 }; /* a row with fewer has no slow groups */

/* Slow calls with one main cause and like durations. A group of one is a lone outlier. */
struct dfp_slow_group {
    uint32_t row;
    uint32_t instance, place; /* its slowest call, which is the `place`th slowest of the row */
    const uint32_t *scopes;   /* all its calls, as many as the ledger has */
    int64_t min_ns, max_ns;
    int64_t of_calls; /* the row's closed calls, summarised ones too */
    const struct dfp_ledger *ledger;
    bool notable; /* it is worth a finding */
};

typedef DFP_ARRAY(struct dfp_slow_group) dfp_slow_groups;

/* The few groups that cost most time, the costliest first, and always the one with the slowest call. */
dfp_slow_groups dfp_slow_groups_of(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                   uint32_t row);
/* Whether any call is slow enough to be in a group. It is quick, and needs no baseline. */
bool dfp_may_have_slow_calls(const struct dfp_rollup *rollup, uint32_t row);

/* The ledger of the slowest 5 % of the calls, or of those among them that were kept one by one. With under 20
 * calls it is that of the slowest one. NULL when the row has too few calls, or these are no slower than the
 * rest. */
const struct dfp_ledger *dfp_slowest_share_ledger(struct dfp_arena *arena,
                                                  const struct dfp_baseline *baseline, uint32_t row);
