#include "collector/waits/accounts.h"

#include "collector/waits/catch.h"
#include "collector/waits/holders.h"
#include "collector/waits/locks.h"

#define SHORTEST_PAUSE_NS (1730 * DFP_US) /* off-round, like the sampling period */
#define LONGEST_PAUSE_NS (500 * DFP_MS)
#define SHORTEST_ROW_NS ((int64_t)(50 * DFP_US))
/* Readings are spaced so that they take at most this share of one CPU. */
enum { COST_DIVISOR = 70 };
/* A thread that was blocked for as long as so many pauses should have been caught. */
enum { OVERDUE_PAUSES = 10, MISSED_PAUSES = 50 };

struct reading {
    bool scheduled; /* the kernel keeps these figures */
    uint64_t running_ns, runnable_ns, turns;
};

static struct reading read_schedstat(struct dfp_waits *w, struct dfp_waiter *waiter)
{
    char text[80], *next = text;
    struct reading reading;

    dfp_read_thread_file(w, waiter, DFP_SCHEDSTAT_FILE, text, sizeof text);
    reading.running_ns = strtoull(next, &next, 10);
    reading.runnable_ns = strtoull(next, &next, 10);
    reading.turns = strtoull(next, &next, 10);
    reading.scheduled = reading.turns > 0;
    return reading;
}

static void write_growing_row(struct dfp_waits *w, struct dfp_waiter *waiter)
{
    struct dfp_wait_account *a = &waiter->account;

    if (a->growing_ns)
        dfp_emit_wait(w, waiter->thread, DFP_BLOCKED, a->paid_to_ns - a->growing_ns, a->paid_to_ns,
                      &a->previous);
    a->growing_ns = 0;
}

static void keep_place(struct dfp_wait_place *kept, const struct dfp_wait_place *place)
{
    dfp_u32_array locations = kept->locations;

    *kept = *place;
    kept->locations = locations;
    dfp_place_set_stack(kept, &(struct dfp_sample_job){.root = place->root, .depth = place->locations.len},
                        place->locations.items);
}

/* Rows never overlap, so what does not fit before the reading stays owed. */
static uint64_t take_owed(int64_t *owed_ns, uint64_t room_ns)
{
    uint64_t taken_ns = *owed_ns < SHORTEST_ROW_NS ? 0 : DFP_MIN((uint64_t)*owed_ns, room_ns);

    *owed_ns -= (int64_t)taken_ns;
    return taken_ns;
}

/* Time that the hypervisor took looks the same, but comes with few turns on the CPU. So does a wait for a
 * CPU, which the kernel counts only at the next turn. */
static bool are_many_short_waits(const struct dfp_waits *w, const struct dfp_wait_account *a,
                                 struct dfp_wait_growth growth, uint64_t pauses)
{
    uint64_t pause_ns = DFP_MAX(w->pause_ns, SHORTEST_PAUSE_NS);

    return a->has_just_run && growth.blocked_ns >= (int64_t)(pauses * pause_ns) &&
           growth.turns * SHORTEST_PAUSE_NS >= (uint64_t)growth.blocked_ns;
}

/* Waits that no reading catches have no stack, but those within one scope are surely that scope's. */
static uint64_t take_uncaught(const struct dfp_waits *w, struct dfp_wait_account *a, uint64_t room_ns)
{
    int64_t sure_ns = DFP_MIN(a->in_scope.blocked_ns, a->owed_blocked_ns);

    if (!are_many_short_waits(w, a, (struct dfp_wait_growth){sure_ns, a->in_scope.turns}, OVERDUE_PAUSES))
        return 0;
    return take_owed(&a->owed_blocked_ns, DFP_MIN((uint64_t)sure_ns, room_ns));
}

/* Call it while the scope of the latest reading is still the thread's. */
static void pay(struct dfp_waits *w, struct dfp_waiter *waiter)
{
    struct dfp_wait_account *a = &waiter->account;
    uint64_t room_ns = a->read_ns - a->paid_to_ns;
    uint64_t blocked_ns = a->blocked ? take_owed(&a->owed_blocked_ns, room_ns) : take_uncaught(w, a, room_ns);
    uint64_t runnable_ns = take_owed(&a->owed_runnable_ns, room_ns - blocked_ns);
    bool goes_on = a->blocked && blocked_ns == room_ns && a->previous.from_ns == waiter->caught.from_ns &&
                   a->previous.holder == waiter->caught.holder;
    /* The rows leave room after them for what is still owed. */
    uint64_t end_ns =
        a->read_ns - DFP_MIN(DFP_MIN((uint64_t)DFP_MAX(a->owed_blocked_ns, 0), LONGEST_PAUSE_NS),
                             room_ns - blocked_ns - runnable_ns);

    a->unpaid = false;
    if (!goes_on)
        write_growing_row(w, waiter);
    if (runnable_ns)
        dfp_emit_wait(w, waiter->thread, DFP_RUNNABLE, end_ns - blocked_ns - runnable_ns, end_ns - blocked_ns,
                      NULL);
    if (blocked_ns && !a->blocked)
        dfp_emit_wait(w, waiter->thread, DFP_BLOCKED, end_ns - blocked_ns, end_ns, NULL);
    else if (blocked_ns && !goes_on)
        keep_place(&a->previous, &waiter->caught);
    a->growing_ns += a->blocked ? blocked_ns : 0;
    a->paid_to_ns = blocked_ns + runnable_ns ? end_ns : a->paid_to_ns;
    if (blocked_ns) {
        a->in_scope = (struct dfp_wait_growth){0};
        a->turns_when_paid = a->turns;
    }
}

