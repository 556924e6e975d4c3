#include "analysis/scopes/overlap.h"

#include "base/memory.h"

enum count { PRESENT, RUNNABLE, BLOCKED, COUNTS };

/* At this time, one more or one fewer thread is in the call, or waits in it. */
struct change {
    uint64_t time_ns;
    enum count count;
    int step;
    struct dfp_charged_wait *wait;
};

struct sweep {
    const struct dfp_scope *call;
    DFP_ARRAY(struct change) changes;
};

static void add_stretch(struct sweep *sweep, uint64_t start_ns, uint64_t end_ns, enum count count,
                        struct dfp_charged_wait *wait)
{
    start_ns = DFP_MAX(start_ns, sweep->call->start_ns);
    end_ns = DFP_MIN(end_ns, sweep->call->end_ns);
    if (start_ns >= end_ns)
        return;
    dfp_push(&sweep->changes, (struct change){start_ns, count, 1, wait});
    dfp_push(&sweep->changes, (struct change){end_ns, count, -1, wait});
}

static int by_thread_and_start(const void *a, const void *b)
{
    const struct dfp_visit *x = a, *y = b;
    return x->thread != y->thread ? DFP_ORDER(x->thread, y->thread) : DFP_ORDER(x->start_ns, y->start_ns);
}

/* A thread is in the call from a scope's beginning or an enter, and counts once however these nest. A thread
 * that only inherited the call is known to be in it for the period before each of its samples. */
static void add_presence(struct sweep *sweep, const struct dfp_call_time *time, const struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    DFP_ARRAY(struct dfp_visit) stretches = {0};
    uint64_t reached_ns = 0;

    dfp_each (id, &time->scopes) {
        const struct dfp_scope *scope = &p->scopes.items[*id];
        if (!(scope->flags & DFP_SCOPE_DETACHED))
            dfp_push(&stretches, (struct dfp_visit){scope->start_ns, scope->end_ns, *id, scope->thread});
        dfp_each_member (visit, &s->visits, *id)
            dfp_push(&stretches, p->visits.items[*visit]);
    }
    dfp_each (each, &time->samples) {
        const struct dfp_sample *sample = *each;
        if (sample->flags & DFP_SAMPLE_INHERITED)
            dfp_push(&stretches,
                     (struct dfp_visit){sample->time_ns - DFP_MIN(sample->time_ns, (uint64_t)sample->weight *
                                                                                       s->cpu->period_ns),
                                        sample->time_ns, sample->scope, sample->thread});
    }
    dfp_sort(&stretches, by_thread_and_start);
    dfp_each (stretch, &stretches) {
        reached_ns = stretch > stretches.items && stretch[-1].thread == stretch->thread ? reached_ns : 0;
        add_stretch(sweep, DFP_MAX(stretch->start_ns, reached_ns), stretch->end_ns, PRESENT, NULL);
        reached_ns = DFP_MAX(reached_ns, stretch->end_ns);
    }
    dfp_array_free(&stretches);
}

static int by_time(const void *a, const void *b)
{
    return DFP_ORDER(((const struct change *)a)->time_ns, ((const struct change *)b)->time_ns);
}

/* Charges the waits, and gives the time in which some thread was present and the part in which one ran.
 * charged[count] is what a thread would have been charged had it waited in that way from the start, so a
 * wait's charge is its value at the wait's end less that at its start. */
static void run_sweep(struct sweep *sweep, uint64_t *present_ns, uint64_t *running_ns)
{
    int64_t threads[COUNTS] = {0};
    double charged[COUNTS] = {0};

    dfp_sort(&sweep->changes, by_time);
    dfp_each (change, &sweep->changes) {
        uint64_t passed_ns = change > sweep->changes.items ? change->time_ns - change[-1].time_ns : 0;
        enum count waiting = threads[RUNNABLE] > 0 ? RUNNABLE : BLOCKED;
        *present_ns += threads[PRESENT] > 0 ? passed_ns : 0;
        if (threads[PRESENT] > threads[RUNNABLE] + threads[BLOCKED])
            *running_ns += passed_ns;
        else if (threads[PRESENT] > 0)
            charged[waiting] += dfp_share((int64_t)passed_ns, threads[waiting]);
        threads[change->count] += change->step;
        if (change->wait)
            change->wait->charged_ns -= change->step * charged[change->count];
    }
}

