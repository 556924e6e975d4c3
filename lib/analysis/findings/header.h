/* What every view of one profile starts from: how much it holds, and how far it can be trusted. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/heap/usage.h"
#include "profile/totals.h"
#include "profile/waits.h"

/* Both figures are DFP_NO_AMOUNT for a counter that the machine could not count. */
struct dfp_series_sum {
    const struct dfp_series *series;
    const char *name, *unit;
    int64_t sum;   /* of its samples */
    int64_t total; /* a counter's exact count; else the same */
};

struct dfp_header {
    const struct dfp_profile *profile;
    struct dfp_totals totals;
    DFP_ARRAY(struct dfp_series_sum) series;
    const struct dfp_series_sum *weight; /* the default series; NULL for markers alone */
    int64_t blocked_by[DFP_CATEGORIES];  /* all 0 without waits */
    uint32_t weight_place; /* in `series`, which has a weight whole where `weight` lacks idle waits */
    double reached_hz;     /* samples for each second of CPU time */
    bool missed_rate;      /* that is too far from the rate asked for to quote that one */
    const struct dfp_heap_totals *heap; /* NULL when the heap was not sampled */
    struct dfp_findings warnings;
};

const struct dfp_header *dfp_header_of(struct dfp_arena *arena, const struct dfp_profile *profile);
/* What the profile is called, or NULL. Unless the user chose a name, a launcher such as env or timeout gives
 * way to the program that it ran. */
const char *dfp_title(const struct dfp_profile *profile);
