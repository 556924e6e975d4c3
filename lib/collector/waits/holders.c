#include "collector/waits/holders.h"

#include "collector/waits/locks.h"

#include <stdio.h>

/* A look that took longer was held up, and has no moment. */
#define LONGEST_LOOK_NS (200 * DFP_US)
/* A woken thread can wait long for a CPU, so a look at a holder that may be running stands for no more. */
#define REACH_NS (20 * DFP_MS)
#define LONG_HOLD_NS (3 * DFP_MS)
enum { LOOKS_A_POLL = 16 };

/* ---- Stretches ---- */

static uint32_t labels_of(struct dfp_waits *w, const struct dfp_hold *hold,
                          const struct dfp_live_scope *scope)
{
    const struct dfp_holders *h = &w->holders;

    if (scope)
        return dfp_emit_label(w->emitter, labels_of(w, hold, scope->parent), h->scope_keys[scope->depth],
                              scope->name);
    return dfp_emit_number_label(w->emitter,
                                 dfp_emit_number_label(w->emitter, 0, h->pid_key, (uint32_t)hold->pid),
                                 h->tid_key, (uint32_t)hold->tid);
}

static void add_stretch(struct dfp_waits *w, struct dfp_lock *lock, uint64_t from_ns, uint64_t to_ns,
                        uint32_t labels)
{
    struct dfp_held_stretch *last = lock->stretches.len ? dfp_last(&lock->stretches) : NULL;

    if (last && last->to_ns == from_ns && last->labels == labels)
        last->to_ns = to_ns;
    else
        dfp_push(&lock->stretches, (struct dfp_held_stretch){from_ns, to_ns, labels});
    lock->laid_ns = to_ns;
    if (to_ns - dfp_last(&lock->stretches)->from_ns >= LONG_HOLD_NS)
        w->holders.long_hold_ns = to_ns;
}

/* Gives each moment to the deepest of the scope and its ancestors that was open then, or to nobody. */
static void lay_on_scope(struct dfp_waits *w, struct dfp_lock *lock, const struct dfp_live_scope *scope,
                         uint64_t from_ns, uint64_t to_ns)
{
    if (!scope || from_ns >= to_ns)
        return;
    uint64_t start_ns = DFP_MIN(DFP_MAX(from_ns, scope->start_ns), to_ns);
    uint64_t end_ns = DFP_MAX(scope->open ? to_ns : DFP_MIN(to_ns, scope->end_ns), start_ns);

    lay_on_scope(w, lock, scope->parent, from_ns, start_ns);
    if (start_ns < end_ns)
        add_stretch(w, lock, start_ns, end_ns, labels_of(w, &lock->hold, scope));
    lay_on_scope(w, lock, scope->parent, end_ns, to_ns);
}

static void lay_on_holder(struct dfp_waits *w, struct dfp_lock *lock, uint64_t from_ns, uint64_t to_ns)
{
    from_ns = DFP_MAX(from_ns, lock->laid_ns);
    if (lock->hold.scope)
        lay_on_scope(w, lock, lock->hold.scope, from_ns, to_ns);
    else if (from_ns < to_ns)
        add_stretch(w, lock, from_ns, to_ns, labels_of(w, &lock->hold, NULL));
}

static void set_hold(struct dfp_waits *w, struct dfp_lock *lock, struct dfp_hold hold)
{
    if (hold.scope)
        hold.scope->references++;
    dfp_scope_release(w->samples->scopes, lock->hold.scope);
    lock->hold = hold;
}

static struct dfp_hold hold_of(const struct dfp_live_thread *holder, uint64_t time_ns, bool wakes)
{
    struct dfp_live_scope *scope = dfp_attribute(holder).scope;

    while (scope && scope->depth >= DFP_HOLDER_DEPTH)
        scope = scope->parent;
    return (struct dfp_hold){holder->process->pid, holder->tid, scope, time_ns, wakes};
}

/* ---- Turns ---- */

static bool is_waiting(const struct dfp_waiter *waiter, uint64_t time_ns)
{
    return waiter->joined_ns <= time_ns && waiter->since_ns <= time_ns &&
           (waiter->state == DFP_BLOCKED || waiter->state == DFP_UNSEEN);
}

/* Of those that have been waiting since before that time; or NULL. They join in nearly this order. */
static const struct dfp_waiter *oldest_waiter(const struct dfp_lock *lock, uint64_t time_ns)
{
    const struct dfp_waiter *waiter, *oldest = NULL;

    TAILQ_FOREACH(waiter, &lock->waiters, lock_link)
    if (is_waiting(waiter, time_ns) && (!oldest || waiter->since_ns < oldest->since_ns))
        oldest = waiter;
    return oldest;
}

/* The last time after `from_ns` at which the lock may have woken a waiter that was not caught; else
 * `from_ns`. Only one that is older than the known ones is woken before them, except by a rwlock, which has
 * two queues. */
