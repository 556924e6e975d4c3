/* The ranks of a job that has been read as one profile. */
#pragma once

#include "analysis/tally.h"
#include "base/arena.h"
#include "profile/profile.h"

struct dfp_member {
    uint64_t id;      /* the rank, or the tid */
    const char *name; /* "rank 2", "thread 4107 (worker-3)" */
    uint32_t thread;  /* its row in the thread table; 0 for a rank */
};

/* The ranks or threads that a figure is broken down by. dfp_each walks them. */
struct dfp_members {
    struct dfp_member *items;
    uint32_t len, cap;
    bool of_ranks;
};

/* -1 when the thread is in no rank. */
static inline int32_t dfp_thread_rank(const struct dfp_profile *profile, uint32_t thread)
{
    uint32_t process = profile->threads.items[thread].process;
    return process ? profile->processes.items[process].rank : -1;
}

/* "rank 2", "ranks 2, 5-7"; NULL when the job is whole. */
static inline const char *dfp_missing_ranks(const struct dfp_profile *profile)
{
    return dfp_profile_meta(profile, "missing_ranks", false);
}

/* Replaces *ranks with the profile's, in order. */
void dfp_profile_ranks(const struct dfp_profile *profile, dfp_u32_array *ranks);
/* By thread: one more than its rank's place in `ranks`, or 0. For the caller to free. */
uint32_t *dfp_rank_places(const struct dfp_profile *profile, const dfp_u32_array *ranks);

struct dfp_line_by_rank {
    uint32_t line; /* 0 for the whole function */
    int64_t *values;
};

/* A function's weight, and that of its heaviest lines, on each rank. */
struct dfp_lines_by_rank {
    struct dfp_members members;
    DFP_ARRAY(struct dfp_line_by_rank) lines;
};

/* NULL with fewer than two ranks. `totals` has the total weight of each line of `file`, under the key (line,
 * 0); this ranks it, and the caller frees it. */
const struct dfp_lines_by_rank *dfp_lines_by_rank_of(struct dfp_arena *arena,
                                                     const struct dfp_profile *profile, uint32_t function,
                                                     const char *file, struct dfp_tally *totals);
