/* The figures of one row of the ranked tree. dfprof-inspect(1) explains each. */
#pragma once

#include "analysis/heap/usage.h"
#include "analysis/scopes/detail.h"

enum dfp_row_kind {
    DFP_ROW_OPERATION,
    DFP_ROW_PHASE,
    DFP_ROW_CONTEXT, /* a filter removed its calls, but kept some of its phases */
    DFP_ROW_AMBIGUOUS,
    DFP_ROW_UNATTRIBUTED,
    DFP_ROW_OWN, /* a scope without its phases */
    DFP_ROW_FUNCTION,
};

struct dfp_row_figures {
    enum dfp_row_kind kind;
    const char *name;
    const char *module; /* a function's */
    uint32_t id, parent;
    const char *clock; /* "wall-clock" or "lifecycle" */
    bool implicit, lost_events;
    int64_t calls, unclosed, crossed, summarised;
    dfp_text_array remarks; /* what a reader must know to take the figures rightly */
    int64_t start_ns, total_ns, own_ns, active_ns;
    double share; /* of the time of all operations */
    int64_t min_ns, p50_ns, p95_ns, p99_ns, max_ns;
    int64_t self, inclusive;               /* amounts of the weight */
    double inclusive_share;                /* set in an outline */
    int64_t self_margin, inclusive_margin; /* likewise, for a weight of the heap */
    const struct dfp_heap_use *heap;       /* of a scope; set in an outline and in a report */
    const struct dfp_time_split *waits, *own_waits;
    struct dfp_event_counts events;
    dfp_named_amounts counters;
    const struct dfp_scope_detail *detail;
};

/* It has a detail only when `detailed`. */
struct dfp_row_figures dfp_scope_figures(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                         uint32_t row, bool detailed);
/* The "(own)" row of one that has phases. */
struct dfp_row_figures dfp_own_figures(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                       uint32_t row);
/* A row in which nothing is measured. */
struct dfp_row_figures dfp_blank_figures(enum dfp_row_kind kind, const char *name);

static inline bool dfp_is_scope_row(const struct dfp_row_figures *row)
{
    return row->kind != DFP_ROW_OWN && row->kind != DFP_ROW_FUNCTION;
}
