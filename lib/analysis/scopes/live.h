/* One refresh of the live view: how the scopes did in the latest few seconds, and what they were running. */
#pragma once

#include "analysis/findings/header.h"
#include "analysis/scopes/rollup.h"

enum dfp_live_order {
    DFP_LIVE_BY_WEIGHT,
    DFP_LIVE_BY_RATE,
    DFP_LIVE_BY_P50,
    DFP_LIVE_BY_P99,
    DFP_LIVE_BY_BLOCKED,
    DFP_LIVE_BY_NAME,
    DFP_LIVE_ORDERS
};

#define DFP_LIVE_ORDER_CHOICES "weight|rate|p50|p99|blocked|name"
extern const char *const dfp_live_order_names[DFP_LIVE_ORDERS];

/* Ids change from one refresh to the next, so a row is known by a key: a hash of its path, or 0 for the
 * whole. */
struct dfp_live_request {
    uint64_t from_ns;   /* where the stretch begins, when a filter has cut the profile; else 0 */
    uint64_t opened;    /* the row whose children are listed */
    uint64_t selected;  /* the row whose functions are listed */
    bool has_selection; /* otherwise it is the first of the children */
    bool all_functions; /* list every row's */
    enum dfp_live_order order;
    const char *filter; /* keeps the children whose names hold it, in any case; or NULL */
    uint32_t most_rows, most_functions;
};

struct dfp_live_function {
    uint32_t function;
    uint32_t from; /* the nearest function of the program's own, when that is another */
    int64_t weight;
    double share;   /* of its row's weight */
    int64_t margin; /* for a weight of the heap */
};

/* All of its figures include its phases. */
struct dfp_live_row {
    uint64_t key;
    uint32_t id;
    const char *name, *path;
    bool has_phases;
    int64_t calls, open_calls; /* that ended in the stretch, and that are still going on */
    double per_second;
    int64_t p50_ns, p99_ns, max_ns;
    double running, runnable, blocked; /* shares of its threads' time; NAN without waits */
    int64_t weight;
    double share; /* of the whole weight */
    DFP_ARRAY(struct dfp_live_function) functions;
};

struct dfp_live {
    struct dfp_live_request request;
    int64_t to_ns, to_unix_ns, span_ns;
    double busy_cpus;                    /* going by the samples */
    DFP_ARRAY(struct dfp_live_row) rows; /* the opened row, then its children in order */
    uint32_t selected;                   /* an index of `rows` */
    uint32_t children;                   /* that match the filter, listed or not */
    struct dfp_findings warnings;        /* the header's, less those that are true of every running capture */
};

/* When the opened row has nothing in this stretch, `rows` is empty. */
const struct dfp_live *dfp_live_of(struct dfp_arena *arena, const struct dfp_header *header,
                                   const struct dfp_rollup *rollup, const struct dfp_live_request *request);