/* Keeps the samples that were taken during the call, as a detached phase may outlive it; gives their sum. */
static int64_t keep_samples_within(struct dfp_call_time *time, const struct dfp_scope *call)
{
    uint32_t kept = 0;
    int64_t weight = 0;

    dfp_each (sample, &time->samples) {
        if ((*sample)->time_ns <= call->end_ns) {
            weight += (*sample)->weight;
            time->samples.items[kept++] = *sample;
        }
    }
    time->samples.len = kept;
    return weight;
}

static void resolve_overlaps(struct dfp_call_time *time, const struct dfp_rollup *s,
                             const struct dfp_scope *call)
{
    struct sweep sweep = {.call = call};
    uint64_t present_ns = 0, running_ns = 0;
    int64_t weight = keep_samples_within(time, call);

    add_presence(&sweep, time, s);
    dfp_each (wait, &time->waits) {
        const struct dfp_sample *sample = wait->sample;
        wait->charged_ns = 0;
        add_stretch(&sweep, sample->time_ns, sample->time_ns + (uint64_t)sample->weight,
                    wait->runnable ? RUNNABLE : BLOCKED, wait);
    }
    run_sweep(&sweep, &present_ns, &running_ns);
    time->worked_ns = (int64_t)DFP_MIN(present_ns, call->active_ns);
    /* One sample may stand for more than a short call; only what threads sampled at once is shared out. */
    if (weight > 1)
        time->sample_ns = fmin(time->sample_ns, (double)running_ns / (double)(weight - 1));
    dfp_array_free(&sweep.changes);
}

/* Whether the call's threads are known one by one, and might overlap or outlive it. */
static bool may_overlap(const struct dfp_call_time *time, const struct dfp_rollup *s,
                        const struct dfp_scope *call)
{
    bool several = false;

    dfp_each (id, &time->scopes) {
        const struct dfp_scope *scope = &s->profile->scopes.items[*id];
        bool visited = s->visits.starts[*id] < s->visits.starts[*id + 1];
        if (scope->flags & DFP_SCOPE_SUMMARY ||
            (scope->flags & DFP_SCOPE_DETACHED && scope->self_active_ns && !visited))
            return false;
        several |= visited || scope->thread != call->thread || scope->end_ns > call->end_ns;
    }
    for (uint32_t i = 0; s->has_inherited && i < time->samples.len; i++)
        several |= (time->samples.items[i]->flags & DFP_SAMPLE_INHERITED) != 0;
    return several && call->start_ns >= s->profile->capture.from_ns;
}

/* What a thread only inherited is outside the call's active time, so its waits do not count. */
static void gather_waits(struct dfp_call_time *time, const struct dfp_rollup *s,
                         const struct dfp_series *series)
{
    for (uint32_t i = 0; series && i < time->scopes.len; i++) {
        dfp_each_member (member, &s->samples[series - s->profile->series.items], time->scopes.items[i]) {
            const struct dfp_sample *wait = &series->samples.items[*member];
            if (!(wait->flags & DFP_SAMPLE_INHERITED) && wait->weight > 0)
                dfp_push(&time->waits,
                         (struct dfp_charged_wait){wait, series == s->runnable, (double)wait->weight});
        }
    }
}

void dfp_call_time_init(struct dfp_call_time *time, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_scope *call = &s->profile->scopes.items[id];

    *time = (struct dfp_call_time){.worked_ns = (int64_t)call->duration_ns,
                                   .sample_ns = s->cpu ? (double)s->cpu->period_ns : 0};
    dfp_push(&time->scopes, id);
    dfp_add_descendants(s, &time->scopes);
    for (uint32_t i = 0; time->sample_ns > 0 && i < time->scopes.len; i++)
        dfp_scope_samples(s, s->cpu, time->scopes.items[i], &time->samples);
    gather_waits(time, s, s->blocked);
    gather_waits(time, s, s->runnable);
    bool idle_known = dfp_knows_idle_time(s, call->flags);
    if (idle_known && may_overlap(time, s, call)) {
        resolve_overlaps(time, s, call);
        return;
    }
    /* Otherwise threads are taken to work one after another, as far as the duration allows. */
    if (idle_known)
        time->worked_ns = (int64_t)DFP_MIN(call->active_ns, call->duration_ns);
    double scale =
        call->active_ns > call->duration_ns ? (double)call->duration_ns / (double)call->active_ns : 1;
    time->sample_ns *= scale;
    dfp_each (wait, &time->waits)
        wait->charged_ns *= scale;
}

void dfp_call_time_deinit(struct dfp_call_time *time)
{
    dfp_array_free(&time->scopes);
    dfp_array_free(&time->samples);
    dfp_array_free(&time->waits);
}
