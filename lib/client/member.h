/* This process as a member of a capture: the state that all parts of the client read.
 *
 * The client runs inside the host. It never exits or aborts, and prints only when there is no caller to tell.
 * Once a capture has started, it makes no system call but futex, mmap, munmap, madvise and clock_gettime
 * unless the collector has just cleared the thread: see mailbox.h. */
#pragma once

#include "base/clock.h"
#include "client/x86_64.h"
#include "wire/rendezvous.h"

#define DFP_HIDDEN __attribute__((visibility("hidden")))
/* The other models may allocate, and so are safe neither in a marker nor in a signal handler. */
#define DFP_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Changed only under the lock while the gate is closed, or by the one thread of a forked child. */
struct dfp_member {
    bool ticks_are_tsc;
    bool forked;    /* this process still runs its parent's program */
    bool wipes;     /* the kernel clears dfp_fork_guard in a child */
    bool nested;    /* in a pid namespace below the collector's */
    pid_t pid;      /* in its own namespace */
    uint32_t forks; /* between the program's start and this process */
    const struct dfp_control *control;
    struct dfp_mailbox *mailbox;
    uint64_t image;        /* as in dfp_introduction: the time at which it joined, or was forked */
    uint64_t first_serial; /* above every handle of earlier captures */
    uint64_t clock_offset; /* from this time namespace's clock to the collector's */
};

/* A child has none of its parent's rings, and _Fork() and clone() run no fork handler. So the kernel clears
 * this page in a child, which keeps markers off their fast path until the fork has been dealt with. */
struct dfp_fork_guard {
    _Alignas(DFP_PAGE_BYTES) _Atomic uint64_t mask; /* all ones, or 0 in such a child */
    _Atomic bool noticed;
};

extern struct dfp_member dfp_member DFP_HIDDEN;
extern struct dfp_fork_guard dfp_fork_guard DFP_HIDDEN;
extern struct dfp_rendezvous dfp_rendezvous DFP_HIDDEN;

/* Pairs with the store in dfp_join, after which dfp_member may be read. */
static inline uint64_t dfp_gate(void)
{
    return atomic_load_explicit(&dfp_rendezvous.gate, memory_order_acquire);
}

static inline bool dfp_has_joined(void)
{
    return dfp_gate() >= DFP_GATE_FIRST_CAPTURE;
}

static inline uint64_t dfp_ticks(void)
{
    return __builtin_expect(dfp_member.ticks_are_tsc, 1) ? dfp_tsc() : dfp_now_ns() + dfp_member.clock_offset;
}

/* Never earlier than the load that brought a handle from another thread. */
static inline uint64_t dfp_ordered_ticks(void)
{
    return dfp_member.ticks_are_tsc ? dfp_ordered_tsc() : dfp_ticks();
}

void dfp_member_init(void);
/* In a child, before anything else. `by_handler` is false when glibc does not know of the fork. */
void dfp_member_forked(bool by_handler);
/* gettid(), with no system call. */
pid_t dfp_own_tid(void);

/* The lock covers joining, leaving and requests. It also holds off cancellation, and keeps errno. */
void dfp_lock(void);
bool dfp_try_lock(void);
void dfp_unlock(void);
/* True for a signal handler that has interrupted the holder, and calls exit(). */
bool dfp_holds_lock(void);
