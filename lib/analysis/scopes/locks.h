/* The most contended locks, their holders, and deadlocks. */
#pragma once

#include "analysis/scopes/rollup.h"

#define DFP_UNNAMED_LOCK "a lock with no name"

/* A thread at a lock: one that holds it, or one that waits for it. */
struct dfp_lock_user {
    uint32_t thread;
    uint32_t scope;    /* its row; 0 unless it was in a marked scope */
    const char *name;  /* the scope's path, or else "thread NAME" */
    uint32_t function; /* the nearest of the program's own, or else the deepest; 0 with no stack */
    uint32_t from;     /* the own function that called that */
    uint32_t callee;   /* the library function that it was in, if any */
    const char *state; /* running, runnable or blocked; NULL when not known */
    const char *lock;  /* that it was itself waiting for; or NULL */
};

typedef DFP_ARRAY(struct dfp_lock_user) dfp_lock_chain;

/* All the holders in one scope; or, outside scopes, on threads of one name. */
struct dfp_lock_holder {
    int64_t time_ns;
    double share; /* of the waiting for the lock */
    dfp_lock_chain
        chain; /* as it stood for longest: this holder, then the one that it waited for, and so on */
};

struct dfp_contended_lock {
    const char *name;
    int64_t time_ns, waits, longest_ns, unknown_ns;
    double share, unknown_share;               /* of all waiting for locks; of this lock's */
    struct dfp_lock_user waiter;               /* where most of the waiting was */
    DFP_ARRAY(struct dfp_lock_holder) holders; /* the few that matter, the longest first */
};

struct dfp_contention {
    DFP_ARRAY(struct dfp_contended_lock) locks; /* the longest waited for first */
    int64_t count;                              /* without the limit */
    int64_t time_ns, unknown_ns;
    bool notable;        /* beside the time of all operations */
    int64_t uncaught_ns; /* blocked in waits of no known kind, which may have been for locks too */
};

/* Each gives NULL when there was no waiting for a lock. This is of the whole profile, */
const struct dfp_contention *dfp_contention_of(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                               uint32_t limit);
/* this of a row's own time, or unless `own` with its descendants', */
const struct dfp_contention *dfp_row_contention(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                                uint32_t row, bool own, uint32_t limit);
/* and this of some calls with their descendants. */
const struct dfp_contention *dfp_calls_contention(struct dfp_arena *arena, const struct dfp_rollup *rollup,
                                                  const uint32_t *scopes, uint32_t count, uint32_t limit);

/* Each thread of the cycle waits for a lock that the next one holds, and the last for one of the first's. */
struct dfp_deadlock {
    int64_t start_ns, duration_ns;
    bool lasted; /* until the threads or the profile ended; otherwise a wait gave up */
    dfp_lock_chain cycle;
};

typedef DFP_ARRAY(struct dfp_deadlock) dfp_deadlocks;

/* The longest for each set of threads, in order of time. */
dfp_deadlocks dfp_deadlocks_of(struct dfp_arena *arena, const struct dfp_rollup *rollup);
