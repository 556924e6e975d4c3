#include "analysis/calls/threads.h"

#include "base/memory.h"
#include "profile/totals.h"

#include <string.h>

enum { WAIT_PLACES = 3 };

struct thread_sums {
    const struct dfp_rollup *rollup;
    int64_t **by_series;                          /* by thread */
    int64_t **events;                             /* the same, for counters alone */
    struct dfp_groups weights, blocked, runnable; /* samples by thread */
};

static int64_t sum_of(const struct thread_sums *t, const struct dfp_series *series, uint32_t thread)
{
    return series ? t->by_series[series - t->rollup->profile->series.items][thread] : 0;
}

static struct dfp_groups samples_by_thread(const struct dfp_profile *p, const struct dfp_series *series)
{
    return dfp_group_by(&(series ? series : &(struct dfp_series){0})->samples, thread, p->threads.len);
}

static struct thread_sums sum_threads(const struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    struct thread_sums t = {s,
                            dfp_alloc(p->series.len, sizeof *t.by_series),
                            dfp_alloc(p->series.len, sizeof *t.events),
                            samples_by_thread(p, s->weight),
                            samples_by_thread(p, s->blocked),
                            samples_by_thread(p, s->runnable)};

    for (uint32_t i = 0; i < p->series.len; i++) {
        t.by_series[i] = dfp_alloc(p->threads.len, sizeof **t.by_series);
        t.events[i] = s->events[i] ? t.by_series[i] : NULL;
        dfp_each (sample, &p->series.items[i].samples)
            t.by_series[i][sample->thread] += sample->weight;
    }
    return t;
}

static void thread_sums_free(struct thread_sums *t)
{
    for (uint32_t i = 0; i < t->rollup->profile->series.len; i++)
        free(t->by_series[i]);
    free(t->by_series);
    free(t->events);
    dfp_groups_free(&t->weights);
    dfp_groups_free(&t->blocked);
    dfp_groups_free(&t->runnable);
}

static dfp_sample_list thread_samples(const struct dfp_series *series, const struct dfp_groups *groups,
                                      uint32_t thread)
{
    dfp_sample_list samples = {0};

    dfp_each_member (i, groups, thread)
        dfp_push(&samples, &series->samples.items[*i]);
    return samples;
}

/* A thread's life, within the time that the profile covers, takes the place of a scope's active time. */
static void add_waits(struct dfp_arena *arena, const struct thread_sums *t, struct dfp_thread_row *row)
{
    uint32_t id = row->thread;
    const struct dfp_rollup *s = t->rollup;
    const struct dfp_profile *p = s->profile;
    uint64_t start_ns = DFP_MAX(p->threads.items[id].start_ns, p->capture.from_ns);
    uint64_t end_ns = DFP_MIN(p->threads.items[id].end_ns, p->capture.to_ns);
    struct dfp_waits waits = {.active_ns = (int64_t)(DFP_MAX(end_ns, start_ns) - start_ns),
                              .runnable_ns = sum_of(t, s->runnable, id),
                              .blocked_ns = sum_of(t, s->blocked, id),
                              .sampled_ns = s->cpu ? sum_of(t, s->cpu, id) * (int64_t)s->cpu->period_ns : 0,
                              .partial = p->narrowed & (DFP_NARROWED_SCOPES | DFP_NARROWED_STACKS)};
    dfp_sample_list blocked = thread_samples(s->blocked, &t->blocked, id);
    dfp_sample_list runnable = thread_samples(s->runnable, &t->runnable, id);

    dfp_each (wait, &blocked)
        waits.blocked_by[dfp_category_of(*wait)] += (*wait)->weight;
    /* A thread that a filter left out is still listed as a holder. */
    waits.partial |= p->narrowed & DFP_NARROWED_THREADS && dfp_weighs(p, DFP_WEIGHT_HOLDING);
    row->split = dfp_split_time(arena, s, &waits);
    row->waits = dfp_rank_wait_places(arena, s, &blocked, &runnable, waits.active_ns, WAIT_PLACES);
    dfp_array_free(&blocked);
    dfp_array_free(&runnable);
}

