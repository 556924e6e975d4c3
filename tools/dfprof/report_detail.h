/* What the page's interactive views need beyond the model: stacks, and samples and scopes in time order.
 * Its size is bounded. Totals stay exact, and a sentence tells of each thing that was thinned. */
#pragma once

#include "profile/profile.h"

#include <jansson.h>

struct report_detail {
    const struct dfp_profile *profile;
    const json_t *model;
    json_t *json, *thinned;
    uint32_t
        *row_of_path; /* itself if the model lists it, else paths.len + 2 + its nearest listed ancestor */
    uint32_t *node_of_stack; /* in the page's stack tree; set by report_add_stacks */
};

/* The id of the model's scope that a sample counts under. */
static inline uint32_t report_row_of(const struct report_detail *detail, const struct dfp_sample *sample)
{
    const struct dfp_profile *profile = detail->profile;

    if (sample->scope || profile->paths.len == 1)
        return detail->row_of_path[profile->scopes.items[sample->scope].path];
    return profile->paths.len + !(sample->flags & DFP_SAMPLE_AMBIGUOUS);
}

/* Adds "functions", "files", "sites", "nodes" and "totals". */
void report_add_stacks(struct report_detail *detail);
/* Adds "graphs", which is empty without Graphviz. */
void report_add_graphs(struct report_detail *detail);
/* Adds "calls" and "samples". */
void report_add_timeline(struct report_detail *detail);

/* Its layout is in tools/report/single/types.js. It adds a frame to the stack of each wait. */
json_t *report_detail_json(struct dfp_profile *profile, const json_t *model);
