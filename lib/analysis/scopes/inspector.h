/* Answers `dfprof inspect`: takes users' ids, and keeps the sums between one view and the next. */
#pragma once

#include "analysis/ranks/balance.h"
#include "analysis/scopes/outline.h"

/* What to show. It is a plain value, so a command can change a copy and drop that if it fails. */
struct dfp_view {
    struct dfp_outline_options outline;
    struct {
        uint32_t row, place; /* place 1 is the row's slowest call; 0: all calls of everything */
        uint32_t scope;
    } call;
};

struct dfp_inspector {
    struct dfp_rollup whole;
    struct dfp_calls calls;
    uint32_t scope; /* the call that these two are of, or 0 */
    struct dfp_profile one_call;
    struct dfp_rollup of_one_call;
};

void dfp_inspector_init(struct dfp_inspector *inspector, const struct dfp_profile *profile, bool all_frames);
void dfp_inspector_deinit(struct dfp_inspector *inspector);

/* Moves to "semantic:S", "function:S:F", "slowest:S:N", or a scope given by its name or path. A view of one
 * call stays on it while the row is inside that call. */
int dfp_view_open(struct dfp_view *view, const struct dfp_inspector *inspector, const char *id,
                  struct dfp_error *err);
/* The view must be one that dfp_inspect accepts. At the root it is -ERANGE. */
int dfp_view_up(struct dfp_view *view, struct dfp_inspector *inspector, struct dfp_error *err);

struct dfp_caller {
    struct dfp_place place;
    const char *name;
};

struct dfp_inspection {
    struct dfp_outline outline;
    const char *path;                     /* of the opened row's scope */
    DFP_ARRAY(struct dfp_caller) callers; /* of an opened function, the nearest first */
    const struct dfp_call_figures *call;  /* when the view is of one call */
    const struct dfp_balance *balance;
    bool of_all_calls; /* the opened row is a scope, with all its calls */
    bool has_waits;
    bool other_weight; /* the weight is not samples of running code */
};

/* The result lasts until the inspector is next used. */
int dfp_inspect(struct dfp_inspection *result, struct dfp_arena *arena, struct dfp_inspector *inspector,
                const struct dfp_view *view, struct dfp_error *err);
