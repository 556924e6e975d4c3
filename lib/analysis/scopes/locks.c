#include "analysis/scopes/locks.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/waits.h"

#include <string.h>

enum { HOLDERS_LISTED = 5, DEADLOCKS_LISTED = 20 };

/* A holder is taken to keep its lock for up to 20 ms after it was last seen to, so a shorter cycle may be
 * false. */
#define SHORTEST_DEADLOCK_NS (50 * DFP_MS)

static const double NOTABLE = 0.01;

typedef DFP_ARRAY(const struct dfp_lock_wait *) wait_list;

/* ---- Users of a lock ---- */

static uint32_t own_caller_above(const struct dfp_rollup *s, uint32_t stack, uint32_t function)
{
    while (stack && s->own_callers[stack] == function)
        stack = s->profile->stacks.items[stack].parent;
    return s->own_callers[stack];
}

static struct dfp_lock_user user_of(struct dfp_arena *arena, const struct dfp_rollup *s,
                                    const struct dfp_holder *holder)
{
    const struct dfp_profile *p = s->profile;
    const struct dfp_thread *thread = &p->threads.items[holder->thread];
    uint32_t own = s->own_callers[holder->stack], deepest = dfp_user_function(p, holder->stack);
    struct dfp_lock_user user = {.thread = holder->thread,
                                 .scope = dfp_has_markers(s) ? holder->path : 0,
                                 .state = holder->thread ? dfp_holder_state_names[holder->state] : NULL,
                                 .lock = dfp_text_or_null(p, holder->lock)};

    user.name = user.scope       ? dfp_row_path(arena, s, user.scope)
                : holder->thread ? dfp_arena_format(arena, "thread %s", dfp_text(p, thread->name))
                                 : "a thread that is not in this profile";
    if (!strcmp(dfp_function_name(p, deepest), DFP_NO_STACK_NAME))
        return user;
    user.function = own ? own : deepest;
    user.from = own ? own_caller_above(s, holder->stack, own) : 0;
    user.callee = own && s->site_functions[holder->stack] != own ? s->site_functions[holder->stack] : 0;
    return user;
}

static dfp_lock_chain chain_of(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t holder)
{
    dfp_lock_chain chain = {0};

    for (; holder; holder = s->profile->holders.items[holder].next)
        dfp_add(arena, &chain, user_of(arena, s, &s->profile->holders.items[holder]));
    return chain;
}

/* ---- One lock ---- */

static uint64_t group_of(const struct dfp_rollup *s, const struct dfp_holder *holder)
{
    return dfp_has_markers(s) && holder->path
               ? holder->path
               : ((uint64_t)s->profile->threads.items[holder->thread].name + 1) << 32;
}

static uint64_t activity_of(const struct dfp_rollup *s, const struct dfp_holder *holder)
{
    uint32_t own = s->own_callers[holder->stack];
    return (uint64_t)holder->lock << 32 | (own ? own : dfp_user_function(s->profile, holder->stack));
}

/* Among a group's holders, which are ranked, the first that is in the function where the group spent longest.
 * Having no stack is no function. */
static uint32_t typical_holder(const struct dfp_rollup *s, const struct dfp_tally *holders, uint64_t group)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_tally activities = {0};

    dfp_each (sum, &holders->sums) {
        const struct dfp_holder *holder = &p->holders.items[sum->a];
        if (group_of(s, holder) != group)
            continue;
        struct dfp_sum *activity = dfp_tally_at(&activities, activity_of(s, holder), 0);
        bool has_stack =
            strcmp(dfp_function_name(p, dfp_leaf_function(p, holder->stack)), DFP_NO_STACK_NAME) != 0;
        activity->amount += has_stack ? sum->amount : 0;
        activity->other = activity->other ? activity->other : (int64_t)sum->a;
    }
    dfp_tally_rank(&activities);
    uint32_t typical = activities.sums.len ? (uint32_t)activities.sums.items[0].other : 0;
    dfp_tally_free(&activities);
    return typical;
}

static void list_holders(struct dfp_arena *arena, const struct dfp_rollup *s, struct dfp_tally *holders,
                         struct dfp_contended_lock *lock)
{
    struct dfp_tally groups = {0};

    dfp_tally_rank(holders);
    dfp_each (sum, &holders->sums)
        dfp_tally_at(&groups, group_of(s, &s->profile->holders.items[sum->a]), 0)->amount += sum->amount;
    dfp_tally_rank(&groups);
    for (uint32_t i = 0; i < DFP_MIN(groups.sums.len, HOLDERS_LISTED); i++) {
        const struct dfp_sum *group = &groups.sums.items[i];
        dfp_add(arena, &lock->holders,
                (struct dfp_lock_holder){group->amount,
                                         dfp_ratio((double)group->amount, (double)lock->time_ns),
                                         chain_of(arena, s, typical_holder(s, holders, group->a))});
    }
    dfp_tally_free(&groups);
}

