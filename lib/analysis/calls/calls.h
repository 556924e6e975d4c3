/* The call tree by function, and rankings in which recursion counts once. */
#pragma once

#include "analysis/calls/call_tree.h"
#include "profile/series.h"

/* The call tree of all of a profile's stacks, with functions for keys. Call 1 holds samples with no stack.
 * Ids depend on the stacks alone, so filters keep them. */
struct dfp_calls {
    struct dfp_call_tree tree;
    uint32_t *of_stack;
    uint32_t *merged_into;  /* by call: the one that stands for it, usually itself */
    uint32_t *node_of_call; /* scratch for dfp_tree_add; all 0 between subtrees */
};

/* With `merge_recursion`, a function that calls itself is one call, with the callees of every level. The
 * calls that remain keep their ids. */
void dfp_calls_init(struct dfp_calls *calls, const struct dfp_profile *profile, bool merge_recursion);
void dfp_calls_deinit(struct dfp_calls *calls);
/* Sets the weights of the whole tree from each stack's own, such as dfp_stack_weights gives. */
void dfp_calls_weigh(struct dfp_calls *calls, const struct dfp_profile *profile,
                     const int64_t *stack_weights);

/* The part of that tree which some samples reach, such as one scope's, at a cost that does not grow with the
 * rest. Its keys are the ids of the calls in the whole tree. */
typedef dfp_call_array dfp_tree;

/* One part is built at a time: begin, add each sample, end. */
void dfp_tree_begin(dfp_tree *tree);
void dfp_tree_add(dfp_tree *tree, struct dfp_calls *calls, const struct dfp_sample *sample);
void dfp_tree_end(dfp_tree *tree, struct dfp_calls *calls);
/* The part that a whole series reaches, which may be NULL. */
dfp_tree dfp_series_tree(struct dfp_calls *calls, const struct dfp_series *series);

/* The sum of the default series. */
int64_t dfp_whole_weight(const struct dfp_profile *profile);

/* Each stack's own weight in a series, which may be NULL. Every wait ends in the kernel's scheduler, so a
 * series of waits gives its weight to the deepest user frames. */
int64_t *dfp_stack_weights(const struct dfp_profile *profile, const struct dfp_series *series);
/* The deepest function that is not the kernel's. */
uint32_t dfp_user_function(const struct dfp_profile *profile, uint32_t stack);

struct dfp_rank {
    int64_t self, total;
    uint32_t key;
    int64_t self_margin, total_margin; /* set by dfp_rank_weight, as analysis/heap/estimate.h defines them */
};

typedef DFP_ARRAY(struct dfp_rank) dfp_ranking;

/* Sums weights by the key of each stack node, below `key_count`. Gives the keys that have any weight, by self
 * weight. Stack 0 must have key 0. */
dfp_ranking dfp_rank_keys(const struct dfp_profile *profile, const int64_t *stack_weights,
                          const uint32_t *key_of_stack, uint32_t key_count);
dfp_ranking dfp_rank_functions(const struct dfp_profile *profile, const int64_t *stack_weights);
/* The same for the profile's weight, with margins. With a NULL `key_of_stack`, the key is the function. */
dfp_ranking dfp_rank_weight(const struct dfp_profile *profile, const uint32_t *key_of_stack,
                            uint32_t key_count);
/* Orders for dfp_sort: the heaviest first, then by key. */
int dfp_by_self(const void *a, const void *b);
int dfp_by_total(const void *a, const void *b);

static inline uint32_t dfp_leaf_function(const struct dfp_profile *profile, uint32_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame].function;
}
