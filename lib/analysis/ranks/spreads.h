/* How evenly each scope's work is spread over a job's ranks, or else over the threads of one process.
 * These are the working tables behind analysis/ranks/balance.h. A member is one such rank or thread. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/scopes/rollup.h"

#define DFP_IMBALANCE_FINDING 0.15

/* What a row's time is made of. */
enum dfp_balance_basis {
    DFP_BY_DURATIONS, /* exact: the calls that each member began */
    DFP_BY_VISITS,    /* exact: each thread's visits, from df_scope_enter to df_scope_leave */
    DFP_BY_SAMPLES,   /* threads that the scope only inherited have no exact time */
};

/* One member's part in one scope. Samples are inclusive. */
struct dfp_member_cell {
    uint32_t path, member;
    int64_t calls, duration_ns;
    double visit_ns;
    int64_t samples, waiting_samples;
    int64_t shared_samples; /* its own, in the function that marks the threads that share the work */
    bool unclosed, shares_work;
};

struct dfp_spread {
    double min_ns, mean_ns, max_ns;
    uint32_t slowest; /* a member */
};

struct dfp_spread_row {
    uint32_t path; /* 0 in a profile with no scopes */
    enum dfp_balance_basis basis;
    uint32_t members; /* that the spreads cover */
    int64_t samples, waiting_samples;
    struct dfp_spread time;
    struct dfp_spread work; /* sampled time that is not waiting; only with samples */
    bool by_work;           /* waiting evens the times out, so `work` is the one to judge by */
    bool imbalanced;
};

struct dfp_spreads {
    const struct dfp_rollup *rollup;
    bool of_ranks;
    double period_ns;      /* of a sample; 0 with none */
    dfp_u32_array members; /* ranks, or rows of the thread table */
    uint32_t *member_of;   /* by thread: one more than its member, or 0 */
    double *busy_ns;       /* by member: its time in any scope */
    bool *waits_at;        /* by stack: inside MPI, or spinning in a thread runtime */
    DFP_ARRAY(struct dfp_member_cell) cells;
    struct dfp_map cell_index;
    struct dfp_groups cells_of;            /* by path */
    DFP_ARRAY(struct dfp_spread_row) rows; /* by the time that balancing would save; empty for one member */
};

void dfp_spreads_init(struct dfp_spreads *spreads, const struct dfp_rollup *rollup);
void dfp_spreads_deinit(struct dfp_spreads *spreads);

/* Whether a row's spreads count this member; its cell is NULL when it never ran the scope. */
bool dfp_cell_counts(const struct dfp_spreads *spreads, const struct dfp_spread_row *row,
                     const struct dfp_member_cell *cell);
double dfp_cell_time_ns(const struct dfp_spreads *spreads, const struct dfp_spread_row *row,
                        const struct dfp_member_cell *cell);
double dfp_cell_work_ns(const struct dfp_spreads *spreads, const struct dfp_member_cell *cell);

static inline const struct dfp_spread *dfp_judged_spread(const struct dfp_spread_row *row)
{
    return row->by_work ? &row->work : &row->time;
}

static inline double dfp_spread_saving_ns(const struct dfp_spread *spread)
{
    return spread->max_ns - spread->mean_ns;
}

/* How far the slowest is above the mean, as a share of it; NAN when the mean is nothing. */
static inline double dfp_spread_imbalance(const struct dfp_spread *spread)
{
    return dfp_ratio(fmax(dfp_spread_saving_ns(spread), 0), spread->mean_ns);
}

/* Which stacks only wait for other members; for the caller to free. */
bool *dfp_waiting_stacks(const struct dfp_profile *profile, bool of_ranks);

/* "rank 2", or "thread 4107 (worker-3)"; for the caller to free. */
char *dfp_member_name(const struct dfp_spreads *spreads, uint32_t member);

const char *dfp_spread_row_name(struct dfp_arena *arena, const struct dfp_spreads *spreads,
                                const struct dfp_spread_row *row);

/* Appends the largest imbalances, as sentences. */
void dfp_add_imbalances(struct dfp_findings *list, const struct dfp_spreads *spreads);