/* The parts of one wait follow each other in the list, with no gap in time. */
static void count_wait(struct dfp_contended_lock *lock, struct dfp_tally *by_thread,
                       const struct dfp_lock_wait *wait)
{
    struct dfp_sum *last = dfp_tally_at(by_thread, wait->thread, 0);
    bool goes_on = last->amount && last->other == (int64_t)wait->time_ns;

    last->amount = wait->duration_ns + (goes_on ? last->amount : 0);
    last->other = (int64_t)wait->time_ns + wait->duration_ns;
    lock->waits += !goes_on;
    lock->longest_ns = DFP_MAX(lock->longest_ns, last->amount);
}

static struct dfp_contended_lock lock_of(struct dfp_arena *arena, const struct dfp_rollup *s,
                                         const wait_list *waits, const struct dfp_sum *sum)
{
    struct dfp_contended_lock lock = {.name = dfp_text_or_null(s->profile, (uint32_t)sum->a),
                                      .time_ns = sum->amount};
    struct dfp_tally holders = {0}, places = {0}, by_thread = {0};

    dfp_each (each, waits) {
        const struct dfp_lock_wait *wait = *each;
        if (wait->lock != sum->a)
            continue;
        count_wait(&lock, &by_thread, wait);
        struct dfp_sum *place = dfp_tally_at(&places, wait->path, wait->stack);
        place->amount += wait->duration_ns;
        place->other = wait->thread;
        if (wait->holder)
            dfp_tally_at(&holders, wait->holder, 0)->amount += wait->duration_ns;
        else
            lock.unknown_ns += wait->duration_ns;
    }
    dfp_tally_rank(&places);
    dfp_each (place, &places.sums) {
        lock.waiter = user_of(arena, s,
                              &(struct dfp_holder){(uint32_t)place->other, (uint32_t)place->a,
                                                   (uint32_t)place->b, .state = DFP_HOLDER_BLOCKED});
        break;
    }
    lock.unknown_share = dfp_ratio((double)lock.unknown_ns, (double)lock.time_ns);
    list_holders(arena, s, &holders, &lock);
    dfp_tally_free(&holders);
    dfp_tally_free(&places);
    dfp_tally_free(&by_thread);
    return lock;
}

/* ---- Tables ---- */

/* Frees the list. */
static struct dfp_contention *rank_locks(struct dfp_arena *arena, const struct dfp_rollup *s,
                                         wait_list *waits, uint32_t limit)
{
    struct dfp_contention table = {.uncaught_ns = DFP_UNMEASURED};
    struct dfp_tally locks = {0};

    dfp_each (wait, waits) {
        dfp_tally_at(&locks, (*wait)->lock, 0)->amount += (*wait)->duration_ns;
        table.time_ns += (*wait)->duration_ns;
        table.unknown_ns += (*wait)->holder ? 0 : (*wait)->duration_ns;
    }
    dfp_tally_rank(&locks);
    table.notable = dfp_share(table.time_ns, DFP_MAX(s->rows.items[0].total_ns, 1)) >= NOTABLE;
    table.count = locks.sums.len;
    for (uint32_t i = 0; i < DFP_MIN(locks.sums.len, limit); i++)
        dfp_add(arena, &table.locks, lock_of(arena, s, waits, &locks.sums.items[i]))->share =
            dfp_ratio((double)locks.sums.items[i].amount, (double)table.time_ns);
    dfp_tally_free(&locks);
    dfp_array_free(waits);
    return table.count ? dfp_keep(arena, table) : NULL;
}

const struct dfp_contention *dfp_contention_of(struct dfp_arena *arena, const struct dfp_rollup *s,
                                               uint32_t limit)
{
    wait_list waits = {0};

    dfp_each (wait, &s->profile->lock_waits)
        dfp_push(&waits, wait);
    struct dfp_contention *table = rank_locks(arena, s, &waits, limit);
    if (!table)
        return NULL;
    table->uncaught_ns = 0;
    dfp_each (wait, &s->blocked->samples)
        table->uncaught_ns += wait->labels ? 0 : wait->weight;
    return table;
}

/* What a scope only inherited is outside its active time. */
static void add_waits_of_scope(const struct dfp_profile *p, uint32_t scope, wait_list *waits)
{
    uint32_t low = 0, high = p->lock_waits.len;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (p->lock_waits.items[middle].scope < scope)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < p->lock_waits.len && p->lock_waits.items[low].scope == scope; low++)
        if (!(p->lock_waits.items[low].flags & DFP_LOCK_INHERITED))
            dfp_push(waits, &p->lock_waits.items[low]);
}

