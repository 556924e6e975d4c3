/* A bounded part of the ranked tree: operations, phases, then functions. */
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/scopes/columns.h"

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

struct dfp_outline_row {
    struct dfp_place place, parent;
    bool has_parent;
    uint32_t depth;
    uint32_t folded;          /* callers that it stands for */
    uint32_t hidden_children; /* that do not show */
    struct dfp_row_figures figures;
    uint32_t function; /* for a function's row */
};

struct dfp_outline {
    struct dfp_outline_options options;
    DFP_ARRAY(struct dfp_outline_row) rows; /* in reading order */
    bool has_opened;                        /* the first row is the opened one; false at the root */
    int64_t shown, of;                      /* neither counts the opened row */
};

static inline bool dfp_is_root(struct dfp_place place)
{
    return !place.row && !place.call;
}

/* "semantic:3" or "function:3:17". */
struct dfp_short_text dfp_place_id(struct dfp_place place);
/* The row that shows above a place: its caller after folding, its scope, or the scope's parent. */
struct dfp_place dfp_place_above(const struct dfp_rollup *rollup, struct dfp_calls *calls,
                                 const struct dfp_outline_options *options);

/* A place that is not in the profile is -ENOENT. */
int dfp_make_outline(struct dfp_outline *outline, struct dfp_arena *arena, const struct dfp_rollup *rollup,
                     struct dfp_calls *calls, const struct dfp_outline_options *options,
                     struct dfp_error *err);
