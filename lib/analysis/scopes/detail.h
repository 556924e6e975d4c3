/* What is known of a scope beyond its times: where it begins, its marks, its spread, and single calls. */
#pragma once

#include "analysis/scopes/slow.h"
#include "analysis/scopes/waits.h"

struct dfp_call_tag {
    const char *key, *value;
};

struct dfp_call_phase {
    uint32_t scope; /* its row */
    const char *name;
    int64_t calls, total_ns;
};

/* One call, which is the `place`th slowest of its row. */
struct dfp_call_figures {
    uint32_t row, place, instance, thread;
    int64_t start_ns, duration_ns, weight;
    const char *result;
    DFP_ARRAY(struct dfp_call_tag) tags;
    DFP_ARRAY(struct dfp_call_phase) phases; /* the longest first */
};

/* The amounts of `values` are calls, the commonest first. */
struct dfp_tag_summary {
    const char *key;
    int64_t distinct;
    dfp_named_amounts values;
};

struct dfp_result_count {
    const char *result;
    int64_t calls;
    bool failed;
};

struct dfp_counter_rate {
    const char *name;
    double per_second;
};

struct dfp_scope_detail {
    struct {
        const char *function, *file;
        uint32_t line;
    } site; /* the place that began most of its calls */
    DFP_ARRAY(struct dfp_tag_summary) tags;
    DFP_ARRAY(struct dfp_result_count) results;
    DFP_ARRAY(struct dfp_counter_rate) rates; /* one for each of the row's counters */
    dfp_histogram histogram;
    dfp_trend trend;
    DFP_ARRAY(struct dfp_call_figures) slowest;
    const struct dfp_slow_calls *slow;
    dfp_wait_places blocking;
};

const struct dfp_scope_detail *dfp_scope_detail(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                                uint32_t row, const dfp_named_amounts *counters);
struct dfp_call_figures dfp_call_figures(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                         uint32_t scope, uint32_t place);
/* "slowest:3:1" */
struct dfp_short_text dfp_call_id(uint32_t row, uint32_t place);
/* A row's calls by their result, the commonest first. */
struct dfp_tally dfp_row_results(const struct dfp_rollup *rollup, uint32_t row);
