/* The sampled half of a run's summary: functions, the call tree, and how many threads were busy. */
#include "analysis/compare/run_samples.h"

#include "analysis/heap/estimate.h"
#include "analysis/ranks/ranks.h"
#include "analysis/tally.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { BUSY_WINDOW_PERIODS = 50, RUST_HASH_DIGITS = 16 };

struct function_sums {
    struct dfp_sampled total, own;
    uint64_t on_stack_at, on_top_at; /* the last step at which it was */
};

struct call_sums {
    double own;
    struct dfp_sampled total, slowest_own;
    uint64_t on_stack_at;
};

struct tally {
    const struct dfp_run_build *build;
    const struct dfp_series *series;
    double scale;         /* from a weight to the set's unit */
    double sample_weight; /* what one sample weighs, or 0 when the figures are not sampled */
    uint32_t *blocks;     /* by sample, for a weight of the heap; else NULL */
    uint64_t step;        /* neighbouring samples of a thread have neighbouring steps */

    uint32_t *names;                           /* by the profile's function; 0 until needed */
    DFP_ARRAY(struct function_sums) functions; /* by name */
    DFP_ARRAY(struct call_sums) calls;         /* by node */
    struct dfp_stack_placer placer;
};

/* ---- Names that hold across builds ---- */

