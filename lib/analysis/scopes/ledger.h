/* A ledger sets slow calls against typical ones, and splits the whole gap between them by cause. */
#pragma once

#include "analysis/scopes/account.h"
#include "analysis/scopes/durations.h"
#include "analysis/scopes/locks.h"

/* A call is slow when it takes this many times as long as a typical one. */
#define DFP_SLOW_RATIO 1.5

/* Times are means for one call. The share is of the ledger's gap, and is negative where slow calls spend
 * less. */
struct dfp_gap {
    int64_t slow_ns, typical_ns, gap_ns;
    double share;
};

struct dfp_ledger_line {
    struct dfp_cause cause;
    bool rest; /* it gathers the small causes of its state */
    const char *label;
    struct dfp_gap gap;
};

struct dfp_ledger_phase {
    uint32_t scope; /* its row */
    const char *name;
    bool own; /* the row has phases, and this is the rest of it */
    struct dfp_gap gap;
};

/* A tag that the slow calls have far more often than chance would give. */
struct dfp_ledger_tag {
    const char *key, *value;
    double slow_share, typical_share;
};

struct dfp_ledger {
    int64_t calls;
    int64_t typical_calls; /* 0: it is compared with nothing, and accounts for the calls' whole time */
    bool typical_is_mean;  /* the other calls were only kept as sums, so "typical" is the mean of them all */
    struct dfp_gap whole;
    /* In each of these two, the times add up exactly to those of `whole`. */
    struct dfp_gap states[DFP_STATE_COUNT];
    DFP_ARRAY(struct dfp_ledger_line) lines; /* the largest gap first */
    /* Only the few that matter, the largest first. */
    DFP_ARRAY(struct dfp_ledger_phase) phases;
    DFP_ARRAY(struct dfp_ledger_tag) tags;
    const struct dfp_contention *locks; /* of all the calls together, where a lock explains some of the gap */
};

/* The typical calls of a row: the middle half by duration, less any that are slow beside the median. It is
 * empty for a row with under three calls. */
struct dfp_baseline {
    const struct dfp_rollup *rollup;
    struct dfp_account account;
    bool summarised;
};

void dfp_baseline_init(struct dfp_baseline *baseline, const struct dfp_rollup *rollup, uint32_t row);
void dfp_baseline_deinit(struct dfp_baseline *baseline);
/* How much more of a sum's time one of the slow account's calls has than a typical one. */
double dfp_excess_ns(const struct dfp_baseline *baseline, const struct dfp_tally *typical,
                     const struct dfp_account *slow, const struct dfp_sum *sum);

/* The ledger of `count` calls, at least one, of the baseline's row. Its cost does not grow with the others.
 */
const struct dfp_ledger *dfp_ledger_of(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                       const uint32_t *scopes, uint32_t count);
/* The same for any one call. One that is not clearly slower than a typical call is compared with nothing. */
const struct dfp_ledger *dfp_call_ledger(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                         uint32_t scope);
