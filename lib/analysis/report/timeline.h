/* The page's calls and samples in time order, thinned when there are too many. */
#pragma once

#include "analysis/report/model.h"

/* A scope instance, or with `visit` one thread's time in a scope that began elsewhere. */
struct dfp_page_call {
    uint32_t index;  /* in the profile's scopes, or its visits */
    uint32_t parent; /* the nearest call around it that is in the timeline; 0 for none */
    bool visit;
    bool listed; /* the model links to it */
    bool pinned; /* all the phases and samples inside it are in the timeline */
};

struct dfp_page_sample {
    int64_t weight; /* its own, or with thinning the weight that it stands for */
    uint32_t index; /* in its series */
    uint32_t place; /* of a wait in a scope's active time: one more than its index in `places`; else 0 */
};

struct dfp_page_series {
    DFP_ARRAY(struct dfp_page_sample) samples; /* by thread, then time */
    bool present;                              /* false when no time, thread or call could narrow it */
    bool thinned;
};

struct dfp_page_timeline {
    DFP_ARRAY(struct dfp_page_call) calls; /* from 1; parents first */
    uint32_t *call_of_scope;               /* its call, or else its nearest ancestor's; 0 for none */
    uint64_t *rows_inside; /* by scope: it, its descendants and their samples; for scope 0, all */
    uint64_t calls_left_out, visits_left_out;
    DFP_ARRAY(struct dfp_page_series) series; /* as in the profile */
    dfp_wait_places places;                   /* where the heaviest waits were */
};

void dfp_page_timeline_init(struct dfp_page_timeline *timeline, const struct dfp_model *model);
void dfp_page_timeline_deinit(struct dfp_page_timeline *timeline);
