/* Time off the CPU, and event counters. */
#pragma once

#include "analysis/figures.h"
#include "analysis/scopes/rollup.h"

/* Active time by the state of its threads. The first three add up to it; unsampled time is part of running.
 */
struct dfp_time_split {
    int64_t running_ns, runnable_ns, blocked_ns, unsampled_ns;
    int64_t blocked_by[DFP_CATEGORIES];
};

/* NULL for a capture without waits. */
const struct dfp_time_split *dfp_split_time(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                            const struct dfp_waits *waits);

/* Waits that have one cause. */
struct dfp_wait_place {
    bool runnable;     /* it waited for a CPU, so only `other` says more; otherwise it was blocked */
    bool caught;       /* blocked, and its stack was read */
    uint32_t function; /* the deepest outside the kernel */
    uint32_t from;     /* the nearest function of the program's own, when that is another */
    const char *kind, *syscall;
    enum dfp_category category;
    const char *target; /* the lock, file or socket that most of it was for; or NULL */
    uint32_t targets;   /* how many there were */
    const char *other;  /* the thread that woke it, or that took its CPU */
    int64_t time_ns;
    double share;
};

typedef DFP_ARRAY(struct dfp_wait_place) dfp_wait_places;

#define DFP_RUNNABLE_LABEL "waiting for a CPU"
#define DFP_UNCAUGHT_LABEL "waits too short to catch a stack"

/* What makes two waits the same place. It is compared as bytes, and has no padding. Text is by id. */
struct dfp_wait_key {
    uint32_t runnable, function, from, kind, syscall, other, category;
};

struct dfp_wait_key dfp_wait_key_of(const struct dfp_rollup *rollup, const struct dfp_sample *wait,
                                    bool runnable);
/* The place, with no time yet. */
struct dfp_wait_place dfp_wait_place_of_key(const struct dfp_profile *profile, struct dfp_wait_key key);
/* One word for a wait: its kind, unless that would call it a lock when it is none, or hide that it is idle.
 */
const char *dfp_kind_label(const char *kind, enum dfp_category category);
/* "futex_wait, from take_lock" */
const char *dfp_wait_label(struct dfp_arena *arena, const struct dfp_profile *profile, uint32_t function,
                           uint32_t from);

/* The `limit` places where most of some waiting time went, the longest first. Shares are of `whole_ns`. */
dfp_wait_places dfp_rank_wait_places(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                     const dfp_sample_list *blocked, const dfp_sample_list *runnable,
                                     int64_t whole_ns, uint32_t limit);
/* The same for a row, as shares of its active time. Unless `own`, its descendants count too. Idle waits
 * are left out. */
dfp_wait_places dfp_row_wait_places(struct dfp_arena *arena, const struct dfp_rollup *rollup, uint32_t row,
                                    bool own, uint32_t limit);
/* The same for the waits that the profile's weight counts, as shares of their sum. */
dfp_wait_places dfp_weight_wait_places(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                       uint32_t limit);
/* The longest wait of a row's own time, when that is mostly waiting, idleness apart; else NULL. */
const struct dfp_wait_place *dfp_main_wait(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                           uint32_t row);

struct dfp_event_counts {
    dfp_named_amounts counts; /* one for each counter series, in their order */
    double ipc;               /* instructions a cycle */
};

/* From sums[series][index], where only counter series have sums. */
struct dfp_event_counts dfp_count_events(struct dfp_arena *arena, const struct dfp_profile *profile,
                                         int64_t *const *sums, uint32_t index);
