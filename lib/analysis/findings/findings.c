#include "analysis/findings/findings.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "analysis/findings/heap.h"
#include "analysis/findings/lock_words.h"
#include "analysis/findings/phrases.h"
#include "analysis/findings/quality.h"
#include "analysis/findings/slow_calls.h"
#include "analysis/scopes/scopes.h"
#include "base/memory.h"
#include "profile/totals.h"

#include <math.h>
#include <string.h>

enum {
    EACH_KIND = 3,         /* the most scopes that one kind of finding names */
    MANY_CALLS = 1000,     /* of a scope too short to be worth marking ... */
    TINY_CALL_NS = 10000,  /* ... at this duration */
    ENOUGH_SAMPLES = 100,  /* for a share to be within 10 points, 19 times in 20 */
    OVERHEAD_SAMPLES = 20, /* in the allocator or the like, before it is named */
};

static const double NOTABLE_ROW = 0.02, NO_PHASE = 0.25, WAITING = 0.25, OVERHEAD = 0.15, UNOPTIMISED = 0.10,
                    UNEXPLAINED = 0.10, THROTTLED = 0.01;

static bool is_notable(const struct dfp_rollup *s, int64_t time_ns)
{
    return time_ns > 0 && dfp_share(time_ns, s->rows.items[0].total_ns) >= NOTABLE_ROW;
}

/* ---- About one scope. Each gives whether it found anything. ---- */

static bool find_failures(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    struct dfp_tally results = dfp_row_results(s, id);
    const char *commonest = NULL;
    int64_t failed = 0, calls = s->rows.items[id].calls;

    dfp_each (sum, &results.sums) {
        const char *result = dfp_text(s->profile, (uint32_t)sum->a);
        if (dfp_is_failure(result)) {
            commonest = commonest ? commonest : result;
            failed += sum->amount;
        }
    }
    dfp_tally_free(&results);
    if (!failed)
        return false;
    struct dfp_finding *finding =
        dfp_add_warning(list, "failed", "Their time is in the totals; --result picks calls by their result.");
    dfp_say_scope(finding, s, id);
    dfp_say(finding, " failed in %s of %s (\"%s\").", dfp_count_text(failed).text,
            dfp_counted(calls, "call").text, commonest);
    return true;
}

static bool find_no_phase(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    int64_t time_ns = row->own_ns - dfp_queued_ns(s, id); /* where nothing ran, there is nothing to mark */
    double share = dfp_share(time_ns, row->total_ns);

    if (!row->has_phases || share < NO_PHASE || !is_notable(s, time_ns))
        return false;
    struct dfp_finding *finding =
        dfp_add_note(list, "no_phase", "Its (own) row shows what ran there; mark that as a phase.");
    dfp_say_scope(finding, s, id);
    dfp_say(finding, " spends %s of its time (%s) in no phase.", dfp_percent_text(share).text,
            dfp_time_text(time_ns).text);
    return true;
}

static bool find_tiny_calls(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];

    if (!dfp_row_timed(row) || row->calls < MANY_CALLS || row->total_ns / row->calls >= TINY_CALL_NS)
        return false;
    struct dfp_finding *finding =
        dfp_add_note(list, "tiny_calls",
                     "At that size the markers' own cost shows; batch the work, or mark the loop around it.");
    dfp_say_scope(finding, s, id);
    dfp_say(finding, " has %s of only %s each.", dfp_counted(row->calls, "call").text,
            dfp_duration_text(dfp_share(row->total_ns, row->calls)).text);
    return true;
}

/* The place of this state with the most time. */
static const struct dfp_wait_place *first_place(const dfp_wait_places *places, bool runnable)
{
    static const struct dfp_wait_place none;

    dfp_each (place, places)
        if (place->runnable == runnable)
            return place;
    return &none;
}

/* As a shell does, while the programs that it started work. */
static bool waits_for_others(const struct dfp_rollup *s, const struct dfp_row *row)
{
    int64_t others_ns = s->rows.items[0].waits.sampled_ns - row->waits.sampled_ns;

    return row->flags & DFP_SCOPE_IMPLICIT && others_ns / 10 > row->waits.sampled_ns &&
           others_ns > row->total_ns / 10;
}

/* A wait is said of the innermost scope, as a share of that scope with its phases. */
static bool waits_much(const struct dfp_rollup *s, int64_t own_wait_ns, int64_t active_ns)
{
    return is_notable(s, own_wait_ns) && dfp_share(own_wait_ns, active_ns) >= WAITING;
}

