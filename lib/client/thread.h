/* What the client keeps for a thread that makes markers. It is mapped, never freed, and used again by a later
 * thread, so any thread may look at it. */
#pragma once

#include "client/member.h"
#include "dfprof.h"
#include "wire/request.h"

/* On a thread's stack of scopes: one that was begun or entered there, and is not yet ended or left. */
struct dfp_scope_entry {
    df_scope scope;
    df_scope parent; /* DFP_ENTERED for an entered one */
};

#define DFP_ENTERED UINT64_MAX

/* A name that the collector has been told. Its address proves nothing unless it is a constant's, so that of
 * any other is not kept, and its text is compared. */
struct dfp_known_name {
    void *site; /* NULL when the slot is empty, or the text too long for it */
    const char *constant;
    char text[48];
};

struct dfp_thread_state {
    uint64_t capture; /* the gate's value while the rest is good; never 0 */
    _Atomic bool busy;
    uint32_t depth;
    uint64_t fast_until; /* a begin needs no look at the ring's tail until the head is here */
    df_scope next_scope;
    struct dfp_producer producer; /* no ring when none could be had */

    df_scope last_lost;
    df_scope forked_under;
    uint64_t forked_capture;
    _Atomic int64_t open_detached;

    _Atomic bool taken;
    struct dfp_thread_state *next;

    /* A queue of this thread's scopes that others have ended. A sender takes a place and then fills it, so
     * the owner reads up to the first 0. */
    _Atomic uint32_t ended_sent, ended_read;
    _Atomic df_scope ended[DFP_DEPTH_LIMIT];

    char error[sizeof((struct dfp_reply *)0)->message];
    struct dfp_known_name names[DFP_NAME_SLOTS];
    struct dfp_scope_entry stack[DFP_DEPTH_LIMIT + 1]; /* from 1; stack[0] is the scope of a fork, or none */
};

extern DFP_THREAD_LOCAL struct dfp_thread_state *dfp_self DFP_HIDDEN;

static inline bool dfp_thread_is_current(const struct dfp_thread_state *t)
{
    return t->capture == (dfp_gate() & atomic_load_explicit(&dfp_fork_guard.mask, memory_order_relaxed));
}

/* Busy comes before the look at the gate, as dfp_threads_await_idle expects. */
static inline bool dfp_thread_try_hold(struct dfp_thread_state *t)
{
    if (!t || atomic_load_explicit(&t->busy, memory_order_relaxed))
        return false;
    atomic_store_explicit(&t->busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (dfp_thread_is_current(t))
        return true;
    atomic_store_explicit(&t->busy, false, memory_order_relaxed);
    return false;
}

static inline void dfp_thread_release(struct dfp_thread_state *t)
{
    if (t)
        atomic_store_explicit(&t->busy, false, memory_order_release);
}

/* This thread's state, made on first use; NULL when there is no memory. */
struct dfp_thread_state *dfp_thread_state(void);
/* For the calling thread, while it is busy. The second is for one that has no ring. */
void dfp_thread_enter_capture(struct dfp_thread_state *t, uint64_t capture);
void dfp_thread_open_ring(struct dfp_thread_state *t);
/* The thread of this process that began a scope in this capture, or NULL. */
struct dfp_thread_state *dfp_thread_of(df_scope scope);

/* ---- The stack of scopes ---- */

static inline void dfp_stack_push(struct dfp_thread_state *t, df_scope scope, df_scope parent)
{
    t->stack[++t->depth] = (struct dfp_scope_entry){scope, parent};
}

/* The place of a scope's latest entry, or 0. */
uint32_t dfp_stack_find(const struct dfp_thread_state *t, df_scope scope, bool entered);
void dfp_stack_remove(struct dfp_thread_state *t, uint32_t from, uint32_t past);
/* Takes off a scope, and the phases that its end closes. */
void dfp_stack_remove_ended(struct dfp_thread_state *t, df_scope scope);
/* From another thread, which has ended one of the owner's scopes. */
void dfp_stack_tell_ended(struct dfp_thread_state *owner, df_scope scope);
/* Takes off what others have ended, and gives the current scope. */
df_scope dfp_stack_top(struct dfp_thread_state *t);

/* ---- All threads ---- */

void dfp_threads_init(void);
/* `alone`: the caller is the thread that forked, so every other state is free. */
void dfp_threads_forked(bool alone);
uint64_t dfp_threads_unused_serial(void);
/* After the gate has closed: false when some thread stays inside a marker. */
bool dfp_threads_await_idle(void);
