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
};

/* `profile` is the model's. This adds a frame such as "[file: fsync]" to the stack of each of its waits,
 * which the model's rollup does not know: ask the rollup about stacks first. */
void dfp_page_detail_init(struct dfp_page_detail *detail, struct dfp_profile *profile,
                          const struct dfp_model *model);
void dfp_page_detail_deinit(struct dfp_page_detail *detail);
