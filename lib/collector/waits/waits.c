#include "collector/waits/waits.h"

#include "collector/waits/accounts.h"
#include "collector/waits/catch.h"
#include "collector/waits/holders.h"
#include "collector/waits/kernel.h"
#include "collector/waits/locks.h"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Polling speeds up while it misses waits that it could catch, and slows down while it does not. */
#define SHORTEST_PAUSE_NS (200 * DFP_US)
#define LONGEST_PAUSE_NS (5 * DFP_MS)
/* While locks are contended, a hold of 5 ms must get a look. Where queues are short, the waits for it are
 * shorter and must be caught too, so the pause falls to CHEAP_DIVISOR times the cost of a poll. */
#define CONTENDED_PAUSE_NS (3910 * DFP_US)
#define RECENT_NS (2 * DFP_SECOND)
#define CATCHABLE_NS (100 * DFP_US)
/* A poll at the longest pause, with a few catches, is free. More polls and more catches are paid from a
 * credit, which grows by a share of the time. Waking up costs more than all else in a poll. */
#define WAKING_NS (30 * DFP_US)
#define CREDIT_LIMIT_NS (40 * DFP_MS)
#define POLL_LIMIT_NS (2 * DFP_MS)
enum {
    FREE_CATCHES = 4,
    MOST_STRETCHES = 256,
    CREDIT_DIVISOR = 125,
    MISSED_DIVISOR = 20,
    MISSED_LOCKS_DIVISOR = 40,
    CHEAP_DIVISOR = 37
};

struct dfp_waits *dfp_waits_open(struct dfp_tasks *tasks, struct dfp_samples *samples,
                                 struct dfp_python *python)
{
    struct dfp_waits *w = dfp_alloc(1, sizeof *w);
    struct rlimit descriptors = {0};

    *w = (struct dfp_waits){.capture = tasks->capture,
                            .emitter = tasks->emitter,
                            .tasks = tasks,
                            .stacks = samples->stacks,
                            .samples = samples,
                            .python = python};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    w->files_left = (long)DFP_MIN(descriptors.rlim_cur / 4, 8192);
    w->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    w->pause_ns = DFP_MS;
    w->poll_cost_ns = WAKING_NS;
    w->credit_ns = CREDIT_LIMIT_NS;
    for (size_t i = 0; i < DFP_COUNT(w->queues); i++)
        TAILQ_INIT(&w->queues[i]);
    TAILQ_INIT(&w->locks.contended);
    return w;
}

void dfp_waits_close(struct dfp_waits *w)
{
    if (!w)
        return;
    close(w->timer);
    dfp_kernel_waits_close(w->kernel);
    dfp_locks_deinit(&w->locks);
    dfp_array_free(&w->holders.looks);
    dfp_buffer_free(&w->stack);
    free(w);
}

void dfp_waits_plan(struct dfp_waits *w, struct dfp_perf_plan *plan)
{
    plan->extras[DFP_CHANNEL_SWITCHES] = DFP_PERF_SWITCHES;
    if (plan->access.kernel)
        w->kernel = dfp_kernel_waits_open(plan);
}

