#include "analysis/calls/inventory.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "analysis/calls/top.h"
#include "analysis/scopes/waits.h"
#include "analysis/values.h"
#include "base/memory.h"

#include <string.h>

/* ---- Threads ---- */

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
static void set_thread_waits(json_t *row, const struct thread_sums *t, uint32_t id)
{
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

    dfp_json_set(row, "waits", dfp_waits_json(s, &waits));
    dfp_json_set(row, "blocking", dfp_wait_places_json(s, &blocked, &runnable, waits.active_ns, 3));
    dfp_array_free(&blocked);
    dfp_array_free(&runnable);
}

static json_t *thread_json(const struct thread_sums *t, uint32_t id, int64_t whole)
{
    const struct dfp_rollup *s = t->rollup;
    const struct dfp_profile *p = s->profile;
    const struct dfp_thread *thread = &p->threads.items[id];
    const struct dfp_process *process = &p->processes.items[thread->process];
    dfp_sample_list samples = thread_samples(s->weight, &t->weights, id);
    int64_t weight = sum_of(t, s->weight, id);
    bool timed = thread->end_ns > thread->start_ns;
    json_t *row =
        json_pack("{sI so so so so so so so so so so}", "id", (json_int_t)id, "tid",
                  dfp_json_if(thread->tid, (int64_t)thread->tid), "pid", dfp_json_id(process->pid), "name",
                  dfp_json_text(p, thread->name), "process", dfp_json_text(p, process->name), "rank",
                  dfp_json_measured(process->rank), "start_ns", dfp_json_if(timed, (int64_t)thread->start_ns),
                  "end_ns", dfp_json_if(timed, (int64_t)thread->end_ns), "weight",
                  dfp_json_if(s->weight, weight), "share", dfp_json_ratio((double)weight, (double)whole),
                  "functions", dfp_hottest_functions_json(p, dfp_merge_stacks(s, &samples)));

    dfp_json_set(row, "lifetime_ns", dfp_json_if(timed, (int64_t)(thread->end_ns - thread->start_ns)));
    set_thread_waits(row, t, id);
    dfp_set_events(row, p, t->events, id);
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

void dfp_set_threads(json_t *answer, const struct dfp_rollup *s, uint64_t limit)
{
    const struct dfp_profile *p = s->profile;
    struct thread_sums t = sum_threads(s);
    struct dfp_tally ranked = {0};
    bool *in_view = threads_in_view(p);
    json_t *threads = json_array();

    for (uint32_t i = 1; i < p->threads.len; i++)
        if (in_view[i])
            dfp_push(&ranked.sums, (struct dfp_sum){.a = i, .amount = sum_of(&t, s->weight, i)});
    dfp_tally_rank(&ranked);
    for (uint32_t i = 0; i < ranked.sums.len && (!limit || i < limit); i++)
        json_array_append_new(threads,
                              thread_json(&t, (uint32_t)ranked.sums.items[i].a, s->rows.items[0].inclusive));
    dfp_json_set(answer, "thread_count", json_integer(ranked.sums.len));
    dfp_json_set(answer, "threads", threads);
    dfp_tally_free(&ranked);
    thread_sums_free(&t);
    free(in_view);
}

/* ---- Modules ---- */

static const char *remedy_for(const struct dfp_profile *p, const struct dfp_module *module, bool unresolved)
{
    const char *path = dfp_text(p, module->path);

    if (module->symbols == DFP_SYMBOLS_MISMATCH)
        return "Give the build that ran: 'dfprof symbolize FILE --binary PATH'.";
    if (module->symbols == DFP_SYMBOLS_MISSING &&
        (*path != '/' || strstr(path, "//anon") || strstr(path, "/memfd:")))
        return unresolved
                   ? "This code is in no file. Have its JIT write /tmp/perf-PID.map (node --perf-basic-prof, "
                     "python -X perf)."
                   : NULL;
    if (module->symbols == DFP_SYMBOLS_MISSING || (module->symbols == DFP_SYMBOLS_UNKNOWN && unresolved))
        return "Give a copy of the file: 'dfprof symbolize FILE --binary PATH'.";
    if (!unresolved || *path != '/')
        return NULL;
    if (module->symbols == DFP_SYMBOLS_EXPORTED)
        return "It is stripped. Install its debug package (-dbgsym or -dbg) or keep the unstripped build, "
               "then run "
               "'dfprof symbolize FILE'.";
    return "Some of its code has no symbol, such as hand-written assembly without .type and .size.";
}

static json_t *module_json(const struct dfp_profile *p, const struct dfp_rank *rank, int64_t unresolved,
                           int64_t whole)
{
    static const char *const statuses[] = {"unknown", "debug", "table", "exported", "missing", "mismatch"};
    const struct dfp_module *module = &p->modules.items[rank->key];
    json_t *row = json_pack("{sI so so so ss so so sI so ss?}", "id", (json_int_t)rank->key, "name",
                            dfp_module_name(p, rank->key), "path", dfp_json_text(p, module->path), "build_id",
                            dfp_json_text(p, module->build_id), "symbols",
                            statuses[module->symbols < DFP_COUNT(statuses) ? module->symbols : 0], "note",
                            dfp_json_text(p, module->note), "share",
                            dfp_json_ratio((double)rank->self, (double)whole), "unresolved", unresolved,
                            "unresolved_share", dfp_json_ratio((double)unresolved, (double)whole), "remedy",
                            remedy_for(p, module, unresolved != 0));

    dfp_set_weights(row, rank->self, rank->total, whole);
    return row;
}

/* A sample is unresolved in the module of its deepest user frame. */
static int64_t *unresolved_weights(const struct dfp_profile *p, const int64_t *weights)
{
    int64_t *unresolved = dfp_alloc(p->modules.len, sizeof *unresolved);
    uint32_t *deepest = dfp_alloc(p->stacks.len, sizeof *deepest);

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        bool user = !(dfp_stack_function(p, i)->flags & (DFP_FUNCTION_KERNEL | DFP_FUNCTION_SYNTHETIC));
        deepest[i] = user ? dfp_leaf_function(p, i) : deepest[p->stacks.items[i].parent];
        const struct dfp_function *function = &p->functions.items[deepest[i]];
        unresolved[function->module] += function->flags & DFP_FUNCTION_UNRESOLVED ? weights[i] : 0;
    }
    free(deepest);
    return unresolved;
}

void dfp_set_modules(json_t *answer, const struct dfp_profile *p, uint64_t limit)
{
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p)),
            *unresolved = unresolved_weights(p, weights);
    int64_t whole = dfp_whole_weight(p);
    uint32_t *keys = dfp_alloc(p->stacks.len, sizeof *keys), count = 0;
    json_t *modules = json_array();

    for (uint32_t i = 1; i < p->stacks.len; i++)
        keys[i] = dfp_stack_function(p, i)->module;
    dfp_ranking ranking = dfp_rank_keys(p, weights, keys, p->modules.len);
    dfp_each (rank, &ranking)
        if (rank->key && (count++ < limit || !limit))
            json_array_append_new(modules, module_json(p, rank, unresolved[rank->key], whole));
    dfp_json_set(answer, "module_count", json_integer(count));
    dfp_json_set(answer, "modules", modules);
    dfp_array_free(&ranking);
    free(keys);
    free(unresolved);
    free(weights);
}
