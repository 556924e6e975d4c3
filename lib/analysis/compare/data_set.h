/* What the page for several runs shows: the largest rows of each table, with every run's figures. Its size is
 * bounded, whatever the runs hold. */
#pragma once

#include "analysis/compare/diff.h"
#include "analysis/compare/scaling.h"
#include "analysis/tally.h"

/* The rows of a table that the page gets. */
struct dfp_row_choice {
    dfp_u32_array ids; /* in order */
    uint32_t *places;  /* by id: one more than its place in `ids`, or 0 */
    uint32_t left_out;
};

/* A frame of the flame graph: a scope, or a call under one. */
struct dfp_data_frame {
    int64_t parent; /* its place, or DFP_UNMEASURED for the root */
    uint32_t name;  /* text */
    bool is_scope;
};

struct dfp_data_run {
    const struct dfp_run *run;
    struct dfp_sampled *causes, *frames; /* by place in those tables */
    dfp_run_settings settings;
    dfp_sentences flaws;
};

/* Two ranges of runs, by side. */
struct dfp_pairing {
    uint32_t first[DFP_SIDES], count[DFP_SIDES];
};

struct dfp_data_set {
    const struct dfp_runs *set;
    struct dfp_row_choice scopes;    /* ids are paths */
    struct dfp_row_choice functions; /* ids are names */
    DFP_ARRAY(struct dfp_sum)
    causes; /* a function's own samples in one scope: `a` is the path, `b` the name */
    DFP_ARRAY(struct dfp_data_frame) frames;
    DFP_ARRAY(struct dfp_data_run) runs;
    const char **short_names; /* by text id */
    dfp_text_array thinned;   /* sentences about what was left out */
    struct dfp_scaling_charts scaling;
    bool grouped; /* the runs were given as two sides */
    DFP_ARRAY(struct dfp_pairing) pairings;
};

/* The first `base_count` runs are set against the others. With 0, single runs are: every pair if that fits,
 * and else the first against each. */
const struct dfp_data_set *dfp_data_set_of(struct dfp_arena *arena, const struct dfp_runs *set,
                                           uint32_t base_count);
/* The step of that which chooses the pairings. */
void dfp_plan_comparisons(struct dfp_arena *arena, struct dfp_data_set *data, uint32_t base_count);

struct dfp_comparison {
    struct dfp_diff diff;
    dfp_u32_array functions; /* the rows of the diff that the page gets, ranked */
    uint32_t functions_left_out;
    enum dfp_verdict *frames; /* by place; NULL when the samples cannot be compared */
};

/* A comparison is as large as its runs, so each is made when it is needed, in an arena of its own. */
const struct dfp_comparison *dfp_comparison_of(struct dfp_arena *arena, const struct dfp_data_set *data,
                                               const struct dfp_pairing *pairing);
