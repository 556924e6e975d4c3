/* The sums and indexes of one profile that the ranked tree, its details and the findings are made from. */
#pragma once

#include "analysis/figures.h"
#include "analysis/tally.h"
#include "profile/waits.h"

/* Where some active time went. Samples that a scope only inherited are outside it, and are left out. */
struct dfp_waits {
    int64_t active_ns, runnable_ns, blocked_ns;
    int64_t blocked_by[DFP_CATEGORIES];
    int64_t sampled_ns; /* samples times their period */
    bool partial;       /* a filter removed some of the waits */
};

/* A node of the ranked tree. Its id is its path's. Row 0 is the whole profile, and the two after the paths
 * hold the ambiguous and the unattributed samples. */
struct dfp_row {
    int64_t calls, unclosed, crossed, summarised;
    int64_t total_ns, own_ns, start_ns;
    uint32_t samples;        /* its own, of the weight */
    int64_t self, inclusive; /* in the unit of the weight */
    struct dfp_waits waits, own_waits;
    uint32_t parent;
    uint32_t flags; /* of any of its scopes */
    bool present;   /* it, or a descendant, has calls or samples */
    bool has_phases;
};

/* How long the closed calls of a row took, in ascending order. A call is a bucket of one; a summary gives its
 * histogram. */
struct dfp_durations {
    DFP_ARRAY(struct dfp_bucket) buckets;
    uint64_t calls;
    bool ready;
};

/* The weight's samples, copied in the order of their rows, so that reading a row's does not jump about in
 * memory. */
struct dfp_row_weights {
    uint32_t *starts; /* by row, and one more; NULL until dfp_row_stacks is first called */
    uint32_t *stacks;
    uint8_t *weights; /* 0 for one that does not fit; `stacks` then has the sample's index instead */
};

struct dfp_rollup {
    const struct dfp_profile *profile;
    const struct dfp_series *weight;             /* the default series; NULL for markers alone */
    const struct dfp_series *cpu;                /* NULL unless there are samples of running code */
    const struct dfp_series *blocked, *runnable; /* NULL without waits */
    DFP_ARRAY(struct dfp_row) rows;
    uint32_t ambiguous, unattributed;
    struct dfp_groups subrows, instances; /* rows by parent, and scopes by path; group 0 holds row 0 too */
    struct dfp_groups children;           /* scopes by parent */
    struct dfp_groups tags, counters, buckets, visits; /* by scope */
    struct dfp_groups *samples;                        /* for each series, by scope */
    int64_t **events;         /* for each counter series, inclusive sums by row; else NULL */
    uint32_t *own_callers;    /* by stack: the program's own function nearest to the leaf, or 0 */
    uint32_t *site_functions; /* by stack: the library function that this one called, or else the leaf */
    bool has_inherited;       /* any sample or wait is of a thread that only inherited its scope */
    struct dfp_durations *durations; /* by row; dfp_row_durations fills each when it is first asked for */
    struct dfp_row_weights *by_row;
    uint32_t *place_of_stack; /* scratch for dfp_merge_stacks; all 0 between calls */
};

void dfp_rollup_init(struct dfp_rollup *rollup, const struct dfp_profile *profile);
void dfp_rollup_deinit(struct dfp_rollup *rollup);

typedef DFP_ARRAY(const struct dfp_sample *) dfp_sample_list;
typedef DFP_ARRAY(struct dfp_sample) dfp_sample_array;

uint32_t dfp_sample_row(const struct dfp_rollup *rollup, const struct dfp_sample *sample);
/* Appends one scope's own samples. */
void dfp_scope_samples(const struct dfp_rollup *rollup, const struct dfp_series *series, uint32_t scope,
                       dfp_sample_list *samples);
/* Appends a row's own samples. The series may be NULL. */
void dfp_row_samples(const struct dfp_rollup *rollup, const struct dfp_series *series, uint32_t row,
                     dfp_sample_list *samples);
/* One sample for each distinct stack in the list, with only its stack and the sum of the weights. */
dfp_sample_array dfp_merge_stacks(const struct dfp_rollup *rollup, const dfp_sample_list *samples);
/* The same for a row's own samples of the weight. */
dfp_sample_array dfp_row_stacks(const struct dfp_rollup *rollup, uint32_t row);
/* Appends the descendants of the scopes in the list. */
void dfp_add_descendants(const struct dfp_rollup *rollup, dfp_u32_array *scopes);

static inline bool dfp_has_markers(const struct dfp_rollup *rollup)
{
    return rollup->profile->scopes.len > 1 && !(rollup->profile->scopes.items[1].flags & DFP_SCOPE_IMPLICIT);
}

/* A program's lifetime says little of its cost: a shell outlives all that it runs. */
static inline bool dfp_ranks_by_weight(const struct dfp_rollup *rollup)
{
    return rollup->weight && !dfp_has_markers(rollup);
}

/* Whether no filter has taken samples out of the scopes that it kept. */
static inline bool dfp_has_all_samples(const struct dfp_profile *profile)
{
    return !(profile->narrowed & ~(uint32_t)DFP_NARROWED_SCOPES);
}

/* Whether the time by which a scope with these flags outlasts its active time is time in which no thread
 * worked for it. A foreign file has no active time, and a filter or a lost marker may have taken some away.
 */
static inline bool dfp_knows_idle_time(const struct dfp_rollup *rollup, uint32_t scope_flags)
{
    const struct dfp_profile *profile = rollup->profile;

    return profile->capture.sampler != DFP_SAMPLER_IMPORTED &&
           !(profile->narrowed & (DFP_NARROWED_THREADS | DFP_NARROWED_TIME)) &&
           !(scope_flags & (DFP_SCOPE_LOST_EVENTS | DFP_SCOPE_OPEN | DFP_SCOPE_IMPLICIT));
}

/* Whether it has calls with durations. */
static inline bool dfp_row_timed(const struct dfp_row *row)
{
    return row->calls && !(row->flags & DFP_SCOPE_UNTIMED);
}

/* The last name of its path; and all of the path, as "query/parse". */
const char *dfp_row_name(const struct dfp_rollup *rollup, uint32_t row);
const char *dfp_row_path(struct dfp_arena *arena, const struct dfp_rollup *rollup, uint32_t row);
/* The rows that are present, the longest first unless dfp_ranks_by_weight; not row 0. */
dfp_u32_array dfp_rows_by_time(const struct dfp_rollup *rollup);