static uint64_t last_doubt_ns(const struct dfp_holders *h, const struct dfp_lock *lock,
                              const struct dfp_waiter *oldest, uint64_t from_ns)
{
    for (uint64_t i = h->uncaught_count; i--;) {
        const struct dfp_uncaught_wait *wait = &h->uncaught[i % DFP_UNCAUGHT_KEPT];
        if (wait->to_ns <= from_ns)
            break;
        bool in_reach = lock->shared || wait->pid == oldest->thread->process->pid;
        bool ahead = wait->from_ns < oldest->since_ns ||
                     (oldest->futex.object == DFP_FUTEX_RWLOCK && wait->tid == lock->hold.tid);
        if ((in_reach && ahead) || h->uncaught_count - i == DFP_UNCAUGHT_KEPT)
            return wait->to_ns;
    }
    return from_ns;
}

/* Then it cannot have released anything. */
static bool has_stood_still(const struct dfp_waits *w, const struct dfp_hold *hold)
{
    const struct dfp_live_thread *holder = hold->tid ? dfp_find_thread(w->tasks, hold->tid) : NULL;

    return holder && holder->waiter->state != DFP_RUNNING && holder->waiter->since_ns < hold->seen_ns &&
           (holder->waiter->state != DFP_UNSEEN || holder->waiter->caught.from_ns > holder->waiter->since_ns);
}

void dfp_lock_catch_up(struct dfp_waits *w, struct dfp_lock *lock, uint64_t time_ns)
{
    const struct dfp_hold *hold = &lock->hold;

    if (!hold->tid || time_ns <= lock->laid_ns)
        return;
    if (has_stood_still(w, hold)) {
        lay_on_holder(w, lock, hold->seen_ns, time_ns);
        return;
    }
    const struct dfp_waiter *oldest = hold->wakes ? oldest_waiter(lock, hold->seen_ns) : NULL;
    if (oldest && last_doubt_ns(&w->holders, lock, oldest, hold->seen_ns) == hold->seen_ns)
        lay_on_holder(w, lock, hold->seen_ns, DFP_MIN(time_ns, hold->seen_ns + REACH_NS));
}

void dfp_lock_end_turn(struct dfp_waits *w, struct dfp_lock *lock, uint64_t time_ns)
{
    dfp_lock_catch_up(w, lock, time_ns);
    set_hold(w, lock, (struct dfp_hold){0});
    lock->turn_ns = time_ns;
}

void dfp_lock_doubt(struct dfp_waits *w, struct dfp_lock *lock)
{
    set_hold(w, lock, (struct dfp_hold){0});
    lock->turn_ns = DFP_NEVER;
}

void dfp_lock_join(struct dfp_waits *w, struct dfp_waiter *waiter, struct dfp_futex futex, uint64_t time_ns)
{
    struct dfp_lock *lock = dfp_lock_at(w, waiter->thread, futex);

    dfp_lock_leave(w, waiter);
    if (TAILQ_EMPTY(&lock->waiters))
        TAILQ_INSERT_HEAD(&w->locks.contended, lock, link);
    TAILQ_INSERT_TAIL(&lock->waiters, waiter, lock_link);
    waiter->lock = lock;
    waiter->futex = futex;
    w->holders.contended_ns = waiter->joined_ns = time_ns;
}

void dfp_lock_leave(struct dfp_waits *w, struct dfp_waiter *waiter)
{
    struct dfp_lock *lock = waiter->lock;

    if (!lock)
        return;
    TAILQ_REMOVE(&lock->waiters, waiter, lock_link);
    waiter->lock = NULL;
    if (!TAILQ_EMPTY(&lock->waiters))
        return;
    TAILQ_REMOVE(&w->locks.contended, lock, link);
    set_hold(w, lock, (struct dfp_hold){0});
    lock->turn_ns = lock->turn_ns == DFP_NEVER ? 0 : lock->turn_ns;
    lock->stretches.len = 0;
}

/* ---- Looks ---- */

/* A lock that inherits priority is given to a waiter before that runs. Any other owner that waits for its own
 * lock has locked it twice, unless it began to wait during the look. */
static struct dfp_live_thread *holder_seen(struct dfp_waits *w, const struct dfp_look *look,
                                           const struct dfp_waiter *oldest)
{
    if (!look->owner.tid)
        return NULL;
    struct dfp_live_thread *holder = dfp_lock_owner(w, look->lock, oldest->thread, look->owner.tid);

    look->lock->has_strangers |= !holder && look->lock->shared;
    if (holder && holder->waiter->lock == look->lock &&
        (oldest->futex.object == DFP_FUTEX_PI || !is_waiting(holder->waiter, look->from_ns)))
        return NULL;
    return holder;
}

static const struct dfp_live_scope *operation_of(const struct dfp_hold *hold)
{
    return hold->scope ? hold->scope->operation : NULL;
}

/* The time between two looks at one holder. */
static void bridge(struct dfp_waits *w, struct dfp_lock *lock, struct dfp_hold next)
{
    const struct dfp_hold last = lock->hold;
    bool is_new = next.scope && !dfp_scope_is_under(last.scope, next.scope);

    lay_on_holder(w, lock, last.seen_ns, is_new ? next.scope->start_ns : next.seen_ns);
    set_hold(w, lock, next);
    lay_on_holder(w, lock, last.seen_ns, next.seen_ns);
}