static void say_longest_caught(struct dfp_finding *finding, const struct dfp_profile *p,
                               const dfp_wait_places *places, int64_t active_ns)
{
    dfp_each (place, places) {
        if (place->caught) {
            dfp_say(finding, ", and %s", dfp_percent_text(dfp_share(place->time_ns, active_ns)).text);
            dfp_say_wait_place(finding, p, place);
            return;
        }
    }
}

static void say_main_lock(struct dfp_finding *finding, const struct dfp_rollup *s, uint32_t id,
                          int64_t blocked_ns)
{
    const struct dfp_contention *contention = dfp_row_contention(finding->arena, s, id, true, 1);

    if (!contention || dfp_share(contention->locks.items[0].time_ns, blocked_ns) < WAITING)
        return;
    dfp_say(finding, " It waited %s", dfp_time_text(contention->locks.items[0].time_ns).text);
    dfp_say_lock(finding, s->profile, contention->locks.items);
    dfp_say(finding, ".");
}

/* Idle time counts neither as blocked nor in the whole. */
static bool find_blocked(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    int64_t idle_ns = row->own_waits.blocked_by[DFP_BY_IDLE],
            blocked_ns = row->own_waits.blocked_ns - idle_ns;
    int64_t active_ns = row->waits.active_ns - idle_ns;

    if (!waits_much(s, blocked_ns, active_ns) || waits_for_others(s, row))
        return false;
    dfp_wait_places places = dfp_row_wait_places(list->arena, s, id, true, UINT32_MAX);
    const struct dfp_wait_place *place = first_place(&places, false);
    double all = dfp_share(blocked_ns, active_ns);
    double there = dfp_share(place->time_ns, active_ns);
    bool one_place = there >= all * 0.9;
    struct dfp_finding *finding = dfp_add_warning(list, "blocked", NULL);

    dfp_say_scope(finding, s, id);
    dfp_say(finding, " spends %s %s", dfp_percent_text(one_place ? there : all).text,
            dfp_share(idle_ns, active_ns) >= NOTABLE_ROW ? "of its threads' busy time " : "");
    dfp_say_section(finding, "blocked", "blocked");
    if (!one_place)
        dfp_say(finding, "; %s is", dfp_percent_text(there).text);
    dfp_say_wait_place(finding, s->profile, place);
    if (!one_place && !place->caught)
        say_longest_caught(finding, s->profile, &places, active_ns);
    dfp_say(finding, ".");
    say_main_lock(finding, s, id, blocked_ns);
    return true;
}

static bool find_runnable(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];

    if (!waits_much(s, row->own_waits.runnable_ns, row->waits.active_ns))
        return false;
    dfp_wait_places places = dfp_row_wait_places(list->arena, s, id, true, UINT32_MAX);
    const struct dfp_wait_place *place = first_place(&places, true);
    struct dfp_finding *finding =
        dfp_add_warning(list, "runnable", "Run fewer threads, or give it more CPUs or a quieter machine.");

    dfp_say_scope(finding, s, id);
    dfp_say(finding, " spends %s waiting for a CPU",
            dfp_percent_text(dfp_share(row->own_waits.runnable_ns, row->waits.active_ns)).text);
    if (place->other)
        dfp_say(finding, ", most often taken by %s", place->other);
    dfp_say(finding, ".");
    return true;
}

/* A scope that no thread ever worked for only measures a span of time, and is not in a queue. */
static bool find_queued(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    int64_t queued_ns = dfp_queued_ns(s, id);

    if (!(row->flags & DFP_SCOPE_DETACHED) || !row->waits.active_ns || !is_notable(s, queued_ns) ||
        dfp_share(queued_ns, row->total_ns) < WAITING)
        return false;
    struct dfp_finding *finding = dfp_add_warning(list, "queued",
                                                  "Look at what its workers were doing then; if a thread was "
                                                  "working for it, call df_scope_enter there.");
    dfp_say_scope(finding, s, id);
    dfp_say(finding, " spends %s of its time (%s) " DFP_QUEUED_LABEL ".",
            dfp_percent_text(dfp_share(queued_ns, row->total_ns)).text, dfp_time_text(queued_ns).text);
    return true;
}

/* Without waits, a long scope with few samples is the only sign of them. */
static bool find_unexplained(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    int64_t time_ns = DFP_MIN(row->own_ns, row->own_waits.active_ns);
    double sampled = dfp_scant_sampled_share(s, id);

    if (isnan(sampled) || dfp_share(time_ns, s->rows.items[0].total_ns) < UNEXPLAINED ||
        waits_for_others(s, row))
        return false;
    struct dfp_finding *finding =
        dfp_add_note(list, "unexplained", "Record with --waits to see where the rest went.");
    dfp_say_scope(finding, s, id);
    dfp_say(finding, " takes %s%s, but its samples account for %s of that.", dfp_time_text(time_ns).text,
            row->has_phases ? " outside its phases" : "", dfp_percent_text(sampled).text);
    return true;
}

