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
    dfp_scaling_axes scaling;
};

const struct dfp_data_set *dfp_data_set_of(struct dfp_arena *arena, const struct dfp_runs *set);
