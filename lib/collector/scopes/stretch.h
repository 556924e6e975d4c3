/* A stretch of time in which a thread summed its scopes: see wire/sums.h.
 *
 * The collector gets all of the sums at the stretch's start. It writes them there as summaries, and begins
 * the scopes that will be open at the end. The stretch is then kept only to attribute samples, and until it
 * ends the thread has no current scope. */
#pragma once

#include "collector/scopes/scopes.h"
#include "wire/sums.h"

/* The calls of one path that had one outcome. Times are in ticks. */
struct dfp_summed_calls {
    uint32_t path, outcome;
    uint64_t count, total, own;
    struct dfp_live_scope *scope;
};

struct dfp_summed_path {
    uint32_t parent; /* its number, or 0 */
    bool is_operation;
    struct dfp_slot_name name;
    uint32_t outcomes, calls;     /* how many it has; the number of its latest */
    struct dfp_live_scope *scope; /* which has its children, counters and samples */
};

struct dfp_stretch {
    /* Where the thread is now, if that was seen: in this scope, or in none. */
    bool seen;
    struct dfp_live_scope *inside;
    bool has_untold_intervals;
    bool has_operations; /* they count as one that is open throughout */

    struct dfp_sum_commit last;
    struct dfp_sum_frame frames[DFP_SUM_DEPTH_LIMIT + 1];
    struct dfp_live_scope *open[DFP_SUM_DEPTH_LIMIT + 1]; /* by frame; NULL where there is none */
    uint64_t start_ns, end_ns;

    /* A number is a place in one of these, plus one. */
    DFP_ARRAY(struct dfp_slot_name) texts;
    DFP_ARRAY(struct dfp_summed_path) paths;
    DFP_ARRAY(struct dfp_summed_calls) calls;
    DFP_ARRAY(struct dfp_sum_cell) cells, counters;
    struct dfp_map numbers;                  /* by kind of record and place in the ring */
    DFP_ARRAY(struct dfp_live_scope *) kept; /* it holds a reference to each */
};

/* Gives up its scopes, and frees it. */
void dfp_stretch_close(struct dfp_scopes *scopes, struct dfp_stretch *stretch);
