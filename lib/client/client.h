/* What the parts of the client share. All of it runs inside the host: it never exits or aborts, and prints
 * only when there is no caller to tell. */
#pragma once

#include "base/clock.h"
#include "dfprof.h"
#include "wire/rendezvous.h"
#include "wire/request.h"

#include <x86intrin.h>

#define DFP_HIDDEN __attribute__((visibility("hidden")))
/* The other models may allocate, and so are safe neither in a marker nor in a signal handler. */
#define DFP_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* ---- copies.c ---- */

/* What the leading copy does for the others. It only grows, at the end. */
struct dfp_entries {
    size_t size;
    void (*lead)(bool preloaded);
    int (*start)(const struct df_options *options);
    int (*stop)(void);
    int (*profile_begin)(const char *name, const struct df_options *options, df_scope *operation, void *site);
    int (*profile_end)(df_scope operation);
    const char *(*last_error)(void);
    df_scope (*begin)(unsigned record, df_scope parent, const char *name, uint64_t flags, void *site);
    void (*end)(df_scope scope);
    df_scope (*current)(void);
    void (*enter)(df_scope scope);
    void (*leave)(df_scope scope);
    void (*note)(unsigned record, df_scope scope, const char *key, const char *value, int64_t amount);
};

extern struct dfp_rendezvous dfp_rendezvous DFP_HIDDEN;
extern const bool dfp_is_preload DFP_HIDDEN __attribute__((weak));

/* The entries of the copy that leads, which may be this one. */
const struct dfp_entries *dfp_leader(void);

static inline uint64_t dfp_gate(void)
{
    return atomic_load_explicit(&dfp_rendezvous.gate, memory_order_acquire);
}

/* ---- membership.c: the capture that this process is in ---- */

struct dfp_membership {
    struct dfp_shared shared;
    bool ticks_are_tsc, forked;
    uint64_t image;
    uint64_t first_serial; /* above every handle of earlier captures */
};

extern struct dfp_membership dfp_member DFP_HIDDEN;

/* The lock covers joining, leaving and requests. It also holds off cancellation, and keeps errno. */
void dfp_lock(void);
void dfp_unlock(void);
/* True for a signal handler that has interrupted the holder, and calls exit(). */
bool dfp_holds_lock(void);

/* 0 or -errno. */
int dfp_join(struct dfp_address address);
bool dfp_in_capture(void);
void dfp_part(void);
/* Joins the capture of a collector that has attached, unless that would mean waiting. */
void dfp_accept_invitation(void);
void dfp_membership_forked(void);
/* Claims a ring for the calling thread and starts producing; its index, or -errno. */
int dfp_open_ring(struct dfp_producer *producer, struct dfp_introduction introduction);

static inline uint64_t dfp_ticks(void)
{
    return __builtin_expect(dfp_member.ticks_are_tsc, 1) ? __rdtsc() : dfp_now_ns();
}

/* Never earlier than the load that brought a handle from another thread. */
static inline uint64_t dfp_ordered_ticks(void)
{
    unsigned cpu;
    return dfp_member.ticks_are_tsc ? __rdtscp(&cpu) : dfp_now_ns();
}

/* ---- captures.c ---- */

void dfp_lead(bool preloaded);
int dfp_start(const struct df_options *options);
int dfp_stop(void);
int dfp_profile_begin(const char *name, const struct df_options *options, df_scope *operation, void *site);
int dfp_profile_end(df_scope operation);
const char *dfp_last_error(void);

/* ---- markers.c ---- */

df_scope dfp_begin(unsigned record, df_scope parent, const char *name, uint64_t flags, void *site);
void dfp_end(df_scope scope);
df_scope dfp_current(void);
void dfp_enter(df_scope scope);
void dfp_leave(df_scope scope);
void dfp_note(unsigned record, df_scope scope, const char *key, const char *value, int64_t amount);

/* ---- timer.c: sampling from inside, where perf events are refused ---- */

/* Gives 0 or -errno. */
int dfp_timer_start(void);
/* False when a handler may still be using the shared memory. */
bool dfp_timer_stop(void);
void dfp_timer_forked(void);
