/* Answers `dfprof inspect`: takes users' ids, and keeps the sums between one view and the next. */
#pragma once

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
/* The view must be one that dfp_set_view accepts. At the root it is -ERANGE. */
int dfp_view_up(struct dfp_view *view, struct dfp_inspector *inspector, struct dfp_error *err);

/* Sets the overview, with the heaviest "functions" where there are no hotspots of marked scopes to name them,
 * and with no markers the heaviest program's waits as "blocking".
 */
void dfp_set_first_view(json_t *answer, const struct dfp_inspector *inspector);
/* Sets what dfp_set_outline does, with "call", "path" and "callers", and for a scope "balance". */
int dfp_set_view(json_t *answer, struct dfp_inspector *inspector, const struct dfp_view *view,
                 struct dfp_error *err);
