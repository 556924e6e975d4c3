/* What the page's interactive views need beyond the model. Its size is bounded, and totals stay exact. */
#pragma once

#include "analysis/report/call_facts.h"
#include "analysis/report/graphs.h"
#include "analysis/report/stacks.h"
#include "analysis/report/timeline.h"

struct dfp_page_detail {
    struct dfp_arena arena;
    dfp_page_graphs graphs;
    struct dfp_page_timeline timeline;
    struct dfp_page_facts facts;
    struct dfp_page_stacks stacks;
    dfp_memory_points memory; /* empty when the heap was not sampled */
    const char *explained;    /* what the heap explains of the resident size; or NULL */
    int64_t coarsest_bytes;   /* the variance of any sum of blocks is at most that sum times this */
};

/* `profile` is the model's. This adds a frame such as "[file: fsync]" to the stack of each of its waits,
 * which the model's rollup does not know: ask the rollup about stacks first. */
void dfp_page_detail_init(struct dfp_page_detail *detail, struct dfp_profile *profile,
                          const struct dfp_model *model);
void dfp_page_detail_deinit(struct dfp_page_detail *detail);
/* Adds the series that the tabs Waits and Locks draw. Call it before the model is made. */
void dfp_page_add_wait_weights(struct dfp_profile *profile);
