/* Counts the rows of a tree of calls in which each caller that only passes its weight on to one callee is
 * folded into it. That takes far less than making the tree, and one counter serves many trees. */
#pragma once

#include "analysis/calls/calls.h"

struct dfp_folded_counter {
    const uint32_t *call_of_stack;
    struct dfp_counted_call *calls;
    uint32_t trees; /* counted so far */
};

struct dfp_folded_count {
    uint32_t rows, roots;
};

void dfp_folded_counter_init(struct dfp_folded_counter *counter, const struct dfp_calls *calls,
                             const struct dfp_profile *profile);
void dfp_folded_counter_deinit(struct dfp_folded_counter *counter);

/* Counts the tree of these samples. False when one weighs less than nothing, as weights may then cancel. */
bool dfp_count_folded(struct dfp_folded_counter *counter, const struct dfp_sample *samples, uint32_t len,
                      struct dfp_folded_count *count);
