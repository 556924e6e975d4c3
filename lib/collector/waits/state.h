/* What the files that measure waits share: the state of each thread, of each lock, and of the whole. */
#pragma once

#include "collector/python/python.h"
#include "collector/samples/samples.h"
#include "collector/waits/futex.h"
#include "profile/waits.h"
#include "sampler/order.h"
#include "sampler/syscalls.h"

#include <sys/queue.h>

/* ---- Locks ---- */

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

enum { DFP_UNCAUGHT_KEPT = 256, DFP_HOLDER_DEPTH = 16 };

struct dfp_look {
    uint64_t from_ns, to_ns;
    struct dfp_lock *lock;
    struct dfp_futex_owner owner;
};

struct dfp_holders {
    struct dfp_feed feed;
    struct dfp_waits *waits;
    DFP_ARRAY(struct dfp_look) looks;
    uint32_t looks_taken;
    uint64_t contended_ns; /* when a thread last began to wait for a lock that records its owner */
    uint64_t long_hold_ns; /* when one holder last kept others waiting for milliseconds */

    struct dfp_uncaught_wait {
        uint64_t from_ns, to_ns;
        pid_t pid, tid;
    } uncaught[DFP_UNCAUGHT_KEPT]; /* the latest, as a ring */
    uint64_t uncaught_count;

    uint32_t pid_key, tid_key, scope_keys[DFP_HOLDER_DEPTH]; /* text */
};

/* ---- Threads ---- */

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
    bool has_just_run, told_of_misses;
    int64_t owed_blocked_ns, owed_runnable_ns;
    uint64_t turns_when_paid, settled_ns;
    struct dfp_wait_growth {
        int64_t blocked_ns;
        uint64_t turns;
    } in_scope;                     /* since blocked time was last paid, and the scope last changed */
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
    uint32_t files_named, sockets_named;
    uint64_t sockets_paid_ns; /* the budget for looking up sockets is spent until then */

    int timer;
    uint64_t polled_ns, pause_ns;

    struct dfp_catch_queue queues[2]; /* waits with no stack, oldest first: in a scope, and in none */
    int64_t credit_ns;                /* for catching stacks */
    uint64_t missed_ns; /* in waits that faster polling could have caught, since the last poll */
    double lately_missed_ns, lately_queued_ns; /* the same, and in caught waits for locks; both fade */
    uint64_t poll_cost_ns;                     /* a running mean */
    long files_left;
    struct dfp_buffer stack;
};