static bool find_slow_calls(struct dfp_findings *list, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    struct dfp_baseline baseline;
    uint32_t said = 0;

    /* A phase is covered by what is said of its parent, when that runs often enough to have slow calls. */
    if (!is_notable(s, row->total_ns) || s->rows.items[row->parent].calls >= DFP_FEWEST_COMPARED_CALLS ||
        !dfp_may_have_slow_calls(s, id))
        return false;
    dfp_baseline_init(&baseline, s, id);
    dfp_slow_groups groups = dfp_slow_groups_of(list->arena, &baseline, id);
    dfp_each (group, &groups)
        if (group->notable && (said++ < EACH_KIND || group->place == 1)) {
            dfp_add_slow_finding(list, s, group);
            dfp_say_slow_allocation(dfp_last(list), s, group);
        }
    dfp_baseline_deinit(&baseline);
    return said;
}

static void find_in_scopes(struct dfp_findings *list, const struct dfp_rollup *s)
{
    static bool (*const finders[])(struct dfp_findings *, const struct dfp_rollup *, uint32_t) = {
        find_failures,    find_blocked,    find_runnable, find_queued,
        find_unexplained, find_slow_calls, find_no_phase, find_tiny_calls};
    dfp_u32_array rows = dfp_rows_by_time(s);

    for (size_t kind = 0; kind < DFP_COUNT(finders); kind++)
        for (uint32_t i = 0, found = 0; i < rows.len && found < EACH_KIND; i++)
            found += s->rows.items[rows.items[i]].calls && finders[kind](list, s, rows.items[i]);
    dfp_array_free(&rows);
}

/* ---- About the samples ---- */

/* For each stack: the outermost overhead on it, and the program's function that called that. */
struct overhead_stack {
    enum dfp_overhead kind;
    uint32_t caller;
};

/* Sums the weight of each kind of overhead by its caller. */
static struct dfp_tally tally_overheads(const struct dfp_rollup *s, const int64_t *weights)
{
    const struct dfp_profile *p = s->profile;
    enum dfp_overhead *kinds = dfp_alloc(p->functions.len, sizeof *kinds);
    struct overhead_stack *stacks = dfp_alloc(p->stacks.len, sizeof *stacks);
    struct dfp_tally tally = {0};

    for (uint32_t i = 1; i < p->functions.len; i++)
        kinds[i] = dfp_overhead_of(p, i);
    for (uint32_t i = 1; i < p->stacks.len; i++) {
        uint32_t parent = p->stacks.items[i].parent;
        stacks[i] = stacks[parent].kind
                        ? stacks[parent]
                        : (struct overhead_stack){kinds[dfp_leaf_function(p, i)], s->own_callers[parent]};
        if (stacks[i].kind && weights[i])
            dfp_tally_at(&tally, stacks[i].kind, stacks[i].caller)->amount += weights[i];
    }
    free(kinds);
    free(stacks);
    dfp_tally_rank(&tally);
    return tally;
}

static void find_overheads(struct dfp_findings *list, const struct dfp_rollup *s, const int64_t *weights,
                           int64_t total)
{
    static const struct {
        const char *kind, *place, *remedy;
    } overheads[DFP_OVERHEAD_COUNT] = {
        [DFP_OVERHEAD_ALLOCATOR] = {"allocator", "the allocator",
                                    "Reuse memory, reserve it ahead, or use an arena."},
        [DFP_OVERHEAD_LOCKS] = {"locks", "locks", "Take them less often, or split what they guard."},
        [DFP_OVERHEAD_LOGGING] = {"logging", "logging",
                                  "Log less, or test the level before building a message."},
        [DFP_OVERHEAD_EXCEPTIONS] = {"exceptions", "exceptions", "Return expected failures as values."},
    };
    struct dfp_tally tally = tally_overheads(s, weights);

    for (unsigned kind = DFP_OVERHEAD_NONE + 1; kind < DFP_OVERHEAD_COUNT; kind++) {
        const struct dfp_sum *first = NULL;
        int64_t weight = 0;
        dfp_each (sum, &tally.sums) {
            first = !first && sum->a == kind ? sum : first;
            weight += sum->a == kind ? sum->amount : 0;
        }
        if (!first || weight < OVERHEAD_SAMPLES || dfp_share(weight, total) < OVERHEAD)
            continue;
        struct dfp_finding *finding = dfp_add_warning(list, overheads[kind].kind, overheads[kind].remedy);
        dfp_say(finding, "%s of the samples are in %s", dfp_percent_text(dfp_share(weight, total)).text,
                overheads[kind].place);
        if (first->b)
            dfp_say_function(finding,
                             dfp_arena_format(list->arena, ", %s of those from ",
                                              dfp_percent_text(dfp_share(first->amount, weight)).text),
                             s->profile, (uint32_t)first->b);
        dfp_say(finding, ".");
    }
    dfp_tally_free(&tally);
}

