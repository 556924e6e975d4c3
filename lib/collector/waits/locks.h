/* The table of locks that threads wait for: what each is called, and who waits for it now. */
#pragma once

#include "collector/waits/futex.h"

#include <sys/queue.h>

struct dfp_waiter;
struct dfp_waits;

/* A time in which one thread held a lock, in one scope. */
struct dfp_held_stretch {
    uint64_t from_ns, to_ns;
    uint32_t labels;
};

struct dfp_lock {
    uint32_t name;   /* text */
    uint64_t layout; /* of the space in which it was named */
    bool shared;     /* between processes */
    TAILQ_HEAD(, dfp_waiter) waiters;
    TAILQ_ENTRY(dfp_lock) link; /* among the contended, while it has waiters */

    /* holders.c */
    bool has_strangers; /* threads outside the capture use it, and their wake-ups cannot be seen */
    uint64_t turn_ns;   /* when the present turn began; DFP_NEVER once a look has been taken in it */
    uint64_t laid_ns;   /* `stretches` will get nothing before this */
    struct dfp_hold {
        pid_t pid, tid; /* 0 with no known holder */
        struct dfp_live_scope *scope;
        uint64_t seen_ns;
        bool wakes;
    } hold;
    DFP_ARRAY(struct dfp_held_stretch) stretches; /* in order of time */
};

struct dfp_locks {
    DFP_ARRAY(struct dfp_lock *) all;
    struct dfp_map by_address, by_file; /* places, plus one */
    TAILQ_HEAD(, dfp_lock) contended;
    uint32_t names_made;
    struct dfp_futex_code code;
};

void dfp_locks_deinit(struct dfp_locks *locks);
/* Finds or adds it. The pointer lasts until dfp_locks_trim, or for as long as the lock has waiters. */
struct dfp_lock *dfp_lock_at(struct dfp_waits *w, const struct dfp_live_thread *thread,
                             struct dfp_futex futex);
/* Forgets locks that have no waiters, once there are many more than threads. */
void dfp_locks_trim(struct dfp_locks *locks, uint32_t threads);
/* The thread that a lock's owner field names, when that is certain; else NULL. */
struct dfp_live_thread *dfp_lock_owner(struct dfp_waits *w, const struct dfp_lock *lock,
                                       const struct dfp_live_thread *waiting, pid_t inner_tid);
