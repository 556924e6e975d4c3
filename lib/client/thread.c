#include "client/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#define NO_CAPTURE UINT64_MAX

DFP_THREAD_LOCAL struct dfp_thread_state *dfp_self;

static struct dfp_thread_state *_Atomic all_states;
static struct dfp_thread_state *_Atomic states_by_ring[DFP_RINGS];
static _Atomic uint64_t unused_serial = 1; /* above the handles that states made in their earlier rings */
static pthread_key_t exit_key;
static _Atomic bool has_exit_key;

#define each_state(t) for (struct dfp_thread_state *t = all_states; t; t = t->next)

static void on_thread_exit(void *state)
{
    struct dfp_thread_state *t = state;

    if (dfp_thread_try_hold(t) && t->producer.ring) {
        *dfp_producer_next(&t->producer) = dfp_record_header(DFP_RECORD_EXIT, 0, dfp_ticks());
        dfp_producer_publish(&t->producer, 1);
    }
    dfp_self = NULL;
    t->capture = t->forked_capture = NO_CAPTURE;
    t->error[0] = '\0';
    dfp_thread_release(t);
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
        mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (t == MAP_FAILED)
        return NULL;
    t->capture = t->forked_capture = NO_CAPTURE;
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

static void enter_capture(struct dfp_thread_state *t, uint64_t capture)
{
    df_scope forked_under = t->forked_capture == capture ? t->forked_under : 0;

    retire_serials(t);
    t->producer = (struct dfp_producer){0};
    t->easy_until = t->last_lost = t->depth = 0;
    t->open_detached = 0;
    t->stays[0] = (struct dfp_stay){forked_under, DFP_ENTERED};
    for (size_t i = 0; i < DFP_NAME_SLOTS && t->next_scope; i++)
        t->names[i].site = NULL;

    int ring = dfp_open_ring(&t->producer, (struct dfp_introduction){.forked_under = forked_under});
    if (ring >= 0) {
        t->next_scope = (uint64_t)ring << DFP_SERIAL_BITS | t->producer.ring->producer.first_serial;
        states_by_ring[ring] = t;
    }
    t->capture = capture;
}

struct dfp_thread_state *dfp_thread_hold(void)
{
    struct dfp_thread_state *t = dfp_self;

    if (dfp_thread_try_hold(t))
        return t;
    if (t && t->busy) { /* a signal handler has interrupted a marker, which keeps the ring mapped */
        if (t->capture == dfp_gate() && t->producer.ring)
            dfp_producer_count(&t->producer, DFP_LOSS_LOST, 1);
        return NULL;
    }

    int saved_errno = errno;
    if (dfp_gate() == DFP_GATE_INVITED)
        dfp_accept_invitation();
    t = dfp_gate() >= DFP_GATE_FIRST_CAPTURE ? dfp_thread_state() : NULL;
    if (t) {
        t->busy = true;
        uint64_t capture = dfp_gate();
        if (capture < DFP_GATE_FIRST_CAPTURE) {
            dfp_thread_release(t);
            t = NULL;
        } else if (capture != t->capture) {
            enter_capture(t, capture);
        }
    }
    errno = saved_errno;
    return t;
}

struct dfp_thread_state *dfp_thread_of(df_scope scope)
{
    return states_by_ring[dfp_handle_ring(scope)];
}

void dfp_threads_forked(void)
{
    struct dfp_thread_state *self = dfp_self;

    if (self && self->capture == dfp_gate()) {
        self->forked_under = dfp_current();
        self->forked_capture = self->capture;
    }
    each_state (t) {
        t->capture = NO_CAPTURE;
        if (t != self) {
            t->forked_capture = NO_CAPTURE;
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
    const struct timespec pause = dfp_timespec(50 * DFP_US);
    uint64_t give_up_ns = dfp_now_ns() + 500 * DFP_MS;
    bool paused = false;

    each_state (t) {
        while (t != dfp_self && t->taken && (!paused || t->busy)) {
            if (dfp_now_ns() > give_up_ns)
                return false;
            paused |= nanosleep(&pause, NULL) == 0;
        }
    }
    return !dfp_self || !dfp_self->busy;
}
