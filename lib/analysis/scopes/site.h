/* A site is where running time goes, named so that the program's author can act on it: one of their own
 * functions, and the library function that it called, if the time is in there. */
#pragma once

#include "analysis/scopes/rollup.h"

struct dfp_site {
    uint32_t function; /* the library function that own code called; or else the stack's leaf */
    uint32_t from;     /* that own code; 0 when the leaf is own code itself, or the stack has none */
};

struct dfp_site dfp_site_of(const struct dfp_rollup *rollup, uint32_t stack);
/* "rank_scores, in std::sort" */
const char *dfp_site_label(struct dfp_arena *arena, const struct dfp_profile *profile, struct dfp_site site);

struct dfp_site_weight {
    struct dfp_site site;
    int64_t weight;
};

typedef DFP_ARRAY(struct dfp_site_weight) dfp_site_weights;

enum { DFP_SITES_RANKED = 3 };

/* The heaviest sites of some merged stacks, in order. */
dfp_site_weights dfp_rank_sites(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                const dfp_sample_array *stacks);