/* How much of a name is left without what compilers add to their copies of a function. */
static size_t stable_length(const char *name)
{
    static const char *const marks[] = {" [clone .", ".isra.",     ".constprop.",
                                        ".part.",    ".lto_priv.", ".llvm."};
    size_t len = strlen(name), hash_len = strlen("::h") + RUST_HASH_DIGITS;

    for (size_t i = 0; i < DFP_COUNT(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        if (mark && mark > name && (!i || isdigit((unsigned char)mark[strlen(marks[i])])))
            len = DFP_MIN(len, (size_t)(mark - name));
    }
    if (len > strlen(".cold") && !strncmp(name + len - strlen(".cold"), ".cold", strlen(".cold")))
        len -= strlen(".cold");
    if (len > hash_len && !strncmp(name + len - hash_len, "::h", 3) &&
        strspn(name + len - RUST_HASH_DIGITS, "0123456789abcdef") >= RUST_HASH_DIGITS)
        len -= hash_len;
    return len;
}

/* An offset means nothing in another build, so code with no name is compared by its file. */
static uint32_t stable_name(struct dfp_runs *set, const struct dfp_profile *p,
                            const struct dfp_function *function)
{
    const char *name = dfp_text(p, function->name);

    if (!(function->flags & DFP_FUNCTION_UNRESOLVED) && *name)
        return dfp_intern(&set->strings, name, stable_length(name));
    const char *file = dfp_basename(dfp_text(p, p->modules.items[function->module].path));
    char *label = *file ? dfp_format("[unnamed in %s]", file) : dfp_format("[unnamed]");
    uint32_t id = dfp_runs_intern(set, label);
    free(label);
    return id;
}

/* ---- The call tree ---- */

static uint32_t name_of_frame(void *tally, uint32_t frame)
{
    struct tally *t = tally;
    const struct dfp_profile *p = t->build->profile;
    uint32_t function = p->frames.items[frame].function;

    return t->names[function] =
               t->names[function] ?: stable_name(t->build->set, p, &p->functions.items[function]);
}

/* Finds or adds a stack's call under its scope, and makes room for its sums. */
static uint32_t stack_node(struct tally *t, uint32_t path, uint32_t stack)
{
    struct dfp_runs *set = t->build->set;
    uint32_t scope = dfp_call_child(&set->tree, 0, path);
    uint32_t node = stack ? dfp_place_stack(&t->placer, scope, stack)
                          : dfp_call_child(&set->tree, scope, dfp_runs_intern(set, DFP_NO_STACK_NAME));

    while (set->path_of_call.len < set->tree.calls.len)
        dfp_push(&set->path_of_call, path);
    dfp_resize(&t->functions, (size_t)set->strings.entries.len + 1);
    dfp_resize(&t->calls, set->tree.calls.len);
    return node;
}

/* ---- Sums and their variance ----
 *
 * A periodic sampler can miscount an unbroken visit to a function by at most one sample, so each visit adds
 * one sample's variance. Samples with no times are taken as independent, and so are the heap's, whose blocks
 * give their own variance. */

static void add_to(struct dfp_sampled *sum, uint64_t *last_step, uint64_t step, struct dfp_sampled sample)
{
    if (*last_step == step) /* recursion */
        return;
    sum->value += sample.value;
    sum->variance += *last_step + 1 == step ? 0 : sample.variance;
    *last_step = step;
}

static void add_visit(struct tally *t, uint32_t node, bool on_slowest, double weight, double block_variance)
{
    const struct dfp_call *nodes = t->build->set->tree.calls.items;
    bool timed = t->series->flags & DFP_SERIES_TIMED && !t->blocks;
    double size = timed ? t->sample_weight : weight < 0 ? -weight : weight;
    struct dfp_sampled visit = {weight * t->scale,
                                (size * t->sample_weight + block_variance) * t->scale * t->scale};
    struct function_sums *top = &t->functions.items[nodes[node].key];

    t->step += timed ? 1 : 2;
    t->build->run->sampled.value += visit.value;
    t->build->run->sampled.variance += timed ? 0 : visit.variance;
    add_to(&top->own, &top->on_top_at, t->step, visit);
    for (uint32_t at = node; nodes[at].depth > 1; at = nodes[at].parent) {
        struct function_sums *function = &t->functions.items[nodes[at].key];
        add_to(&function->total, &function->on_stack_at, t->step, visit);
        add_to(&t->calls.items[at].total, &t->calls.items[at].on_stack_at, t->step, visit);
    }
    struct call_sums *call = &t->calls.items[node];
    call->own += visit.value;
    call->slowest_own.value += on_slowest ? visit.value : 0;
    call->slowest_own.variance += on_slowest ? visit.variance : 0;
}

static void add_thread(struct tally *t, uint32_t thread, const uint32_t *order, uint32_t count)
{
    const struct dfp_profile *p = t->build->profile;
    const struct dfp_sample *samples = t->series->samples.items;
    double one_sample = t->sample_weight * t->scale;

    t->step += 2;
    t->build->run->sampled.variance += t->series->flags & DFP_SERIES_TIMED ? one_sample * one_sample : 0;
    for (uint32_t i = 0; i < count;) {
        const struct dfp_sample *first = &samples[order[i]];
        const struct dfp_run_build_path *path = &t->build->paths[p->scopes.items[first->scope].path];
        double weight = 0, variance = 0;
        for (;
             i < count && samples[order[i]].stack == first->stack && samples[order[i]].scope == first->scope;
             i++) {
            weight += (double)samples[order[i]].weight;
            variance += t->blocks ? dfp_block_variance(&p->blocks.items[t->blocks[order[i]]]) : 0;
        }
        if (path->kept && t->blocks) {
            t->build->run->heap.items[path->id].value += weight * t->scale;
            t->build->run->heap.items[path->id].variance += variance * t->scale * t->scale;
        }
        if (path->kept)
            add_visit(t, stack_node(t, path->id, first->stack),
                      path->slowest_rank == dfp_thread_rank(p, thread), weight, variance);
        else
            t->step++;
    }
}

static void add_threads(struct tally *t)
{
    uint32_t threads = t->build->profile->threads.len;
    struct dfp_groups samples = dfp_group_by(&t->series->samples, thread, threads);

    for (uint32_t i = 0; i < threads; i++)
        if (samples.starts[i + 1] > samples.starts[i])
            add_thread(t, i, samples.members + samples.starts[i], samples.starts[i + 1] - samples.starts[i]);
    dfp_groups_free(&samples);
}

static double total_weight(const struct dfp_series *series)
{
    double total = 0;

    dfp_each (sample, &series->samples)
        total += (double)sample->weight;
    return total;
}

static bool is_a_count(const struct dfp_profile *p, const struct dfp_series *series)
{
    return !strcmp(dfp_text(p, series->unit), "samples") || !strcmp(dfp_text(p, series->unit), "count");
}

/* pprof files give time or bytes just after a series that counts the same samples. */
static double weight_of_a_sample(const struct dfp_profile *p, const struct dfp_series *series)
{
    if (series->flags & (DFP_SERIES_INTERVAL | DFP_SERIES_HEAP) || !series->samples.len)
        return 0;
    if (series->flags & DFP_SERIES_TIMED)
        return total_weight(series) / series->samples.len;
    if (is_a_count(p, series))
        return 1;
    double count = series > p->series.items && is_a_count(p, series - 1) ? total_weight(series - 1) : 0;
    return count > 0 ? total_weight(series) / count : 0;
}

/* ---- Threads ---- */

/* The threads that ran in the same window of time as the median sample. So a thread that only starts the
 * others does not count, nor do threads that follow one another. */
static uint32_t count_busy_threads(const struct dfp_profile *p, const struct dfp_series *series)
{
    uint64_t window_ns = BUSY_WINDOW_PERIODS * DFP_MAX(series->period_ns, DFP_MS);
    uint32_t *seen_in = dfp_alloc(p->threads.len, sizeof *seen_in);
    uint64_t *samples_with = dfp_alloc((size_t)p->threads.len + 1, sizeof *samples_with), below = 0;
    const struct dfp_sample *samples = series->samples.items;
    uint32_t threads;

    for (uint32_t from = 0, to = 0; from < series->samples.len; from = to) {
        for (threads = 0; to < series->samples.len && samples[to].time_ns - samples[from].time_ns < window_ns;
             to++) {
            threads += seen_in[samples[to].thread] != from + 1;
            seen_in[samples[to].thread] = from + 1;
        }
        samples_with[threads] += to - from;
    }
    for (threads = 0; 2 * (below + samples_with[threads]) < series->samples.len; threads++)
        below += samples_with[threads];
    free(samples_with);
    free(seen_in);
    return threads;
}

static void store(const struct tally *t, struct dfp_run *run)
{
    double ranks = DFP_MAX(run->ranks, 1);

    for (uint32_t name = 1; name < t->functions.len; name++) {
        const struct function_sums *sums = &t->functions.items[name];
        if (sums->on_stack_at)
            dfp_push(&run->functions, (struct dfp_run_function){name, sums->total, sums->own});
    }
    for (uint32_t node = 1; node < t->calls.len; node++) {
        const struct call_sums *call = &t->calls.items[node];
        if (call->on_stack_at)
            dfp_push(&run->calls, (struct dfp_run_call){node, (float)call->own, (float)call->total.variance,
                                                        (float)(call->slowest_own.value * ranks),
                                                        (float)(call->slowest_own.variance * ranks * ranks)});
    }
}

void dfp_run_add_samples(const struct dfp_run_build *build)
{
    const struct dfp_profile *p = build->profile;
    struct dfp_run *run = build->run;

    if (p->default_series >= p->series.len || p->series.items[p->default_series].flags & DFP_SERIES_MISSING)
        return;
    const struct dfp_series *series = &p->series.items[p->default_series];
    struct tally t = {.build = build,
                      .series = series,
                      .scale = (series->period_ns ? (double)series->period_ns : 1) / DFP_MAX(run->ranks, 1),
                      .sample_weight = weight_of_a_sample(p, series),
                      .blocks = dfp_blocks_of_samples(p, series),
                      .names = dfp_alloc(p->functions.len, sizeof *t.names)};

    t.placer = (struct dfp_stack_placer){
        .tree = &build->set->tree, .profile = p, .key_of_frame = name_of_frame, .context = &t};
    run->series = dfp_runs_intern(build->set, dfp_text(p, series->name));
    run->unit = dfp_runs_intern(build->set, series->period_ns ? DFP_UNIT_NANOSECONDS
                                            : series->unit    ? dfp_text(p, series->unit)
                                                              : "count");
    if ((series->flags & (DFP_SERIES_TIMED | DFP_SERIES_INTERVAL | DFP_SERIES_HEAP)) == DFP_SERIES_TIMED)
        run->busy_threads = count_busy_threads(p, series);
    dfp_resize(&t.functions, 1);
    dfp_resize(&t.calls, 1);
    if (t.blocks)
        dfp_resize(&run->heap, build->set->paths.len);
    add_threads(&t);
    for (uint32_t path = run->heap.len; path-- > 1;) {
        run->heap.items[build->set->paths.items[path].parent].value += run->heap.items[path].value;
        run->heap.items[build->set->paths.items[path].parent].variance += run->heap.items[path].variance;
    }
    store(&t, run);
    free(t.names);
    free(t.blocks);
    dfp_array_free(&t.functions);
    dfp_array_free(&t.calls);
    dfp_stack_placer_deinit(&t.placer);
}