static void find_unoptimised(struct dfp_findings *list, const struct dfp_profile *p, const int64_t *weights,
                             int64_t total)
{
    struct dfp_tally modules = {0};
    int64_t weight = 0;

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        if (weights[i] && dfp_stack_function(p, i)->flags & DFP_FUNCTION_UNOPTIMISED) {
            dfp_tally_at(&modules, dfp_stack_function(p, i)->module, 0)->amount += weights[i];
            weight += weights[i];
        }
    }
    dfp_tally_rank(&modules);
    if (modules.sums.len && dfp_share(weight, total) >= UNOPTIMISED) {
        const char *path = dfp_text(p, p->modules.items[modules.sums.items[0].a].path);
        struct dfp_finding *finding =
            dfp_add_warning(list, "unoptimised", "Profile a build with -O2 -g: its hot spots will differ.");
        dfp_say(finding, "%s of the samples are in code built without optimisation, %sin ",
                dfp_percent_text(dfp_share(weight, total)).text, modules.sums.len > 1 ? "most of them " : "");
        dfp_say_section(finding, "libs", dfp_basename(path));
        dfp_say(finding, ".");
    }
    dfp_tally_free(&modules);
}

static void find_few_samples(struct dfp_findings *list, const struct dfp_rollup *s, int64_t cpu_total)
{
    const struct dfp_profile *p = s->profile;
    const struct dfp_series *series = dfp_counted_series(p);

    if (!series || strcmp(dfp_text(p, series->unit), "samples") != 0)
        return;
    int64_t count = series == s->cpu ? cpu_total : dfp_series_totals(series).total;
    if (count < 0 || count >= ENOUGH_SAMPLES)
        return;
    struct dfp_finding *finding = dfp_add_warning(
        list, "few_samples",
        dfp_rate_was_too_high(p) ? "Record more work." : "Record more work, or at a higher --rate.");
    if (count)
        dfp_say(finding, "Too few samples to trust a share: with %s, one can be off by %.0f points.",
                dfp_count_text(count).text, 98 / sqrt((double)count));
    else
        dfp_say(finding, "No native samples were taken. That does not mean that the program was idle.");
}

static void find_throttling(struct dfp_findings *list, const struct dfp_profile *p)
{
    double throttled_ns = (double)p->capture.stats[DFP_STAT_CGROUP_THROTTLED_NS];

    if (throttled_ns > 0 && throttled_ns >= (double)(p->capture.to_ns - p->capture.from_ns) * THROTTLED)
        dfp_say(
            dfp_add_warning(list, "cgroup_throttled", "Raise its CPU limit (cpu.max), or run fewer threads."),
            "The program's cgroup ran out of CPU quota, and was throttled for %s during the %scapture.",
            dfp_duration_text(throttled_ns).text, p->narrowed ? "whole " : "");
}

static void find_unused_probes(struct dfp_findings *list, const struct dfp_rollup *s)
{
    const char *pair = dfp_profile_meta(s->profile, "probe_pair", false);

    if (pair && !dfp_has_markers(s))
        dfp_say(dfp_add_note(list, "static_probes",
                             dfp_arena_format(list->arena, "Record again with --operation %s", pair)),
                "The profile has no operations, but the program has static probes that can give it some.");
}

void dfp_find_in_program(struct dfp_findings *list, const struct dfp_rollup *s)
{
    int64_t *weights = dfp_stack_weights(s->profile, s->cpu);
    int64_t total = 0;

    for (uint32_t i = 0; i < s->profile->stacks.len; i++)
        total += weights[i];
    dfp_find_deadlocks(list, s);
    find_unoptimised(list, s->profile, weights, total);
    find_throttling(list, s->profile);
    find_in_scopes(list, s);
    find_overheads(list, s, weights, total);
    find_few_samples(list, s, total);
    find_unused_probes(list, s);
    free(weights);
}
