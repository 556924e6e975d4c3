/* What the client keeps for a thread that makes markers. It is mapped, never freed, and used again by a later
 * thread, so any thread may look at it. */
#pragma once

#include "client/client.h"

/* A scope that was begun or entered here, and is not yet ended or left. */
struct dfp_stay {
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
    uint64_t capture; /* the gate's value while `producer` is good */
    _Atomic bool busy;
    uint32_t depth;
    uint64_t easy_until; /* a begin needs no look at the ring's tail until the head is here */
    df_scope next_scope;
    struct dfp_producer producer; /* no ring when none could be had */

    df_scope last_lost;
    df_scope forked_under;
    uint64_t forked_capture;
    _Atomic int64_t open_detached;

    _Atomic bool taken;
    struct dfp_thread_state *next;

    /* Scopes of this thread that others have ended. */
    _Atomic uint32_t mail_sent, mail_read;
    _Atomic df_scope mail[DFP_DEPTH_LIMIT];

    char error[sizeof((struct dfp_reply *)0)->message];
    struct dfp_known_name names[DFP_NAME_SLOTS];
    struct dfp_stay stays[DFP_DEPTH_LIMIT + 1]; /* from 1; stays[0] is the scope of a fork, or none */
};

extern DFP_THREAD_LOCAL struct dfp_thread_state *dfp_self DFP_HIDDEN;

/* This thread's state, made on first use; NULL when there is no memory. */
struct dfp_thread_state *dfp_thread_state(void);

/* Marks the thread busy, with its ring for the running capture. NULL when there is no capture, or the marker
 * cannot be made, which is then counted. */
struct dfp_thread_state *dfp_thread_hold(void);

/* Busy comes before the look at the gate, as dfp_threads_await_idle expects. */
static inline bool dfp_thread_try_hold(struct dfp_thread_state *t)
{
    if (!t || atomic_load_explicit(&t->busy, memory_order_relaxed))
        return false;
    atomic_store_explicit(&t->busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (t->capture == dfp_gate())
        return true;
    atomic_store_explicit(&t->busy, false, memory_order_relaxed);
    return false;
}

static inline void dfp_thread_release(struct dfp_thread_state *t)
{
    if (t)
        atomic_store_explicit(&t->busy, false, memory_order_release);
}

/* The thread of this process that began a scope in this capture, or NULL. */
struct dfp_thread_state *dfp_thread_of(df_scope scope);

void dfp_threads_init(void);
void dfp_threads_forked(void);
uint64_t dfp_threads_unused_serial(void);
/* After the gate has closed: false when some thread stays inside a marker. */
bool dfp_threads_await_idle(void);
