#include "client/thread.h"

#include "client/rings.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum {
    SUMS_BACKOFF = 16, /* words of ordinary records, for each word of a stretch that saved none */
    /* A scope this often takes a whole core of the collector, which may be the host's. So a thread that has
     * had to sum goes on with it for as long as they come that fast. */
    FLOOD_TICKS = 384,
};

DFP_THREAD_LOCAL struct dfp_thread_state *dfp_self;

static struct dfp_thread_state *_Atomic all_states;
static struct dfp_thread_state *_Atomic states_by_ring[DFP_RINGS];
static _Atomic uint64_t unused_serial = 1; /* above the handles that states made in their earlier rings */
static pthread_key_t exit_key;
static _Atomic bool has_exit_key;

#define each_state(t) for (struct dfp_thread_state *t = all_states; t; t = t->next)

/* ---- Closing sums ---- */

static void allow_fast_path(struct dfp_thread_state *t)
{
    t->fast_capture = dfp_member.ticks_are_tsc ? t->capture : DFP_NO_CAPTURE;
}

void dfp_sums_close(struct dfp_thread_state *t)
{
    struct dfp_sums *s = &t->sums;

    if (!s->header)
        return;
    s->header->closed_as = t->producer.ring->sums = s->word | DFP_SUM_CLOSED;

    uint64_t head = t->producer.place.count, words = head - s->first_head;
    uint64_t scopes = t->next_scope - t->first_summed;
    s->retry_head = 2 * scopes < words ? head + SUMS_BACKOFF * words : 0;
    if (!s->retry_head) /* a short one, such as ends with the scope that it began in, says nothing of the rate
                         */
        s->goes_on = dfp_ticks() - s->first_ticks < scopes * FLOOD_TICKS;
    t->fast_until = 0;
    s->header = NULL;
    t->first_summed = s->depth = 0;
    allow_fast_path(t);
}

void dfp_sums_close_around(const struct dfp_thread_state *t, df_scope scope)
{
    const struct dfp_thread_state *owner = dfp_thread_of(scope);
    df_scope first = owner ? owner->first_summed : 0;

    /* The ring stays mapped for as long as we are in a marker of the same capture. */
    if (first && first <= scope && !(scope & (DFP_HANDLE_DEAD | DFP_HANDLE_DETACHED)) &&
        owner->summing_capture == t->capture)
        owner->summing_ring->sums |= DFP_SUM_CLOSED;
}

/* ---- The stack of scopes ---- */

uint32_t dfp_stack_find(const struct dfp_thread_state *t, df_scope scope, bool entered)
{
    uint32_t at = t->depth;

    while (at && (t->stack[at].scope != scope || (t->stack[at].parent == DFP_ENTERED) != entered))
        at--;
    return at;
}

void dfp_stack_remove(struct dfp_thread_state *t, uint32_t from, uint32_t past)
{
    memmove(t->stack + from, t->stack + past, (t->depth + 1 - past) * sizeof *t->stack);
    t->depth -= past - from;
}

void dfp_stack_remove_ended(struct dfp_thread_state *t, df_scope scope)
{
    uint32_t kept = 0;
    df_scope last_removed = scope;

    for (uint32_t at = 1; at <= t->depth; at++) {
        struct dfp_scope_entry entry = t->stack[at];
        if (entry.parent != DFP_ENTERED &&
            (entry.scope == scope || entry.parent == scope || entry.parent == last_removed))
            last_removed = entry.scope;
        else
            t->stack[++kept] = entry;
    }
    t->depth = kept;
}

void dfp_stack_tell_ended(struct dfp_thread_state *owner, df_scope scope)
{
    uint32_t sent = owner->ended_sent;

    while (sent - owner->ended_read < DFP_DEPTH_LIMIT) {
        if (atomic_compare_exchange_weak(&owner->ended_sent, &sent, sent + 1)) {
            owner->ended[sent % DFP_DEPTH_LIMIT] = scope;
            return;
        }
    }
}

df_scope dfp_stack_top(struct dfp_thread_state *t)
{
    for (df_scope ended; (ended = t->ended[t->ended_read % DFP_DEPTH_LIMIT]); t->ended_read++) {
        t->ended[t->ended_read % DFP_DEPTH_LIMIT] = 0;
        uint32_t at = dfp_stack_find(t, ended, false);
        if (at) {
            dfp_sums_close(t);
            dfp_stack_remove(t, at, at + 1);
        }
    }
    return t->stack[t->depth].scope;
}

/* ---- States ---- */

/* A host's ThreadSanitizer sees our calls of memcpy, but not how a state or a ring passes from a thread that
 * has ended to the next. */
void __tsan_release(void *address) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)
void __tsan_acquire(void *address) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)

static void leave_capture(struct dfp_thread_state *t)
{
    t->capture = t->fast_capture = DFP_NO_CAPTURE;
    t->sums = (struct dfp_sums){0};
    t->first_summed = 0;
}