static void take_look(struct dfp_waits *w, const struct dfp_look *look)
{
    struct dfp_lock *lock = look->lock;
    const struct dfp_hold *last = &lock->hold;
    const struct dfp_waiter *oldest = oldest_waiter(lock, look->from_ns);
    bool being_taken = !look->owner.tid && look->owner.wakes;

    if (!oldest || being_taken || (lock->turn_ns != DFP_NEVER && lock->turn_ns > look->from_ns))
        return;
    const struct dfp_live_thread *holder = holder_seen(w, look, oldest);
    struct dfp_hold next = holder ? hold_of(holder, look->to_ns, look->owner.wakes && !lock->has_strangers)
                                  : (struct dfp_hold){0};

    if (holder && last->tid == next.tid && operation_of(last) == operation_of(&next) &&
        ((last->wakes && next.wakes) || next.seen_ns - last->seen_ns <= REACH_NS)) {
        bridge(w, lock, next);
    } else {
        if (last->scope && !last->scope->operation->open)
            dfp_lock_catch_up(w, lock, look->to_ns);
        else if (!look->owner.tid) /* it was released at some time since the last look, and is still free */
            dfp_lock_catch_up(w, lock, last->seen_ns + (look->to_ns - last->seen_ns) / 2);
        set_hold(w, lock, next);
        if (next.wakes && lock->turn_ns != DFP_NEVER)
            lay_on_holder(w, lock,
                          last_doubt_ns(&w->holders, lock, oldest, DFP_MAX(lock->turn_ns, oldest->since_ns)),
                          next.seen_ns);
    }
    lock->turn_ns = DFP_NEVER;
}

static uint64_t drain_looks(struct dfp_feed *feed, uint64_t until_ns)
{
    struct dfp_holders *h = (struct dfp_holders *)feed;

    for (; h->looks_taken < h->looks.len; h->looks_taken++) {
        const struct dfp_look *look = &h->looks.items[h->looks_taken];
        uint64_t time_ns = h->waits->capture->origin_ns + look->to_ns;
        if (time_ns > until_ns)
            return time_ns;
        take_look(h->waits, look);
    }
    h->looks.len = h->looks_taken = 0;
    return DFP_NEVER;
}

void dfp_holders_look(struct dfp_waits *w)
{
    struct dfp_lock *lock, *first = TAILQ_FIRST(&w->locks.contended);

    if (!w->holders.looks.len)
        dfp_locks_trim(&w->locks, w->tasks->threads.len);
    for (int looks = 0; (lock = TAILQ_FIRST(&w->locks.contended)) && looks < LOOKS_A_POLL; looks++) {
        if (looks && lock == first)
            break;
        TAILQ_REMOVE(&w->locks.contended, lock, link);
        TAILQ_INSERT_TAIL(&w->locks.contended, lock, link);
        if (has_stood_still(w, &lock->hold)) {
            dfp_lock_catch_up(w, lock, w->capture->now_ns);
            lock->hold.seen_ns = w->capture->now_ns;
            continue;
        }

        const struct dfp_waiter *waiter = TAILQ_FIRST(&lock->waiters);
        struct dfp_look look = {dfp_capture_ns(w->capture, dfp_now_ns()), .lock = lock};
        look.owner = dfp_futex_owner_of(waiter->thread->tid, waiter->futex);
        look.to_ns = dfp_capture_ns(w->capture, dfp_now_ns());
        if (look.to_ns - look.from_ns <= LONGEST_LOOK_NS)
            dfp_push(&w->holders.looks, look);
    }
}

uint32_t dfp_holder_now(struct dfp_waits *w, const struct dfp_live_thread *thread, struct dfp_futex futex)
{
    pid_t tid = dfp_futex_owner_of(thread->tid, futex).tid;
    const struct dfp_live_thread *holder =
        tid ? dfp_lock_owner(w, dfp_lock_at(w, thread, futex), thread, tid) : NULL;

    /* A waiter that was woken a moment ago is the owner too. */
    if (!holder || holder == thread)
        return 0;
    struct dfp_hold hold = hold_of(holder, 0, false);
    return labels_of(w, &hold, hold.scope);
}

void dfp_holders_start(struct dfp_waits *w)
{
    struct dfp_holders *h = &w->holders;
    char key[32];

    h->feed.drain = drain_looks;
    h->waits = w;
    h->pid_key = dfp_emit_text(w->emitter, DFP_LABEL_HOLDER_PID);
    h->tid_key = dfp_emit_text(w->emitter, DFP_LABEL_HOLDER_TID);
    for (int depth = 0; depth < DFP_HOLDER_DEPTH; depth++) {
        snprintf(key, sizeof key, DFP_LABEL_HOLDER_SCOPE "%d", depth);
        h->scope_keys[depth] = dfp_emit_text(w->emitter, key);
    }
}
