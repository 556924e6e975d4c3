/* What the files that measure waits share. */
#pragma once

#include "collector/collector.h"
#include "sampler/syscalls.h"

#include <sys/queue.h>

enum dfp_wait_state {
    DFP_RUNNING,
    DFP_RUNNABLE,
    DFP_BLOCKED,
    DFP_UNSEEN, /* running or blocked since its clock: its next switch, or a look at it, will tell */
};

/* Where a thread was seen waiting. */
struct dfp_wait_place {
    bool known;
    uint64_t from_ns, to_ns; /* the look took this long; it holds for a wait that spans both */
    uint32_t syscall, kind;  /* text, or 0 */
    uint32_t root, flags;    /* as in a sample's job */
    dfp_u32_array locations;
};

/* A thread's account, where there are no switch records. */
struct dfp_wait_account {
    uint64_t read_ns, running_ns, runnable_ns, turns; /* the latest reading */
    bool blocked, unpaid;                             /* at that reading; it has yet to be turned into rows */
    int64_t owed_blocked_ns, owed_runnable_ns;
    uint64_t paid_to_ns;            /* the end of its latest row */
    uint64_t growing_ns;            /* the length of a blocked row that ends there, and is not yet written */
    struct dfp_wait_place previous; /* that row's */
};

enum dfp_thread_file { DFP_SYSCALL_FILE, DFP_SCHEDSTAT_FILE, DFP_THREAD_FILES };

struct dfp_waiter {
    struct dfp_live_thread *thread;
    enum dfp_wait_state state;
    uint64_t since_ns;
    struct dfp_wait_place caught;
    uint64_t awake_from_ns, awake_to_ns; /* a look that found it not blocked */
    struct dfp_catch_queue *queue;       /* while it is in one */
    TAILQ_ENTRY(dfp_waiter) link;
    int files[DFP_THREAD_FILES]; /* those that are kept open, else -1 */
    struct dfp_wait_account account;

    /* With privilege. */
    struct dfp_wait_place at_switch; /* known from just before a switch out, until the switch in */
    uint32_t successor, waker;       /* text, or 0 */
    bool woken_early;                /* between the two records of a switch out */
    uint64_t outer_tid;
};

TAILQ_HEAD(dfp_catch_queue, dfp_waiter);

struct dfp_waiting {
    bool polled;                     /* there are no switch records */
    struct dfp_kernel_waits *kernel; /* with privilege */
    uint32_t blocked_series, runnable_series;
    uint32_t no_stack, syscall_key, kind_key, waker_key, preempted_key, kinds[DFP_WAIT_KIND_COUNT]; /* text */

    int timer;
    uint64_t polled_ns, pause_ns;

    struct dfp_catch_queue queues[2]; /* waits with no stack, oldest first: in a scope, and in none */
    int64_t credit_ns;                /* for catching stacks */
    uint64_t missed_ns; /* in waits that faster polling could have caught, since the last poll */
    long files_left;
    struct dfp_buffer stack;
};

/* ---- waits.c ---- */

/* Writes a wait of the thread's present scope. `place` may be NULL. */
void dfp_emit_wait(struct dfp_collector *c, struct dfp_live_thread *thread, enum dfp_wait_state state,
                   uint64_t from_ns, uint64_t to_ns, const struct dfp_wait_place *place);

void dfp_place_set_stack(struct dfp_wait_place *place, const struct dfp_sample_job *row,
                         const uint32_t *locations);
void dfp_waiter_woken(struct dfp_collector *c, struct dfp_waiter *waiter, uint32_t waker, uint64_t time_ns);

/* ---- wait_kernel.c: with privilege ---- */

/* Adds its events to the plan. */
struct dfp_kernel_waits *dfp_kernel_waits_open(struct dfp_perf_plan *plan);
void dfp_kernel_waits_close(struct dfp_kernel_waits *kernel);
void dfp_kernel_waits_start(struct dfp_collector *c);
void dfp_kernel_waits_take(struct dfp_collector *c, struct dfp_live_thread *thread,
                           const struct dfp_event *event);
void dfp_kernel_waits_forget(struct dfp_kernel_waits *kernel, const struct dfp_waiter *waiter);
/* The first pauses its events when switches come too fast, and the second ends a pause that is due to. */
void dfp_kernel_waits_count_switch(struct dfp_collector *c, uint64_t time_ns);
void dfp_kernel_waits_resume(struct dfp_collector *c);

/* ---- wait_catch.c: a blocked thread, seen through /proc ---- */

/* As dfp_proc_read, for a file that is read often. */
int dfp_read_thread_file(struct dfp_waiting *w, struct dfp_waiter *waiter, enum dfp_thread_file file,
                         char *text, size_t room);
/* Whether the thread is blocked. If so, replaces waiter->caught, which may have no locations. */
bool dfp_catch(struct dfp_collector *c, struct dfp_waiter *waiter);

/* ---- wait_accounts.c: the coarser split, with no switch records ---- */

/* Reads every thread's account, and gives the pause before the next reading. */
uint64_t dfp_accounts_read(struct dfp_collector *c);
void dfp_account_settle(struct dfp_collector *c, struct dfp_waiter *waiter, uint64_t time_ns);
