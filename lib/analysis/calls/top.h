/* Flat rankings and call trees of a profile's weight, whatever scope it is in. */
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/scopes/rollup.h"
#include "base/error.h"

enum dfp_top_by { DFP_BY_FUNCTION, DFP_BY_FILE, DFP_BY_LINE, DFP_BY_LIBRARY };

struct dfp_top_options {
    enum dfp_top_by by;
    bool by_total; /* rank by total weight, not self */
    bool full_names;
    uint64_t limit;                /* 0: all */
    const char *callers, *callees; /* a function whose neighbours to list instead */
};

/* Sets "rows", "shown" and "of"; for callers or callees "function", and for a weight of waits "blocking". */
int dfp_set_top(json_t *answer, const struct dfp_profile *profile, const struct dfp_top_options *options,
                struct dfp_error *err);
/* The rows of `dfprof top` for the hottest functions. */
json_t *dfp_hot_functions_json(const struct dfp_profile *profile, uint64_t limit);
/* The three leaves with the most weight among merged stacks, which it frees: [{function, name, share}]. */
json_t *dfp_hottest_functions_json(const struct dfp_profile *profile, dfp_sample_array stacks);

struct dfp_tree_options {
    uint64_t depth; /* levels below the top rows */
    double least_percent;
    bool inverted, full_names, merge_recursion;
};

/* Sets "rows", parents first with their "depth", and "shown" and "hidden_branches". */
void dfp_set_tree(json_t *answer, const struct dfp_profile *profile, const struct dfp_tree_options *options);

/* {function, name, module, file, line, aliases} */
json_t *dfp_function_json(const struct dfp_profile *profile, uint32_t function, bool full_name);
/* Sets "self", "total", and their shares of `whole`. */
void dfp_set_weights(json_t *row, int64_t self, int64_t total, int64_t whole);
/* The sampled functions that a user may mean, the heaviest first: those of exactly this name if there are
 * any, else those that match it. None is -ENOENT. */
int dfp_find_functions(const struct dfp_profile *profile, const char *name, dfp_u32_array *functions,
                       struct dfp_error *err);
