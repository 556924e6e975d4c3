/* What the client keeps for a thread that makes markers. It is mapped, never freed, and used again by a later
 * thread, so any thread may look at it. */
#pragma once

#include "client/member.h"
#include "dfprof.h"
#include "wire/request.h"
#include "wire/sums.h"

#define dfp_likely(condition) __builtin_expect(!!(condition), 1)
#define dfp_unlikely(condition) __builtin_expect(!!(condition), 0)

/* On a thread's stack of scopes: one that was begun or entered there, and is not yet ended or left. */
struct dfp_scope_entry {
    df_scope scope;
    df_scope parent; /* DFP_ENTERED for an entered one */
};

#define DFP_ENTERED UINT64_MAX

/* A name that the collector has been told. Its address proves nothing unless it is a constant's, so that of
 * any other is not kept, and its text is compared. */
struct dfp_known_name {
    void *site;           /* NULL when the slot is empty, or the text too long for it */
    const char *constant; /* or `text`, which is no name's address */
    char text[48];
};

/* A name is sent once, and from then on goes by its slot. */
static inline uint32_t dfp_name_slot(const char *name, void *site)
{
    return (uint32_t)((uintptr_t)name * 8 + (uintptr_t)site) * 0x9e3779b1u >> 24;
}

static inline bool dfp_is_known_name(const struct dfp_known_name *known, const char *name, void *site)
{
    return known->site == site && (known->constant == name ||
                                   (name && known->constant == known->text && !strcmp(known->text, name)));
}

static inline bool dfp_is_known_constant(const struct dfp_known_name *known, const char *name, void *site)
{
    return dfp_likely(known->site == site) && dfp_likely(known->constant == name);
}

/* The thread's latest stretch of sums: see wire/sums.h. */
struct dfp_sums {
    struct dfp_sum_header *header; /* NULL once the thread knows that it is closed */
    uint64_t word, ticks;          /* as of the latest commit */
    uint64_t long_ticks;           /* an interval between markers that is worth telling of */
    uint64_t first_ticks, first_head, retry_head;
    bool goes_on;                /* its scopes came so fast that the next one opens at once */
    uint32_t depth, outer_depth; /* its open scopes; the thread's others */
    uint32_t entries, intervals;
    bool sampled; /* since the latest begin or end */
};

/* What a name's slot was last used for in the stretch. These are places of its records. */
struct dfp_summed_name {
    uint32_t text;
    uint32_t path, parent; /* the first is 0 unless the slot's known name is a constant, and was the one */
    bool is_operation;
};

enum { DFP_SUM_INDEX_SLOTS = 4096 };

#define DFP_NO_CAPTURE UINT64_MAX

struct dfp_thread_state {
    uint64_t capture;      /* the gate's value while the rest is good; never 0 */
    uint64_t fast_capture; /* the same, but only while ticks are the counter's and no stretch is open */
    _Atomic bool busy;
    bool pressed; /* the ring was nearly full at the latest look */
    uint32_t depth;
    uint64_t fast_until; /* a begin needs no look at the ring's tail until the head is here */
    df_scope next_scope;
    struct dfp_producer producer; /* no ring when none could be had */

    struct dfp_sums sums;
    df_scope last_lost;
    df_scope forked_under;
    uint64_t forked_capture;
    _Atomic int64_t open_detached;

    /* For other threads, which may have to close the stretch. The first is 0 with none, and is set last. */
    _Alignas(64) _Atomic df_scope first_summed;
    _Atomic uint64_t summing_capture;
    struct dfp_ring *_Atomic summing_ring;

    _Atomic bool taken;
    struct dfp_thread_state *next;

    /* A queue of this thread's scopes that others have ended. A sender takes a place and then fills it, so
     * the owner reads up to the first 0. */
    _Atomic uint32_t ended_sent, ended_read;
    _Atomic df_scope ended[DFP_DEPTH_LIMIT];

    char error[sizeof((struct dfp_reply *)0)->message];
    struct dfp_known_name names[DFP_NAME_SLOTS];
    struct dfp_scope_entry stack[DFP_DEPTH_LIMIT + 1]; /* from 1; stack[0] is the scope of a fork, or none */
    uint32_t sum_index[DFP_SUM_INDEX_SLOTS];           /* places of the stretch's records */
    struct dfp_summed_name sum_names[DFP_NAME_SLOTS];
};

extern DFP_THREAD_LOCAL struct dfp_thread_state *dfp_self DFP_HIDDEN;

/* Only a fork changes the mask, and only in the thread that made it, so a plain load will do. */
static inline uint64_t dfp_running_capture(void)
{
    return dfp_gate() & *(const uint64_t *)&dfp_fork_guard.mask;
}

static inline bool dfp_thread_is_current(const struct dfp_thread_state *t)
{
    return t->capture == dfp_running_capture();
}

/* Busy comes before the look at the gate, as dfp_threads_await_idle expects. No other thread changes it. */
static inline bool dfp_thread_try_hold_if(struct dfp_thread_state *t, bool fast)
{
    if (dfp_unlikely(!t) || dfp_unlikely(*(const bool *)&t->busy))
        return false;
    atomic_store_explicit(&t->busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    uint64_t running = dfp_running_capture();
    if (dfp_likely(running == (fast ? t->fast_capture : t->capture)))
        return true;
    atomic_store_explicit(&t->busy, false, memory_order_relaxed);
    return false;
}

static inline bool dfp_thread_try_hold(struct dfp_thread_state *t)
{
    return dfp_thread_try_hold_if(t, false);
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

/* Closes the thread's stretch of sums, if one is open. It comes before any record that changes the stack. */
void dfp_sums_close(struct dfp_thread_state *t);
/* Closes any stretch that a scope was begun in, so that the collector knows it by the next record. */
void dfp_sums_close_around(const struct dfp_thread_state *t, df_scope scope);

/* ---- The stack of scopes ---- */

static inline void dfp_stack_push(struct dfp_thread_state *t, df_scope scope, df_scope parent)
{
    struct dfp_scope_entry *top = &t->stack[t->depth] + 1;

    top->scope = scope;
    t->depth++;
    atomic_signal_fence(memory_order_release); /* two stores cost less than packing both into a vector */
    top->parent = parent;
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
/* Before a fork, so that the collector knows the scope that the child will work under. */
void dfp_threads_prepare_fork(void);
/* `alone`: the caller is the thread that forked, so every other state is free. */
void dfp_threads_forked(bool alone);
uint64_t dfp_threads_unused_serial(void);
/* After the gate has closed: false when some thread stays inside a marker. */
bool dfp_threads_await_idle(void);
