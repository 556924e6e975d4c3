/* The rows of `dfprof tree`: the heavy branches of the call tree, from the callers down or from the leaves
 * up. */
#pragma once

#include "analysis/calls/functions.h"

struct dfp_tree_options {
    uint64_t depth; /* levels below the top rows */
    double least_percent;
    bool inverted, full_names, merge_recursion;
};

struct dfp_tree_row {
    uint32_t function, depth;
    struct dfp_self_and_total weight;
    bool restored;
};

struct dfp_branches {
    struct dfp_tree_options options;
    DFP_ARRAY(struct dfp_tree_row) rows; /* depth first, the heaviest branch first */
    int64_t hidden;                      /* branches that are too light or too deep */
};

const struct dfp_branches *dfp_branches_of(struct dfp_arena *arena, const struct dfp_profile *profile,
                                           const struct dfp_tree_options *options);
