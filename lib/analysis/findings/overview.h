/* What a reader sees first: a few headline figures, the hotspots, and the findings. */
#pragma once

#include "analysis/calls/functions.h"
#include "analysis/findings/header.h"
#include "analysis/ranks/balance.h"
#include "analysis/scopes/hotspots.h"
#include "analysis/scopes/locks.h"

struct dfp_headline_figure {
    const char *label, *unit;
    int64_t value;
};

struct dfp_overview {
    bool marked; /* the scopes come from markers, and do not stand for whole programs */
    DFP_ARRAY(struct dfp_headline_figure) headline;
    dfp_hotspots hotspots;
    struct dfp_findings findings; /* imbalances come first */
    const struct dfp_balance *balance;
    const struct dfp_contention *locks; /* or NULL */
    dfp_deadlocks deadlocks;
};

struct dfp_overview dfp_overview_of(struct dfp_arena *arena, const struct dfp_header *header,
                                    const struct dfp_rollup *rollup, enum dfp_balance_detail detail);

/* The overview that `dfprof inspect` starts with. Where hotspots of marked scopes say too little, it adds the
 * heaviest functions; with no markers, it adds the waits of the heaviest program. Each is otherwise NULL. */
struct dfp_first_view {
    struct dfp_overview overview;
    const dfp_function_rows *functions;
    const dfp_wait_places *blocking;
};

const struct dfp_first_view *dfp_first_view_of(struct dfp_arena *arena, const struct dfp_header *header,
                                               const struct dfp_rollup *rollup);
