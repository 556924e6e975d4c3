/* Compact summaries of runs, in tables that they share, so that equal names have equal ids. */
#pragma once

#include "analysis/calls/call_tree.h"
#include "analysis/compare/conditions.h"
#include "analysis/compare/noise.h"
#include "base/arena.h"
#include "profile/series.h"

/* A sampled figure, in the set's unit, with the variance that sampling alone gives it. */
struct dfp_sampled {
    double value, variance;
};

/* A scope path's closed calls. In a run with ranks, the figures are those of the path's slowest rank. */
struct dfp_run_scope {
    uint32_t path;
    int32_t rank; /* or -1 */
    uint64_t calls, unclosed;
    double total_ns, own_ns;
    double rank_mean_ns;
    struct dfp_sampled cpu; /* its CPU time with its phases', whatever the weight */
    struct dfp_stretches total_stretches, own_stretches;
};

/* In a run with ranks, sampled figures are means over the ranks. */
struct dfp_run_function {
    uint32_t name;
    struct dfp_sampled total, own;
};

/* A run's samples in one node of the set's call tree. */
struct dfp_run_call {
    uint32_t node;
    float own, total_variance;
    float slowest_own, slowest_variance; /* on the slowest rank of the node's scope */
};

struct dfp_run {
    const char *name;
    const char *missing_ranks; /* "rank 2", or NULL */
    struct dfp_capture capture;
    DFP_ARRAY(struct dfp_meta) meta;
    uint32_t ranks;        /* 0 when it is not a job */
    uint32_t busy_threads; /* how many worked side by side, over all ranks; 0 when unknown */
    double wall_ns;        /* NAN when unknown */
    uint32_t series, unit; /* text; 0 when it has no samples. Time is always in "nanoseconds" */
    struct dfp_sampled sampled;
    struct dfp_sampled cpu; /* CPU time, whatever the weight; NAN when it was not sampled */
    struct dfp_conditions conditions;
    DFP_ARRAY(struct dfp_run_scope) scopes;       /* by path */
    DFP_ARRAY(struct dfp_run_function) functions; /* by name */
    DFP_ARRAY(struct dfp_run_call) calls;
    DFP_ARRAY(struct dfp_sampled) heap; /* by path, with its phases'; empty unless the weight is the heap's */
};

struct dfp_run_path {
    uint32_t parent, name, depth;
    bool named; /* one of the set's scope_names matches it */
};

/* Text ids in a set and its runs are for dfp_runs_text(). */
struct dfp_runs {
    DFP_ARRAY(struct dfp_run) runs;
    DFP_ARRAY(struct dfp_run_path) paths; /* from 1, parents first */
    /* The calls at depth 1 stand for scope paths, which are their keys. Below them, keys are functions'
     * names. */
    struct dfp_call_tree tree;
    dfp_u32_array path_of_call;
    dfp_text_array scope_names;    /* when given, only these scopes and their descendants are kept */
    dfp_u32_array scope_name_runs; /* how many runs have a closed call that matches each */
    uint32_t program;              /* text: the name of the first run's only implicit operation */
    struct dfp_interner strings;
    struct dfp_map path_index;
};

/* `scope_names` are as for --scope, and must outlive the set. */
void dfp_runs_init(struct dfp_runs *set, const char *const *scope_names, size_t count);
void dfp_runs_deinit(struct dfp_runs *set);

static inline const char *dfp_runs_text(const struct dfp_runs *set, uint32_t id)
{
    return dfp_interned(&set->strings, id).text;
}

/* The call that made this one; 0 at the top of its scope's stacks. */
static inline uint32_t dfp_runs_caller(const struct dfp_runs *set, uint32_t call)
{
    return set->tree.calls.items[call].depth > 2 ? set->tree.calls.items[call].parent : 0;
}

/* The name (text) of a call's function; 0 for the root and for a scope. */
static inline uint32_t dfp_runs_function(const struct dfp_runs *set, uint32_t call)
{
    return set->tree.calls.items[call].depth > 1 ? set->tree.calls.items[call].key : 0;
}

uint32_t dfp_runs_intern(struct dfp_runs *set, const char *text);

/* These give NULL when the run has none. */
const struct dfp_run_scope *dfp_run_scope(const struct dfp_run *run, uint32_t path);
const struct dfp_run_function *dfp_run_function(const struct dfp_run *run, uint32_t name);
const char *dfp_run_meta(const struct dfp_runs *set, const struct dfp_run *run, const char *key, bool custom);

/* The unit that all the runs' samples share; NULL when they differ, or when a run has none. */
const char *dfp_runs_unit(const struct dfp_runs *set);
/* Replaces *names with a path's names, root first. */
void dfp_runs_path_names(const struct dfp_runs *set, uint32_t path, dfp_u32_array *names);
/* "query/parse", without the middle of a very deep one; for the caller to free. */
char *dfp_runs_path_text(const struct dfp_runs *set, uint32_t path);
/* By text id: a function's name as tables show it, and any other text as it is. */
const char **dfp_runs_short_names(struct dfp_arena *arena, const struct dfp_runs *set);
