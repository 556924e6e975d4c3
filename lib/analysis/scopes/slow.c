/* Why the slow calls are slow: the mean slow call less the mean typical one, by phase and by function. */
#include "analysis/scopes/slow.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "base/memory.h"

#include <math.h>

enum { FEWEST_CALLS = 20, SLOW_PERCENT = 5, CAUSES_LISTED = 5, FEWEST_SAMPLES = 3 };

static const double LEAST_SHARE = 0.05, LEAST_TAG_GAP = 0.5, CHANCE = 0.02;

enum state { RUNNING, BLOCKED, RUNNABLE };

/* Some calls of one row, with their descendants after them. */
struct group {
    dfp_u32_array scopes;
    uint32_t roots;
    int64_t calls, total_ns;
};

/* In each tally, `amount` is the slow calls' sum and `other` the typical ones'. */
struct contrast {
    struct dfp_arena *arena;
    const struct dfp_rollup *rollup;
    struct group slow, typical;
    struct dfp_tally phases;    /* own time by path */
    struct dfp_tally functions; /* time by leaf and own caller, and state */
    struct dfp_tally tags;      /* calls by key and value */
};

/* The middle half of the calls. Summarised ones cannot be told apart, so they all count. */
static dfp_u32_array typical_calls(const struct dfp_rollup *s, const struct dfp_durations *durations)
{
    uint64_t seen = 0, quarter = durations->calls / 4;
    struct dfp_map summaries = {0};
    dfp_u32_array scopes = {0};

    dfp_each (bucket, &durations->buckets) {
        bool summary = s->profile->scopes.items[bucket->scope].flags & DFP_SCOPE_SUMMARY;
        if (summary ? !(*dfp_map_slot(&summaries, bucket->scope, 0))++
                    : seen >= quarter && seen < durations->calls - quarter)
            dfp_push(&scopes, bucket->scope);
        seen += bucket->count;
    }
    dfp_map_free(&summaries);
    return scopes;
}

static struct group make_group(const struct dfp_rollup *s, dfp_u32_array scopes)
{
    struct group group = {.scopes = scopes, .roots = scopes.len};

    dfp_each (id, &scopes) {
        group.calls += (int64_t)s->profile->scopes.items[*id].calls;
        group.total_ns += (int64_t)s->profile->scopes.items[*id].duration_ns;
    }
    dfp_add_descendants(s, &group.scopes);
    return group;
}

static void add_to(struct dfp_tally *tally, uint64_t a, uint64_t b, bool slow, int64_t amount)
{
    struct dfp_sum *sum = dfp_tally_at(tally, a, b);
    *(slow ? &sum->amount : &sum->other) += amount;
}

static void tally_functions(struct contrast *c, const struct group *group, const struct dfp_series *series)
{
    const struct dfp_rollup *s = c->rollup;
    dfp_sample_list samples = {0};
    enum state state = series == s->blocked ? BLOCKED : series == s->runnable ? RUNNABLE : RUNNING;
    int64_t unit_ns = !series ? 0 : state == RUNNING ? (int64_t)series->period_ns : 1;

    for (uint32_t i = 0; unit_ns && i < group->scopes.len; i++)
        dfp_scope_samples(s, series, group->scopes.items[i], &samples);
    dfp_sample_array stacks = dfp_merge_stacks(s, &samples);
    dfp_each (each, &stacks) {
        /* Where a thread was when it lost its CPU is chance. */
        uint32_t stack = state == RUNNABLE ? 0 : each->stack;
        uint32_t leaf = (state == BLOCKED ? dfp_user_function : dfp_leaf_function)(s->profile, stack);
        add_to(&c->functions, (uint64_t)s->own_callers[stack] << 32 | leaf, state, group == &c->slow,
               each->weight * unit_ns);
    }
    dfp_array_free(&stacks);
    dfp_array_free(&samples);
}

static void tally_group(struct contrast *c, const struct group *group)
{
    const struct dfp_profile *p = c->rollup->profile;
    bool slow = group == &c->slow;

    for (uint32_t i = 0; i < group->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[group->scopes.items[i]];
        add_to(&c->phases, scope->path, 0, slow, (int64_t)DFP_MIN(scope->own_ns, scope->duration_ns));
    }
    for (uint32_t i = 0; i < group->roots; i++)
        dfp_each_member (tag, &c->rollup->tags, group->scopes.items[i])
            add_to(&c->tags, p->tags.items[*tag].key, p->tags.items[*tag].value, slow, 1);
    tally_functions(c, group, c->rollup->cpu);
    tally_functions(c, group, c->rollup->blocked);
    tally_functions(c, group, c->rollup->runnable);
}

/* How much more of it a slow call has than a typical one. */
static double excess(const struct contrast *c, int64_t slow_sum, int64_t typical_sum)
{
    return dfp_share(slow_sum, c->slow.calls) - dfp_share(typical_sum, c->typical.calls);
}

static int by_excess(const void *a, const void *b, void *contrast)
{
    const struct dfp_sum *x = a, *y = b;
    int order = DFP_ORDER(excess(contrast, y->amount, y->other), excess(contrast, x->amount, x->other));
    return order ? order : x->a != y->a ? DFP_ORDER(x->a, y->a) : DFP_ORDER(x->b, y->b);
}

