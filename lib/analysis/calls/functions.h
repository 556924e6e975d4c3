/* Functions with their weights, as the rows of a result. */
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/figures.h"
#include "analysis/scopes/rollup.h"
#include "base/error.h"

/* Self is the weight of the samples that end in something, and total that of the samples with it on their
 * stack. The shares are of the whole profile's weight. */
struct dfp_self_and_total {
    int64_t self, total;
    double self_share, total_share;
    int64_t self_margin, total_margin; /* only of a weight of the heap */
};

static inline struct dfp_self_and_total dfp_self_and_total(int64_t self, int64_t total, int64_t whole)
{
    return (struct dfp_self_and_total){self,
                                       total,
                                       dfp_ratio((double)self, (double)whole),
                                       dfp_ratio((double)total, (double)whole),
                                       DFP_UNMEASURED,
                                       DFP_UNMEASURED};
}

static inline struct dfp_self_and_total dfp_weight_of_rank(const struct dfp_rank *rank, int64_t whole)
{
    struct dfp_self_and_total weight = dfp_self_and_total(rank->self, rank->total, whole);

    weight.self_margin = rank->self_margin;
    weight.total_margin = rank->total_margin;
    return weight;
}

struct dfp_function_row {
    uint32_t function;
    struct dfp_self_and_total weight;
};

typedef DFP_ARRAY(struct dfp_function_row) dfp_function_rows;

/* Every sampled function, by self weight. A limit of 0 lists them all. */
dfp_function_rows dfp_hot_functions(struct dfp_arena *arena, const struct dfp_profile *profile,
                                    uint64_t limit);

/* The sampled functions that a user may mean, by total weight: those of exactly this name if there are any,
 * else those that match it. None is -ENOENT. */
int dfp_find_functions(struct dfp_arena *arena, const struct dfp_profile *profile, const char *name,
                       dfp_function_rows *found, struct dfp_error *err);

struct dfp_leaf {
    uint32_t function;
    double share;
};

typedef DFP_ARRAY(struct dfp_leaf) dfp_leaves;

/* The three leaves with the most weight among merged stacks, which it frees. Shares are of those stacks. */
dfp_leaves dfp_hottest_leaves(struct dfp_arena *arena, const struct dfp_profile *profile,
                              dfp_sample_array stacks);