static void on_thread_exit(void *state)
{
    struct dfp_thread_state *t = state;

    if (dfp_thread_try_hold(t) && t->producer.ring) {
        dfp_sums_close(t);
        *dfp_producer_next(&t->producer) = dfp_record_header(DFP_RECORD_EXIT, 0, dfp_ticks());
        dfp_producer_publish(&t->producer, 1);
    }
    dfp_self = NULL;
    leave_capture(t);
    t->forked_capture = DFP_NO_CAPTURE;
    t->error[0] = '\0';
    dfp_thread_release(t);
    if (__tsan_release)
        __tsan_release(&exit_key);
    t->taken = false;
}

void dfp_threads_init(void)
{
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static struct dfp_thread_state *take_state(void)
{
    each_state (t)
        if (!t->taken && !atomic_exchange(&t->taken, true))
            return t;

    struct dfp_thread_state *t =
        mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (t == MAP_FAILED)
        return NULL;
    t->capture = t->fast_capture = t->forked_capture = DFP_NO_CAPTURE;
    t->taken = true;
    t->next = all_states;
    while (!atomic_compare_exchange_weak(&all_states, &t->next, t))
        continue;
    return t;
}

struct dfp_thread_state *dfp_thread_state(void)
{
    if (!dfp_self && (dfp_self = take_state()) && has_exit_key)
        pthread_setspecific(exit_key, dfp_self);
    return dfp_self;
}

static void retire_serials(const struct dfp_thread_state *t)
{
    uint64_t past = dfp_handle_serial(t->next_scope), known = unused_serial;

    while (known < past && !atomic_compare_exchange_weak(&unused_serial, &known, past))
        continue;
}

void dfp_thread_open_ring(struct dfp_thread_state *t)
{
    int saved_errno = errno;
    df_scope first =
        dfp_open_ring(&t->producer, (struct dfp_introduction){.forked_under = t->stack[0].scope});

    if (__tsan_acquire)
        __tsan_acquire(&exit_key);
    if (first) {
        t->next_scope = first;
        states_by_ring[dfp_handle_ring(first)] = t;
    }
    errno = saved_errno;
}

void dfp_thread_enter_capture(struct dfp_thread_state *t, uint64_t capture)
{
    retire_serials(t);
    leave_capture(t);
    t->producer = (struct dfp_producer){0};
    t->fast_until = t->last_lost = t->depth = 0;
    t->open_detached = 0;
    t->stack[0] = (struct dfp_scope_entry){t->forked_capture == capture ? t->forked_under : 0, DFP_ENTERED};
    for (size_t i = 0; i < DFP_NAME_SLOTS && t->next_scope; i++)
        t->names[i].site = NULL;
    dfp_thread_open_ring(t);
    t->capture = capture;
    allow_fast_path(t);
}

struct dfp_thread_state *dfp_thread_of(df_scope scope)
{
    return states_by_ring[dfp_handle_ring(scope)];
}

void dfp_threads_prepare_fork(void)
{
    if (dfp_thread_try_hold(dfp_self)) {
        dfp_sums_close(dfp_self);
        dfp_thread_release(dfp_self);
    }
}

/* A fork that ran no handler may have come under a summed scope, which the collector will never know. A
 * marker that the fork has interrupted goes on with its stretch, in memory that nobody reads. */
void dfp_threads_forked(bool alone)
{
    struct dfp_thread_state *self = dfp_self;

    if (self && self->capture == dfp_gate()) {
        self->forked_under =
            self->busy || self->sums.header ? self->stack[self->depth].scope : dfp_stack_top(self);
        self->forked_under |= self->sums.depth ? DFP_HANDLE_DEAD : 0;
        self->forked_capture = self->capture;
    }
    each_state (t) {
        t->capture = t->fast_capture = DFP_NO_CAPTURE;
        t->first_summed = 0;
        if (alone && t != self) {
            t->forked_capture = DFP_NO_CAPTURE;
            t->taken = t->busy = false;
        }
    }
}

uint64_t dfp_threads_unused_serial(void)
{
    each_state (t)
        retire_serials(t);
    return unused_serial;
}

/* Markers have no fence between setting `busy` and reading the gate. The first pause stands in for it: a
 * store leaves its buffer within nanoseconds, and at once when its thread is interrupted. */
bool dfp_threads_await_idle(void)
{
    uint64_t give_up_ns = dfp_now_ns() + DFP_SECOND;
    bool paused = false;

    each_state (t) {
        while (t != dfp_self && t->taken && (!paused || t->busy)) {
            if (dfp_now_ns() > give_up_ns)
                return false;
            dfp_pause(50 * DFP_US);
            paused = true;
        }
    }
    return !dfp_self || !dfp_self->busy;
}
