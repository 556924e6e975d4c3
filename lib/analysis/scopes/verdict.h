/* What a scope's own time, the part in none of its phases, mostly is. Every renderer shows these words. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/scopes/account.h"
#include "analysis/scopes/site.h"

struct dfp_verdict {
    enum dfp_time_state state;
    double share;                      /* of the own time, when it is queued or not measured */
    const struct dfp_wait_place *wait; /* when it is blocked or runnable */
    dfp_site_weights sites;            /* otherwise; empty with too few samples to tell */
    struct dfp_finding words;          /* "futex_wait, from take_lock", or "parse 62 %, hash 20 %" */
};

/* `stacks` are the row's dfp_row_stacks. NULL when there is nothing to say. */
const struct dfp_verdict *dfp_verdict_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                         uint32_t row, const dfp_sample_array *stacks);

/* The part of a row's own time in which no thread was working for it; 0 when that is not known. */
int64_t dfp_queued_ns(const struct dfp_rollup *rollup, uint32_t row);
/* In a capture without waits, the part of a row's own time that its samples stand for, when it is long enough
 * to have had samples and they cover half of it at most; else NAN. */
double dfp_scant_sampled_share(const struct dfp_rollup *rollup, uint32_t row);
