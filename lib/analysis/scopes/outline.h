/* A bounded part of the ranked tree: operations, phases, then functions. */
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/scopes/columns.h"
#include "analysis/scopes/rollup.h"

/* A row of the ranked tree. Zeroed, it is the root. Call 0 of a scope is its "(own)" row. */
struct dfp_place {
    uint32_t row, call;
    bool in_functions;
};

struct dfp_outline_options {
    struct dfp_place opened;
    struct dfp_column sort;
    const char *filter; /* or NULL */
    uint64_t depth;     /* levels below the opened row, or at the root below the top rows */
    uint64_t limit;     /* 0: all */
    bool brief;         /* at the root, by size and with no filter, leave out rows with few samples */
    bool full_names, all_frames;
};

static inline bool dfp_is_root(struct dfp_place place)
{
    return !place.row && !place.call;
}

/* "semantic:3" or "function:3:17". */
json_t *dfp_place_id(struct dfp_place place);
/* The row that shows above a place: its caller after folding, its scope, or the scope's parent. */
struct dfp_place dfp_place_above(const struct dfp_rollup *rollup, struct dfp_calls *calls,
                                 const struct dfp_outline_options *options);

/* Sets "opened" (null at the root), "rows" in reading order, "shown" and "of". A place that is not in the
 * profile is -ENOENT. */
int dfp_set_outline(json_t *answer, const struct dfp_rollup *rollup, struct dfp_calls *calls,
                    const struct dfp_outline_options *options, struct dfp_error *err);