static struct dfp_thread_row row_of(struct dfp_arena *arena, const struct thread_sums *t, uint32_t id)
{
    const struct dfp_rollup *s = t->rollup;
    const struct dfp_thread *thread = &s->profile->threads.items[id];
    dfp_sample_list samples = thread_samples(s->weight, &t->weights, id);
    int64_t weight = sum_of(t, s->weight, id);
    struct dfp_thread_row row = {
        .thread = id,
        .lifetime_ns =
            dfp_measured_if(thread->end_ns > thread->start_ns, (int64_t)(thread->end_ns - thread->start_ns)),
        .weight = dfp_amount_if(s->weight, weight),
        .share = dfp_ratio((double)weight, (double)s->rows.items[0].inclusive),
        .hottest = dfp_hottest_leaves(arena, s->profile, dfp_merge_stacks(s, &samples)),
        .events = dfp_count_events(arena, s->profile, t->events, id)};

    add_waits(arena, t, &row);
    dfp_array_free(&samples);
    return row;
}

/* After a filter, the threads that still have samples or scopes. */
static bool *threads_in_view(const struct dfp_profile *p)
{
    bool *in_view = memset(dfp_alloc(p->threads.len, sizeof *in_view), !p->narrowed, p->threads.len);

    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            in_view[sample->thread] = true;
    dfp_each (visit, &p->visits)
        in_view[visit->thread] = true;
    /* A scope may stay for the sake of a thread that only entered it. */
    dfp_each_row (scope, &p->scopes)
        in_view[scope->thread] |= !(p->narrowed & DFP_NARROWED_THREADS) || !p->series.len;
    return in_view;
}

static int64_t count_threads(const struct dfp_profile *p, const bool *in_view)
{
    struct dfp_map seen = {0}; /* by pid */
    int64_t count = 0;

    for (uint32_t i = 1; i < p->threads.len; i++) {
        const struct dfp_process *process = &p->processes.items[p->threads.items[i].process];
        if (!in_view[i])
            continue;
        bool earlier = (*dfp_map_slot(&seen, process->pid, 0))++;
        count += !(earlier && p->threads.items[i].tid == process->pid && dfp_follows_exec(p, process));
    }
    dfp_map_free(&seen);
    return count;
}

static void add_heap(struct dfp_arena *arena, const struct dfp_profile *p, struct dfp_threads *threads)
{
    struct dfp_heap_use *uses = dfp_arena_alloc(arena, p->threads.len, sizeof *uses);

    dfp_each (block, &p->blocks)
        dfp_heap_use_add(&uses[block->sample.thread], p, block);
    dfp_each (row, &threads->rows)
        row->heap = &uses[row->thread];
}

const struct dfp_threads *dfp_threads_of(struct dfp_arena *arena, const struct dfp_rollup *s, uint64_t limit)
{
    const struct dfp_profile *p = s->profile;
    struct thread_sums t = sum_threads(s);
    struct dfp_tally ranked = {0};
    bool *in_view = threads_in_view(p);

    for (uint32_t i = 1; i < p->threads.len; i++)
        if (in_view[i])
            dfp_push(&ranked.sums, (struct dfp_sum){.a = i, .amount = sum_of(&t, s->weight, i)});
    dfp_tally_rank(&ranked);
    struct dfp_threads *threads = dfp_keep(
        arena, (struct dfp_threads){.row_count = ranked.sums.len, .count = count_threads(p, in_view)});
    for (uint32_t i = 0; i < ranked.sums.len && (!limit || i < limit); i++)
        dfp_add(arena, &threads->rows, row_of(arena, &t, (uint32_t)ranked.sums.items[i].a));
    if (dfp_has_heap(p))
        add_heap(arena, p, threads);
    dfp_tally_free(&ranked);
    thread_sums_free(&t);
    free(in_view);
    return threads;
}
