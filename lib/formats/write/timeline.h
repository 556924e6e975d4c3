/* Threads, and the scopes and waits on them, for the exports that have a time axis. */
#pragma once

#include "formats/write/writer.h"

#include <jansson.h>

enum dfp_bar_kind { DFP_BAR_SCOPE, DFP_BAR_VISIT, DFP_BAR_BLOCKED, DFP_BAR_RUNNABLE };

/* A stretch of one thread's time. Its scopes and visits share a track, and its waits have another. */
struct dfp_bar {
    uint64_t start_ns, end_ns;
    uint32_t thread, scope;
    uint32_t order; /* a wait's place in its series; it breaks ties */
    enum dfp_bar_kind kind;
    uint32_t depth; /* among the bars of its track that hold it */
    bool aside;     /* it is detached or does not nest, and needs a track of its own */
    bool adopted;   /* the bar that holds it, if any, is not its parent's */
};

struct dfp_timeline {
    const struct dfp_profile *profile;
    const struct dfp_series *series; /* the default one; an empty one for markers only */
    bool timed;                      /* its samples have real times */
    DFP_ARRAY(struct dfp_bar) bars;  /* by thread, track and start; a parent before its children */
    /* By row. Viewers merge what has equal ids, so a repeated one is replaced by a number from 10^9 up. Rows
     * that no bar or sample uses have 0. */
    uint32_t *pids, *tids;
    uint32_t *first_tag, *first_counter; /* by scope, and one more */
};

/* Scopes with no times of their own are left out, with a note. */
void dfp_timeline_init(struct dfp_timeline *timeline, const struct dfp_profile *profile,
                       const struct dfp_export_options *options, bool with_waits);
void dfp_timeline_deinit(struct dfp_timeline *timeline);

static inline bool dfp_bar_is_wait(const struct dfp_bar *bar)
{
    return bar->kind == DFP_BAR_BLOCKED || bar->kind == DFP_BAR_RUNNABLE;
}

/* The caller frees these two. The details are an object of strings and integers. */
char *dfp_bar_name(const struct dfp_timeline *timeline, const struct dfp_bar *bar);
json_t *dfp_bar_details(const struct dfp_timeline *timeline, const struct dfp_bar *bar);
/* "operation", "phase", "visit" or "wait". */
const char *dfp_bar_category(const struct dfp_timeline *timeline, const struct dfp_bar *bar);
