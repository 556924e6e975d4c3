/* A summed call tree flattened into callers and callees, for the formats that hold no stacks. Recursion
 * counts once a stack. */
#pragma once

#include "formats/write/call_tree.h"

struct dfp_call_sums {
    int64_t self, total;
};

struct dfp_call_pair {
    uint32_t site; /* of the call; 0 for a stack's root */
    uint32_t callee;
    bool indirect; /* hidden callees lie between the two */
    int64_t self, total;
    int64_t outermost; /* the part of the total in which the callee was not yet on the stack */
};

struct dfp_call_pairs {
    DFP_ARRAY(struct dfp_call_sums) sums;  /* by callee */
    DFP_ARRAY(struct dfp_call_pair) pairs; /* in the order of the tree */
};

/* `hidden` is by callee, or NULL. Hidden callees get sums, but no pairs. */
struct dfp_call_pairs dfp_call_pairs_of(const struct dfp_call_tree *tree, const bool *hidden);
void dfp_call_pairs_free(struct dfp_call_pairs *pairs);
