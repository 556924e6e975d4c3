/* What is known of a scope beyond its times: where it begins, its marks, its spread, and single calls. */
#pragma once

#include "analysis/scopes/slow.h"
#include "analysis/scopes/verdict.h"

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
    int64_t start_ns, start_unix_ns, duration_ns, weight;
    const char *result;
    DFP_ARRAY(struct dfp_call_tag) tags;
    DFP_ARRAY(struct dfp_call_phase) phases; /* the longest first */
    const struct dfp_ledger *ledger;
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

struct dfp_slow_calls {
    const struct dfp_ledger *slowest; /* of the slowest 5 %, whatever their causes */
    dfp_slow_groups groups;
    struct dfp_findings summaries; /* one for each group */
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
    const struct dfp_contention *locks; /* or NULL */
    const struct dfp_verdict *verdict;
};

const struct dfp_scope_detail *dfp_scope_detail(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                                uint32_t row, const dfp_named_amounts *counters);
/* The baseline is that of the call's row. */
struct dfp_call_figures dfp_call_figures(struct dfp_arena *arena, const struct dfp_baseline *baseline,
                                         uint32_t scope, uint32_t place);
/* A row's calls by their result, the commonest first. */
struct dfp_tally dfp_row_results(const struct dfp_rollup *rollup, uint32_t row);