void dfp_account_settle(struct dfp_waits *w, struct dfp_waiter *waiter, uint64_t time_ns)
{
    struct dfp_wait_account *a = &waiter->account;

    if (a->unpaid && a->read_ns <= time_ns)
        pay(w, waiter);
    write_growing_row(w, waiter);
    a->in_scope = (struct dfp_wait_growth){0};
    a->settled_ns = time_ns;
}

/* The figures are exact only while the thread is off its CPU, and a stack only if it stayed off. */
static bool look(struct dfp_waits *w, struct dfp_waiter *waiter, struct reading *reading)
{
    uint64_t turns = reading->turns;

    if (!dfp_catch(w, waiter))
        return false;
    *reading = read_schedstat(w, waiter);
    return reading->turns == turns;
}

static void tell_of_missed_waits(struct dfp_waits *w, struct dfp_waiter *waiter)
{
    struct dfp_wait_account *a = &waiter->account;
    struct dfp_wait_growth owed = {a->owed_blocked_ns, a->turns - a->turns_when_paid};

    if (a->told_of_misses || !are_many_short_waits(w, a, owed, MISSED_PAUSES))
        return;
    a->told_of_misses = true;
    dfp_emit_notice(
        w->emitter, waiter->thread->process->outputs, a->paid_to_ns, a->read_ns,
        "a thread's waits were too short to catch without perf events, so its blocked time may be "
        "too low, or in the wrong scope");
}

static void read_account(struct dfp_waits *w, struct dfp_waiter *waiter)
{
    struct dfp_wait_account *a = &waiter->account;

    if (a->unpaid) {
        pay(w, waiter);
        tell_of_missed_waits(w, waiter);
    }
    uint64_t now_ns = dfp_capture_ns(w->capture, dfp_now_ns());
    struct reading reading = read_schedstat(w, waiter);
    if (!a->blocked || !reading.scheduled || reading.turns != a->turns) {
        a->blocked = look(w, waiter, &reading);
        now_ns = a->blocked ? waiter->caught.to_ns : now_ns;
    }
    if (a->blocked && dfp_records_owner(waiter->caught.futex.object))
        waiter->caught.holder = dfp_holder_now(w, waiter->thread, waiter->caught.futex);
    if (!a->read_ns) {
        a->paid_to_ns = waiter->thread->start_ns;
        a->owed_blocked_ns = a->blocked ? (int64_t)(now_ns - DFP_MIN(a->paid_to_ns, now_ns)) : 0;
    } else if (reading.scheduled && a->turns) {
        int64_t runnable_ns = (int64_t)(reading.runnable_ns - a->runnable_ns);
        int64_t blocked_ns =
            (int64_t)(now_ns - a->read_ns - (reading.running_ns - a->running_ns)) - runnable_ns;
        a->owed_runnable_ns += runnable_ns;
        a->owed_blocked_ns += blocked_ns;
        if (a->settled_ns <= a->read_ns) {
            a->in_scope.blocked_ns += blocked_ns;
            a->in_scope.turns += reading.turns - a->turns;
        }
    } else {
        a->owed_blocked_ns = (int64_t)(now_ns - a->read_ns);
    }
    a->read_ns = DFP_MAX(now_ns, a->paid_to_ns);
    a->running_ns = reading.running_ns;
    a->runnable_ns = reading.runnable_ns;
    a->has_just_run = reading.turns != a->turns;
    a->turns = reading.turns;
    a->unpaid = true;
}

uint64_t dfp_accounts_read(struct dfp_waits *w)
{
    uint64_t cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    dfp_locks_trim(&w->locks, w->tasks->threads.len);
    dfp_each (thread, &w->tasks->threads)
        if (!(*thread)->process->awaits_exec)
            read_account(w, (*thread)->waiter);
    cost_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_ns;
    /* One dear reading, as when unwind data is first read, must not leave a long stretch unseen. */
    return DFP_MIN(DFP_MAX(cost_ns * COST_DIVISOR, SHORTEST_PAUSE_NS),
                   DFP_MIN(2 * w->pause_ns, LONGEST_PAUSE_NS));
}