/* Leaves the few sums whose excess is at least `least`, the largest first. */
static void keep_causes(struct contrast *c, struct dfp_tally *tally, double least)
{
    uint32_t kept = 0;

    dfp_each (sum, &tally->sums)
        if (excess(c, sum->amount, sum->other) >= least)
            tally->sums.items[kept++] = *sum;
    if (kept)
        qsort_r(tally->sums.items, kept, sizeof *tally->sums.items, by_excess, c);
    tally->sums.len = DFP_MIN(kept, CAUSES_LISTED);
}

static struct dfp_slow_cause cause_of(const struct contrast *c, const struct dfp_sum *sum)
{
    return (struct dfp_slow_cause){.slow_ns = sum->amount / c->slow.calls,
                                   .typical_ns = sum->other / c->typical.calls,
                                   .share = dfp_ratio(excess(c, sum->amount, sum->other),
                                                      excess(c, c->slow.total_ns, c->typical.total_ns))};
}

static void list_phases(struct dfp_slow_calls *slow, const struct contrast *c)
{
    dfp_each (sum, &c->phases.sums) {
        struct dfp_slow_cause *cause = dfp_add(c->arena, &slow->phases, cause_of(c, sum));
        cause->scope = (uint32_t)sum->a;
        cause->name = dfp_row_path(c->arena, c->rollup, cause->scope);
        cause->own = c->rollup->rows.items[cause->scope].has_phases;
    }
}

static void list_functions(struct dfp_slow_calls *slow, const struct contrast *c)
{
    const struct dfp_profile *p = c->rollup->profile;

    dfp_each (sum, &c->functions.sums) {
        /* A sample or two in the slow calls may be chance. */
        if (sum->b == RUNNING && (uint64_t)sum->amount / FEWEST_SAMPLES < c->rollup->cpu->period_ns)
            continue;
        struct dfp_slow_cause *cause = dfp_add(c->arena, &slow->functions, cause_of(c, sum));
        uint32_t caller = (uint32_t)(sum->a >> 32);
        cause->function = (uint32_t)sum->a;
        cause->from = caller == cause->function ? 0 : caller;
        cause->blocked = sum->b == BLOCKED;
        cause->runnable = sum->b == RUNNABLE;
        cause->name = cause->runnable ? "waiting for a CPU" : dfp_function_label(p, cause->function);
        cause->from_name = cause->from ? dfp_function_label(p, cause->from) : NULL;
    }
}

/* Whether so many slow calls would rarely have a tag, were they picked at random (Chernoff's bound). */
static bool is_pattern(const struct contrast *c, const struct dfp_sum *tag)
{
    double slow = dfp_share(tag->amount, c->slow.calls);
    double all = dfp_share(tag->amount + tag->other, c->slow.calls + c->typical.calls);
    double divergence = slow * log(slow / all) + (slow < 1 ? (1 - slow) * log((1 - slow) / (1 - all)) : 0);

    return tag->amount > 1 && exp(-divergence * (double)c->slow.calls) < CHANCE;
}

/* Summaries keep no tags, so with them nothing can be said. */
static void list_tags(struct dfp_slow_calls *slow, const struct contrast *c)
{
    const struct dfp_profile *p = c->rollup->profile;

    dfp_each (sum, &c->tags.sums)
        if (c->typical.calls == c->typical.roots && is_pattern(c, sum))
            dfp_add(c->arena, &slow->tags,
                    (struct dfp_slow_tag){dfp_text(p, (uint32_t)sum->a), dfp_text(p, (uint32_t)sum->b),
                                          dfp_ratio((double)sum->amount, (double)c->slow.calls),
                                          dfp_ratio((double)sum->other, (double)c->typical.calls)});
}

static const struct dfp_slow_calls *compare_groups(struct contrast *c)
{
    double gap_ns = excess(c, c->slow.total_ns, c->typical.total_ns);

    if (!c->slow.calls || !c->typical.calls || gap_ns <= 0)
        return NULL;
    tally_group(c, &c->slow);
    tally_group(c, &c->typical);
    keep_causes(c, &c->phases, gap_ns * LEAST_SHARE);
    keep_causes(c, &c->functions, gap_ns * LEAST_SHARE);
    keep_causes(c, &c->tags, LEAST_TAG_GAP);
    struct dfp_slow_calls *slow =
        dfp_keep(c->arena, (struct dfp_slow_calls){.slow_calls = c->slow.calls,
                                                   .typical_calls = c->typical.calls,
                                                   .slow_ns = c->slow.total_ns / c->slow.calls,
                                                   .typical_ns = c->typical.total_ns / c->typical.calls});
    list_phases(slow, c);
    list_functions(slow, c);
    list_tags(slow, c);
    return slow;
}

const struct dfp_slow_calls *dfp_slow_calls_of(struct dfp_arena *arena, const struct dfp_rollup *s,
                                               uint32_t row)
{
    const struct dfp_durations *durations = dfp_row_durations(s, row);

    if (durations->calls < FEWEST_CALLS)
        return NULL;
    struct contrast c = {
        .arena = arena,
        .rollup = s,
        .slow = make_group(s, dfp_slowest_calls(s, durations, durations->calls / (100 / SLOW_PERCENT))),
        .typical = make_group(s, typical_calls(s, durations))};
    const struct dfp_slow_calls *slow = compare_groups(&c);

    dfp_array_free(&c.slow.scopes);
    dfp_array_free(&c.typical.scopes);
    dfp_tally_free(&c.phases);
    dfp_tally_free(&c.functions);
    dfp_tally_free(&c.tags);
    return slow;
}