void dfp_waits_start(struct dfp_waits *w, int epoll)
{
    w->polled = !w->capture->perf || dfp_perf_refusal(w->capture->perf, DFP_CHANNEL_SWITCHES);
    uint32_t flags = w->polled ? DFP_SERIES_ESTIMATE : 0;
    w->blocked_series = dfp_emit_weight(w->emitter, DFP_WEIGHT_BLOCKED, 1, flags);
    w->runnable_series = dfp_emit_weight(w->emitter, DFP_WEIGHT_RUNNABLE, 1, flags);
    w->futex = dfp_emit_text(w->emitter, "futex");
    w->no_stack = dfp_emit_text(w->emitter, DFP_NO_STACK_NAME);
    w->syscall_key = dfp_emit_text(w->emitter, "syscall");
    w->kind_key = dfp_emit_text(w->emitter, "kind");
    w->waker_key = dfp_emit_text(w->emitter, "waker");
    w->preempted_key = dfp_emit_text(w->emitter, "preempted_by");
    w->object_key = dfp_emit_text(w->emitter, DFP_LABEL_OBJECT);
    w->lock_key = dfp_emit_text(w->emitter, DFP_LABEL_LOCK);
    w->file_key = dfp_emit_text(w->emitter, DFP_LABEL_FILE);
    w->socket_key = dfp_emit_text(w->emitter, DFP_LABEL_SOCKET);
    for (int object = 0; object < DFP_FUTEX_OBJECTS; object++)
        w->objects[object] = dfp_emit_text(w->emitter, dfp_futex_object_names[object]);
    dfp_holders_start(w);
    for (int kind = 0; kind < DFP_WAIT_KIND_COUNT; kind++)
        w->kinds[kind] = dfp_emit_text(w->emitter, dfp_wait_kind_names[kind]);
    if (w->kernel && w->capture->perf)
        dfp_kernel_waits_start(w);
    epoll_ctl(epoll, EPOLL_CTL_ADD, w->timer, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    timerfd_settime(w->timer, 0, &(struct itimerspec){.it_value = dfp_timespec(w->pause_ns)}, NULL);
}

void dfp_waits_describe(struct dfp_waits *w, dfp_outputs outputs)
{
    bool polled = w->polled,
         privileged = !polled && !dfp_perf_refusal(w->capture->perf, DFP_CHANNEL_SWITCH_STACKS);

    dfp_emit_meta(w->emitter, outputs, "waits", "%s",
                  polled       ? "polled"
                  : privileged ? "privileged"
                               : "switches");
    if (privileged)
        dfp_emit_meta(w->emitter, outputs, "wakeups", "%s",
                      dfp_perf_refusal(w->capture->perf, DFP_CHANNEL_WAKEUPS) ? "no" : "yes");
}

/* ---- A thread's states ---- */

static void dequeue(struct dfp_waiter *waiter)
{
    if (waiter->queue)
        TAILQ_REMOVE(waiter->queue, waiter, link);
    waiter->queue = NULL;
}

static bool is_complete(const struct dfp_wait_place *place)
{
    return place->known && place->kind && !place->lacks_python && !place->lacks_target;
}

static void enter_state(struct dfp_waits *w, struct dfp_waiter *waiter, enum dfp_wait_state state)
{
    waiter->state = state;
    waiter->since_ns = waiter->thread->clock_ns;
    dequeue(waiter);
    if ((state == DFP_BLOCKED && !is_complete(&waiter->at_switch)) || state == DFP_UNSEEN) {
        waiter->queue = &w->queues[!waiter->thread->current];
        TAILQ_INSERT_TAIL(waiter->queue, waiter, link);
    }
}

void dfp_waiter_open(struct dfp_waits *w, struct dfp_live_thread *thread)
{
    thread->waiter = dfp_alloc(1, sizeof *thread->waiter);
    *thread->waiter = (struct dfp_waiter){.thread = thread, .files = {-1, -1}, .awake_to_ns = DFP_NEVER};
    if (!w->polled && !thread->process->awaits_exec)
        enter_state(w, thread->waiter, DFP_UNSEEN);
}

void dfp_waiter_close(struct dfp_waits *w, struct dfp_live_thread *thread)
{
    struct dfp_waiter *waiter = thread->waiter;

    dequeue(waiter);
    dfp_lock_leave(w, waiter);
    for (int file = 0; file < DFP_THREAD_FILES; file++) {
        if (waiter->files[file] >= 0) {
            close(waiter->files[file]);
            w->files_left++;
        }
    }
    if (w->kernel)
        dfp_kernel_waits_forget(w->kernel, waiter);
    dfp_array_free(&waiter->at_switch.locations);
    dfp_array_free(&waiter->caught.locations);
    dfp_array_free(&waiter->account.previous.locations);
    free(waiter);
}

void dfp_waiter_born(struct dfp_waits *w, struct dfp_live_thread *thread)
{
    if (!w->polled)
        enter_state(w, thread->waiter, DFP_RUNNABLE);
}

/* Every switch up to `time_ns` has been seen, so a look within the wait saw this very wait. */
static bool is_caught(const struct dfp_waiter *waiter, uint64_t time_ns)
{
    const struct dfp_wait_place *caught = &waiter->caught;
    return caught->known && caught->from_ns >= waiter->since_ns && caught->to_ns <= time_ns;
}

/* The kernel's frames stay. Both stacks are of the same wait. */
static void take_user_frames(struct dfp_wait_place *place, const struct dfp_wait_place *caught)
{
    place->locations.len = place->kernel_depth;
    dfp_each (location, &caught->locations)
        dfp_push(&place->locations, *location);
    place->root = caught->root;
    place->lacks_python = false;
}

static const struct dfp_wait_place *place_of(struct dfp_waiter *waiter, uint64_t time_ns)
{
    bool caught = is_caught(waiter, time_ns);

    if (!waiter->at_switch.known)
        return caught ? &waiter->caught : NULL;
    if (caught && waiter->caught.kind) {
        waiter->at_switch.syscall = waiter->caught.syscall;
        waiter->at_switch.kind = waiter->caught.kind;
    }
    if (caught && waiter->at_switch.lacks_target) {
        waiter->at_switch.target_key = waiter->caught.target_key;
        waiter->at_switch.target = waiter->caught.target;
    }
    if (caught && waiter->caught.has_python && waiter->at_switch.lacks_python)
        take_user_frames(&waiter->at_switch, &waiter->caught);
    return &waiter->at_switch;
}

void dfp_waiter_settle(struct dfp_waits *w, struct dfp_live_thread *thread, uint64_t time_ns)
{
    struct dfp_waiter *waiter = thread->waiter;
    uint64_t from_ns = thread->clock_ns;

    if (w->polled)
        dfp_account_settle(w, waiter, time_ns);
    if (waiter->state == DFP_UNSEEN && is_caught(waiter, time_ns))
        waiter->state = DFP_BLOCKED;
    if (waiter->state == DFP_RUNNING || waiter->state == DFP_UNSEEN)
        return;

    const struct dfp_wait_place *place = place_of(waiter, time_ns);
    if (waiter->state == DFP_BLOCKED) {
        /* A thread that was found awake, and yet did not get a CPU, was waiting for one from then on. */
        bool awake = waiter->awake_from_ns >= waiter->since_ns && waiter->awake_to_ns < time_ns;
        uint64_t to_ns = awake ? DFP_MAX(waiter->awake_to_ns, from_ns) : time_ns;
        if ((!place || place->lacks_python) && to_ns - from_ns >= CATCHABLE_NS)
            w->missed_ns += to_ns - from_ns;
        dfp_emit_wait(w, thread, DFP_BLOCKED, from_ns, to_ns, place);
        from_ns = to_ns;
    }
    if (from_ns < time_ns)
        dfp_emit_wait(w, thread, DFP_RUNNABLE, from_ns, time_ns, place);
}

bool dfp_waiter_holds_clock(const struct dfp_live_thread *thread)
{
    return thread->waiter->state != DFP_RUNNING;
}

static void forget_switch(struct dfp_waiter *waiter)
{
    waiter->at_switch.known = waiter->woken_early = false;
    waiter->successor = waiter->waker = 0;
}

/* Where the switch before was not seen, this one tells what it was. */
static void switch_in(struct dfp_waits *w, struct dfp_waiter *waiter, uint64_t time_ns)
{
    if (waiter->state != DFP_RUNNABLE)
        waiter->state = DFP_BLOCKED;
    dfp_thread_settle(w, waiter->thread, time_ns);
    if (waiter->lock && waiter->joined_ns <= time_ns) {
        w->lately_queued_ns += (double)(time_ns - DFP_MIN(waiter->since_ns, time_ns));
        dfp_lock_end_turn(w, waiter->lock, time_ns);
        dfp_lock_leave(w, waiter);
    } else if (waiter->state == DFP_BLOCKED && !waiter->at_switch.known && !is_caught(waiter, time_ns)) {
        dfp_note_uncaught(&w->holders,
                          (struct dfp_uncaught_wait){waiter->since_ns, time_ns, waiter->thread->process->pid,
                                                     waiter->thread->tid});
    }
    forget_switch(waiter);
    enter_state(w, waiter, DFP_RUNNING);
}

static void switch_out(struct dfp_waits *w, struct dfp_waiter *waiter, bool preempted, uint64_t time_ns)
{
    waiter->state = DFP_RUNNING;
    dfp_thread_settle(w, waiter->thread, time_ns);
    waiter->successor = preempted ? waiter->successor : 0;
    enter_state(w, waiter, preempted || waiter->woken_early ? DFP_RUNNABLE : DFP_BLOCKED);
    if (!w->kernel)
        return;
    if (waiter->state == DFP_BLOCKED && waiter->at_switch.known &&
        dfp_records_owner(waiter->at_switch.futex.object))
        dfp_lock_join(w, waiter, waiter->at_switch.futex, time_ns);
    dfp_kernel_waits_count_switch(w, time_ns);
}

static void take_wakeup(struct dfp_waits *w, const struct dfp_event *event, uint64_t time_ns)
{
    uint32_t waker;
    const struct dfp_live_thread *woken = dfp_kernel_waits_woken(w, event, &waker);

    if (!woken)
        return;
    struct dfp_waiter *waiter = woken->waiter;
    waiter->woken_early = waiter->state == DFP_RUNNING && waiter->at_switch.known;
    if (waiter->state != DFP_BLOCKED && !(waiter->state == DFP_UNSEEN && is_caught(waiter, time_ns)))
        return;
    waiter->waker = waker;
    dfp_thread_settle(w, waiter->thread, time_ns);
    if (waiter->lock && waiter->joined_ns <= time_ns)
        dfp_lock_end_turn(w, waiter->lock, time_ns);
    enter_state(w, waiter, DFP_RUNNABLE);
}

void dfp_waits_take(struct dfp_waits *w, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    uint64_t time_ns = dfp_capture_ns(w->capture, event->time_ns);

    if (event->type == DFP_EVENT_SAMPLE && event->channel == DFP_CHANNEL_WAKEUPS)
        take_wakeup(w, event, time_ns);
    else if (thread && event->type == DFP_EVENT_SAMPLE)
        dfp_kernel_waits_take(w, thread, event);
    else if (thread && event->type == DFP_EVENT_SWITCH_IN)
        switch_in(w, thread->waiter, time_ns);
    else if (thread)
        switch_out(w, thread->waiter, event->switched.preempted, time_ns);
}

void dfp_waits_gather(struct dfp_waits *w, struct dfp_order *order)
{
    dfp_order_add(order, &w->holders.feed);
}

/* ---- Polling ---- */

static void doubt_all_states(struct dfp_waits *w)
{
    dfp_each (thread, &w->tasks->threads) {
        if ((*thread)->waiter->lock)
            dfp_lock_doubt(w, (*thread)->waiter->lock);
        dfp_thread_settle(w, *thread, w->capture->now_ns);
        dfp_lock_leave(w, (*thread)->waiter);
        forget_switch((*thread)->waiter);
        enter_state(w, (*thread)->waiter, DFP_UNSEEN);
    }
}

static struct dfp_waiter *next_to_catch(const struct dfp_waits *w)
{
    return TAILQ_FIRST(&w->queues[TAILQ_EMPTY(&w->queues[0])]);
}

/* One that took long was held up, and did not use the CPU. */
static void pay(struct dfp_waits *w, uint64_t cost_ns)
{
    w->credit_ns = DFP_MAX(w->credit_ns - (int64_t)DFP_MIN(cost_ns, 200 * DFP_US), -(int64_t)POLL_LIMIT_NS);
}

/* Gives what the free catches took. */
static uint64_t catch_waits(struct dfp_waits *w)
{
    uint64_t start_ns = dfp_now_ns(), now_ns = start_ns, free_ns = 0;
    struct dfp_waiter *waiter;

    for (int catches = 0; (waiter = next_to_catch(w)) && now_ns - start_ns < POLL_LIMIT_NS &&
                          (catches < FREE_CATCHES || w->credit_ns > 0);) {
        dequeue(waiter);
        if (is_caught(waiter, w->capture->now_ns))
            continue;
        bool blocked = dfp_catch(w, waiter);
        if (!blocked && waiter->state == DFP_UNSEEN)
            waiter->state = DFP_RUNNING;
        if (blocked && !waiter->lock && dfp_records_owner(waiter->caught.futex.object))
            dfp_lock_join(w, waiter, waiter->caught.futex, waiter->caught.from_ns);
        uint64_t cost_ns = dfp_now_ns() - now_ns;
        now_ns += cost_ns;
        if (++catches > FREE_CATCHES)
            pay(w, cost_ns);
        else
            free_ns += cost_ns;
    }
    return free_ns;
}

/* One waiter that never gets a lock would otherwise keep all of its history. */
static void write_out_stretches(struct dfp_waits *w)
{
    struct dfp_lock *lock;
    struct dfp_waiter *waiter;

    TAILQ_FOREACH(lock, &w->locks.contended, link)
    {
        if (lock->stretches.len <= MOST_STRETCHES)
            continue;
        TAILQ_FOREACH(waiter, &lock->waiters, lock_link)
        dfp_thread_settle(w, waiter->thread, lock->laid_ns);
        lock->stretches.len = 0;
    }
}

static bool is_recent(const struct dfp_waits *w, uint64_t time_ns)
{
    return time_ns && w->capture->now_ns < time_ns + RECENT_NS;
}

/* Long holds are followed whatever that costs. */
static uint64_t pause_for_locks_ns(struct dfp_waits *w, uint64_t passed_ns, bool can_pay)
{
    double kept = 1 - (double)DFP_MIN(passed_ns, RECENT_NS) / RECENT_NS;
    uint64_t short_ns = DFP_MIN(w->poll_cost_ns * CHEAP_DIVISOR, CONTENDED_PAUSE_NS);

    w->lately_missed_ns = w->lately_missed_ns * kept + (double)w->missed_ns;
    w->lately_queued_ns *= kept;
    if (can_pay && is_recent(w, w->holders.contended_ns))
        return short_ns;
    if (!is_recent(w, w->holders.long_hold_ns))
        return DFP_NEVER;
    return w->lately_missed_ns > w->lately_queued_ns / MISSED_LOCKS_DIVISOR ? short_ns : CONTENDED_PAUSE_NS;
}

/* Catches waits and looks at locks, and gives the pause before the next time. A round looks at every thread's
 * ring, so it is dearer with many. */
static uint64_t poll_threads(struct dfp_waits *w)
{
    uint64_t passed_ns = w->capture->now_ns - w->polled_ns, threads = w->tasks->threads.len;
    uint64_t longest_ns = LONGEST_PAUSE_NS + threads * (20 * DFP_US);

    w->credit_ns = DFP_MIN(w->credit_ns + (int64_t)passed_ns / CREDIT_DIVISOR, (int64_t)CREDIT_LIMIT_NS);
    uint64_t cost_ns = WAKING_NS + catch_waits(w);
    /* Catches count twice: where there are many, the round has as much to do. */
    w->poll_cost_ns = (15 * w->poll_cost_ns + DFP_MIN(2 * cost_ns - WAKING_NS, 200 * DFP_US)) / 16;
    write_out_stretches(w);
    dfp_holders_look(w);
    pay(w, cost_ns * (longest_ns - DFP_MIN(passed_ns, longest_ns)) / longest_ns);

    /* Half of the credit is kept for a crowd of threads that begin to wait at once. */
    bool can_pay = w->credit_ns > (int64_t)CREDIT_LIMIT_NS / 2;
    bool hurries = next_to_catch(w) ? w->credit_ns > 0 : can_pay && w->missed_ns > passed_ns / MISSED_DIVISOR;
    uint64_t pause_ns = hurries ? w->pause_ns / 2 : w->pause_ns + w->pause_ns / 16;
    pause_ns = DFP_MIN(pause_ns, pause_for_locks_ns(w, passed_ns, can_pay));
    return DFP_MIN(DFP_MAX(pause_ns, SHORTEST_PAUSE_NS + threads * (4 * DFP_US)), longest_ns);
}

void dfp_waits_poll(struct dfp_waits *w)
{
    if (!w->polled && dfp_perf_has_filled(w->capture->perf, DFP_CHANNEL_SWITCHES))
        doubt_all_states(w);
    if (w->kernel)
        dfp_kernel_waits_resume(w);
    if (w->capture->now_ns >= w->polled_ns + w->pause_ns) {
        w->pause_ns = w->polled ? dfp_accounts_read(w) : poll_threads(w);
        w->polled_ns = w->capture->now_ns;
        w->missed_ns = 0;
    }
    struct itimerspec due = {.it_value = dfp_timespec(w->capture->origin_ns + w->polled_ns + w->pause_ns)};
    timerfd_settime(w->timer, TFD_TIMER_ABSTIME, &due, NULL);
}