static const struct dfp_contention *of_scopes(struct dfp_arena *arena, const struct dfp_rollup *s,
                                              dfp_u32_array *scopes, uint32_t limit)
{
    wait_list waits = {0};

    dfp_each (scope, scopes)
        add_waits_of_scope(s->profile, *scope, &waits);
    dfp_array_free(scopes);
    return rank_locks(arena, s, &waits, limit);
}

const struct dfp_contention *dfp_row_contention(struct dfp_arena *arena, const struct dfp_rollup *s,
                                                uint32_t row, bool own, uint32_t limit)
{
    dfp_u32_array scopes = {0};

    if (!row || !s->rows.items[row].waits.blocked_by[DFP_BY_LOCK])
        return NULL;
    dfp_each_member (scope, &s->instances, row)
        dfp_push(&scopes, *scope);
    if (!own)
        dfp_add_descendants(s, &scopes);
    return of_scopes(arena, s, &scopes, limit);
}

const struct dfp_contention *dfp_calls_contention(struct dfp_arena *arena, const struct dfp_rollup *s,
                                                  const uint32_t *calls, uint32_t count, uint32_t limit)
{
    dfp_u32_array scopes = {0};

    if (!s->profile->lock_waits.len)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        dfp_push(&scopes, calls[i]);
    dfp_add_descendants(s, &scopes);
    return of_scopes(arena, s, &scopes, limit);
}

/* ---- Deadlocks ---- */

/* The same for each of a cycle's threads, whichever it starts from. */
static uint64_t cycle_key(const struct dfp_profile *p, uint32_t holder)
{
    uint64_t key = 0;

    for (; holder; holder = p->holders.items[holder].next)
        key += dfp_hash_pair(p->holders.items[holder].thread, 1);
    return key;
}

struct stretch {
    const struct dfp_lock_wait *wait;
    uint64_t end_ns;
};

static int by_start(const void *a, const void *b)
{
    const struct dfp_deadlock *x = a, *y = b;
    return DFP_ORDER(x->start_ns, y->start_ns);
}

/* The waiting thread ends its own chain, and is put first. */
static struct dfp_deadlock deadlock_of(struct dfp_arena *arena, const struct dfp_rollup *s,
                                       struct stretch stretch)
{
    const struct dfp_profile *p = s->profile;
    const struct dfp_lock_wait *wait = stretch.wait;
    uint64_t last_ns = DFP_MIN(p->threads.items[wait->thread].end_ns, p->capture.to_ns);
    struct dfp_deadlock deadlock = {(int64_t)wait->time_ns, (int64_t)(stretch.end_ns - wait->time_ns),
                                    stretch.end_ns + SHORTEST_DEADLOCK_NS >= last_ns,
                                    chain_of(arena, s, wait->holder)};
    if (!deadlock.cycle.items)
        return deadlock;
    struct dfp_lock_user *cycle = deadlock.cycle.items, waiter = *dfp_last(&deadlock.cycle);

    memmove(cycle + 1, cycle, (deadlock.cycle.len - 1) * sizeof *cycle);
    *cycle = waiter;
    cycle->lock = dfp_text_or_null(p, wait->lock);
    return deadlock;
}

dfp_deadlocks dfp_deadlocks_of(struct dfp_arena *arena, const struct dfp_rollup *s)
{
    DFP_ARRAY(struct stretch) stretches = {0};
    struct dfp_map latest = {0}; /* by thread: its place in `stretches`, plus one */
    struct dfp_tally longest = {0};
    dfp_deadlocks deadlocks = {0};

    dfp_each (wait, &s->profile->lock_waits) {
        if (!(wait->flags & DFP_LOCK_CYCLE))
            continue;
        uint32_t *place = dfp_map_slot(&latest, wait->thread, 0);
        if (!*place || !stretches.items || stretches.items[*place - 1].end_ns != wait->time_ns)
            *place = dfp_push(&stretches, (struct stretch){wait, 0}) + 1;
        stretches.items[*place - 1].end_ns = wait->time_ns + (uint64_t)wait->duration_ns;
    }
    dfp_each (stretch, &stretches) {
        int64_t length_ns = (int64_t)(stretch->end_ns - stretch->wait->time_ns);
        struct dfp_sum *sum = dfp_tally_at(&longest, cycle_key(s->profile, stretch->wait->holder), 0);
        sum->other = length_ns > sum->amount ? stretch - stretches.items : sum->other;
        sum->amount = DFP_MAX(sum->amount, length_ns);
    }
    dfp_tally_rank(&longest);
    dfp_each (sum, &longest.sums)
        if (stretches.len && sum->amount >= (int64_t)SHORTEST_DEADLOCK_NS && deadlocks.len < DEADLOCKS_LISTED)
            dfp_add(arena, &deadlocks, deadlock_of(arena, s, stretches.items[sum->other]));
    dfp_sort(&deadlocks, by_start);
    dfp_array_free(&stretches);
    dfp_map_free(&latest);
    dfp_tally_free(&longest);
    return deadlocks;
}
