/* What the files that measure waits share: the state of each thread, and the writing of a wait. */
#pragma once

#include "collector/python/python.h"
#include "collector/samples/samples.h"
#include "collector/waits/holders.h"
#include "profile/waits.h"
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
    uint64_t from_ns, to_ns;     /* the look took this long; it holds for a wait that spans both */
    uint32_t syscall, kind;      /* text, or 0 */
    uint32_t target_key, target; /* text: the label that names its lock, file or socket; or 0 */
    struct dfp_futex futex;
    uint32_t holder;      /* labels; only where there are no switch records */
    uint32_t root, flags; /* as in a sample's job */
    dfp_u32_array locations;
    uint32_t kernel_depth; /* how many of those are the kernel's */
    bool lacks_target;     /* a look could name its descriptor */
    bool has_python,
        lacks_python; /* its Python frames were added; it is in an interpreter, and a look could add them */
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
    size_t stack_bytes;          /* the most that a catch has needed; 0 before the first */
    struct dfp_wait_account account;

    /* While it is known to wait for a lock that records its owner. */
    struct dfp_lock *lock;
    struct dfp_futex futex;
    uint64_t joined_ns;
    TAILQ_ENTRY(dfp_waiter) lock_link;
    pid_t inner_tid; /* in its own pid namespace; 0 until it is needed */
    bool in_inner_namespace;

    /* With privilege. */
    struct dfp_wait_place at_switch; /* known from just before a switch out, until the switch in */
    uint32_t successor, waker;       /* text, or 0 */
    bool woken_early;                /* between the two records of a switch out */
    uint64_t outer_tid;
};

TAILQ_HEAD(dfp_catch_queue, dfp_waiter);

struct dfp_waits {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_stacks *stacks;
    struct dfp_samples *samples;
    struct dfp_python *python;

    bool polled;                     /* there are no switch records */
    struct dfp_kernel_waits *kernel; /* with privilege */
    uint32_t blocked_series, runnable_series;
    uint32_t futex, no_stack, syscall_key, kind_key, waker_key, preempted_key, object_key, lock_key, file_key,
        socket_key, kinds[DFP_WAIT_KIND_COUNT], objects[DFP_FUTEX_OBJECTS]; /* text */

    struct dfp_locks locks;
    struct dfp_holders holders;
    uint32_t files_named;
    uint64_t sockets_paid_ns; /* the budget for looking up sockets is spent until then */

    int timer;
    uint64_t polled_ns, pause_ns;

    struct dfp_catch_queue queues[2]; /* waits with no stack, oldest first: in a scope, and in none */
    int64_t credit_ns;                /* for catching stacks */
    uint64_t missed_ns; /* in waits that faster polling could have caught, since the last poll */
    double lately_missed_ns, lately_queued_ns; /* the same, and in caught waits for locks; both fade */
    long files_left;
    struct dfp_buffer stack;
};

/* Writes a wait of the thread's present scope. `place` may be NULL. */
void dfp_emit_wait(struct dfp_waits *w, struct dfp_live_thread *thread, enum dfp_wait_state state,
                   uint64_t from_ns, uint64_t to_ns, const struct dfp_wait_place *place);

void dfp_place_set_stack(struct dfp_wait_place *place, const struct dfp_sample_job *row,
                         const uint32_t *locations);
/* For a thread in futex(2) with these registers. Its native stack must be the one that was unwound last. */
void dfp_place_set_futex(struct dfp_waits *w, const struct dfp_live_thread *thread,
                         struct dfp_wait_place *place, const uint64_t *registers);
