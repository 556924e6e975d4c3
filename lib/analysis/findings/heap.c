#include "analysis/findings/heap.h"

#include "analysis/calls/calls.h"
#include "analysis/findings/phrases.h"
#include "analysis/heap/growth.h"
#include "base/clock.h"
#include "base/memory.h"

enum {
    EACH_KIND = 3,
    FEW_SAMPLES = 16,
    CHURN_TURNS = 5,         /* a row churns when it frees this many times what it ever holds, ... */
    CHURN_ALLOCATIONS = 100, /* ... in at least this many blocks */
    NOTABLE_BYTES = 1 << 20,
    NOTABLE_OTHER_BYTES = 32 << 20,
};

static const double NOTABLE_PART = 0.1, KEPT_PART = 0.05, CHURN_PART = 0.2, PEAK_OVER_LIVE = 1.1,
                    OTHER_PART = 0.5, MORE = 1.5;

struct heap_context {
    struct dfp_findings *list;
    const struct dfp_rollup *rollup;
    const struct dfp_heap_totals *totals;
    struct dfp_origins origins;
    struct dfp_heap_use *uses; /* by origin */
    const struct dfp_growth *growth;
};

/* ---- Phrases ---- */

/* " in remember ← handle ← main, through strdup". The links open the functions in this weight. */
static void say_chain(struct dfp_finding *finding, const struct dfp_profile *p,
                      const struct dfp_origin *origin, enum dfp_weight_id weight)
{
    uint32_t first = finding->parts.len;

    for (size_t i = 0; i < DFP_CHAIN_FUNCTIONS; i++)
        dfp_say_function(finding, i ? " ← " : " in ", p, origin->functions[i]);
    dfp_say_function(finding, ", through ", p, origin->library);
    for (uint32_t i = first; i < finding->parts.len; i++)
        if (finding->parts.items[i].link)
            finding->parts.items[i].weight = dfp_weights[weight].name;
}

static void say_row(struct dfp_finding *finding, const struct dfp_rollup *s, uint32_t row, bool starts)
{
    if (row && row < s->ambiguous)
        dfp_say_scope(finding, s, row);
    else
        dfp_say(finding, "%sode outside any one scope", starts ? "C" : "c");
}

/* "allocated by query/parse in remember ← main" */
static void say_origin(struct dfp_finding *finding, const struct heap_context *context, uint64_t id,
                       enum dfp_weight_id weight)
{
    bool one_program = !dfp_has_markers(context->rollup) && context->rollup->profile->paths.len <= 2;

    dfp_say(finding, one_program ? "allocated" : "allocated by ");
    if (!one_program)
        say_row(finding, context->rollup, context->origins.all.items[id].row, false);
    if (context->origins.all.items[id].others)
        dfp_say(finding, " in %s (most of all",
                dfp_counted(context->origins.all.items[id].others + 1, "place").text);
    say_chain(finding, context->rollup->profile, &context->origins.all.items[id], weight);
    if (context->origins.all.items[id].others)
        dfp_say(finding, ")");
}

static struct dfp_short_text size_text(double bytes)
{
    return dfp_size_text((uint64_t)dfp_whole(fmax(bytes, 0)));
}

/* The origins whose estimate can carry a finding, the largest first. `first` is origin 0's, in an array of
 * structs of `stride` bytes. */
static struct dfp_tally rank_origins(const struct heap_context *context, const struct dfp_estimate *first,
                                     size_t stride)
{
    struct dfp_tally ranked = {0};

    for (uint32_t i = 0; i < context->origins.all.len; i++) {
        const struct dfp_estimate *estimate = (const void *)((const char *)first + i * stride);
        if (dfp_is_telling(*estimate))
            dfp_push(&ranked.sums, (struct dfp_sum){.a = i, .amount = estimate->bytes});
    }
    dfp_tally_rank(&ranked);
    return ranked;
}

/* ---- How far the figures can be trusted ---- */

void dfp_check_heap(struct dfp_findings *warnings, const struct dfp_profile *p,
                    const struct dfp_heap_totals *totals)
{
    int64_t lost = p->capture.stats[DFP_STAT_LOST_HEAP_SAMPLES];

    if (!totals)
        return;
    if (lost > 0)
        dfp_say(dfp_add_warning(warnings, "lost_heap_samples", "Record with a larger --heap=BYTES."),
                "%s%s did not fit the buffers, so the bytes are too low.",
                p->narrowed ? "In the whole capture, " : "", dfp_counted(lost, "heap sample").text);
    if (totals->unknown.bytes)
        dfp_say(dfp_add_note(warnings, "unknown_fate", NULL),
                "It is not known whether %s was freed, so that is not counted as live.",
                dfp_estimate_text(totals->unknown).text);
    if (dfp_weighs_heap(p) && dfp_heap_use_margin(p, &totals->use) >= dfp_whole_weight(p) / 2 &&
        dfp_weight_series(p)->samples.len < FEW_SAMPLES)
        dfp_say(dfp_add_warning(warnings, "few_heap_samples", "Record with a smaller --heap=BYTES."),
                "The weight '%s' has %s, so it can miss or double an amount of about %s.",
                dfp_text(p, dfp_weight_series(p)->name),
                dfp_counted(dfp_weight_series(p)->samples.len, "sample").text,
                size_text((double)p->capture.heap_sample_bytes).text);
}

/* ---- What grows, and what stays ---- */

static void say_rate(struct dfp_finding *finding, const struct heap_context *context,
                     const struct dfp_growth *growth)
{
    double bytes = (double)growth->rise.bytes;

    if (growth->calls) {
        dfp_say(finding, "%s for each of the %s of ", size_text(bytes / (double)growth->calls).text,
                dfp_counted(growth->calls, "call").text);
        dfp_say_scope(finding, context->rollup, growth->operation);
    } else {
        dfp_say(finding, "%s a second",
                size_text(bytes * DFP_SECOND / (double)DFP_MAX(growth->span_ns, 1)).text);
    }
}

static void say_growth(const struct heap_context *context, uint64_t id)
{
    const struct dfp_growth *growth = &context->growth[id];
    bool stays = context->uses[id].live.bytes >= growth->rise.bytes / 2;
    struct dfp_finding *finding =
        stays ? dfp_add_warning(context->list, "heap_growth", "If that is not meant to stay, it is a leak.")
              : dfp_add_note(context->list, "heap_growth", NULL);

    dfp_say(finding, "Memory ");
    say_origin(finding, context, id, stays ? DFP_WEIGHT_LIVE : DFP_WEIGHT_PEAK);
    dfp_say(finding, " grows steadily, by %s in %s: ", dfp_estimate_text(growth->rise).text,
            dfp_time_text(growth->span_ns).text);
    say_rate(finding, context, growth);
    dfp_say(finding, stays ? "." : ". Most of it is freed by the end, but a longer run would hold more.");
}

static void find_growth(const struct heap_context *context)
{
    struct dfp_tally ranked = rank_origins(context, &context->growth->rise, sizeof *context->growth);
    uint32_t said = 0;

    dfp_each (sum, &ranked.sums)
        if (!context->growth[sum->a].stopped && said++ < EACH_KIND)
            say_growth(context, sum->a);
    dfp_tally_free(&ranked);
}

static void find_kept(const struct heap_context *context)
{
    const struct dfp_capture *capture = &context->rollup->profile->capture;
    struct dfp_tally ranked = rank_origins(context, &context->uses->live, sizeof *context->uses);
    uint32_t said = 0;

    dfp_each (sum, &ranked.sums) {
        const struct dfp_growth *growth = &context->growth[sum->a];
        if ((growth->rise.bytes && !growth->stopped) || sum->amount < NOTABLE_BYTES ||
            dfp_share(sum->amount, context->totals->use.peak.bytes) < KEPT_PART || said++ >= EACH_KIND)
            continue;
        uint64_t last_ns = 0;
        dfp_each_block_of (block, context->rollup->profile, DFP_WEIGHT_LIVE)
            if (context->origins.of_block[block - context->rollup->profile->blocks.items] == sum->a)
                last_ns = block->sample.time_ns;
        struct dfp_finding *finding = dfp_add_note(context->list, "heap_kept", NULL);
        dfp_say(finding, "%s ", dfp_estimate_text(context->uses[sum->a].live).text);
        say_origin(finding, context, sum->a, DFP_WEIGHT_LIVE);
        if (last_ns <= capture->to_ns - (capture->to_ns - capture->from_ns) / 4)
            dfp_say(finding, " is still held at the end, but has not grown since %s.",
                    dfp_time_text((int64_t)last_ns).text);
        else
            dfp_say(finding, " is still held at the end, but does not grow steadily.");
        if (growth->calls) {
            dfp_say(finding, " Until then it grew by ");
            say_rate(finding, context, growth);
            dfp_say(finding, ".");
        }
    }
    dfp_tally_free(&ranked);
}

/* A peak that is hardly above what stays is explained by the findings on that. */
static void find_peak(const struct heap_context *context)
{
    const struct dfp_heap_use *whole = &context->totals->use;

    if (!dfp_is_telling(whole->peak) || whole->peak.bytes < NOTABLE_BYTES ||
        (double)whole->peak.bytes < PEAK_OVER_LIVE * (double)whole->live.bytes)
        return;
    struct dfp_tally ranked = rank_origins(context, &context->uses->peak, sizeof *context->uses);
    struct dfp_finding *finding = dfp_add_note(context->list, "heap_peak", NULL);
    uint32_t said = 0;

    dfp_say(finding, "The heap peaks at %s after %s", dfp_estimate_text(whole->peak).text,
            dfp_time_text(context->totals->peak_ns).text);
    dfp_each (sum, &ranked.sums) {
        double share = dfp_share(sum->amount, whole->peak.bytes);
        if (share < NOTABLE_PART || said >= EACH_KIND)
            break;
        dfp_say(finding, said++ ? "; %s is " : ". Of that, %s is ", dfp_percent_text(share).text);
        say_origin(finding, context, sum->a, DFP_WEIGHT_PEAK);
    }
    dfp_say(finding, said ? "." : ", and no one place holds much of that.");
    dfp_tally_free(&ranked);
}

/* ---- Churn ---- */

/* Of the blocks that were allocated and freed again. */
struct turnover {
    struct dfp_estimate freed;
    int64_t held, most_held;
};

static bool churns(const struct turnover *turnover)
{
    return turnover->freed.bytes / CHURN_TURNS >= turnover->most_held;
}

/* `groups` gives each origin's place among the `count` results. */
static struct turnover *measure_turnover(const struct heap_context *context, const uint32_t *groups,
                                         uint32_t count)
{
    struct turnover *all = dfp_alloc(count, sizeof *all);

    dfp_each (step, &context->rollup->profile->heap_history) {
        const struct dfp_block *block = &context->rollup->profile->blocks.items[step->id];
        struct turnover *group = &all[groups[context->origins.of_block[step->id]]];
        if (block->fate != DFP_FATE_FREED || block->carried)
            continue;
        int64_t bytes = dfp_step_bytes(context->rollup->profile, step);
        if (bytes > 0)
            dfp_estimate_add(&group->freed, dfp_block_estimate(block));
        group->held += bytes;
        group->most_held = DFP_MAX(group->most_held, group->held);
    }
    return all;
}

static void say_churn(const struct heap_context *context, uint32_t row, struct dfp_estimate freed,
                      uint32_t origin, int64_t origin_bytes)
{
    int64_t calls = context->rollup->rows.items[row].calls;
    struct dfp_finding *finding =
        dfp_add_note(context->list, "heap_churn", "Reuse that memory, reserve it ahead, or use an arena.");

    say_row(finding, context->rollup, row, true);
    dfp_say(finding, " churns: it allocates and frees again %s", dfp_estimate_text(freed).text);
    if (calls > 1)
        dfp_say(finding, ", %s a call", size_text(dfp_share(freed.bytes, calls)).text);
    dfp_say(finding, ", in blocks of about %s. Of that, %s is",
            size_text((double)freed.bytes / freed.allocations).text,
            dfp_percent_text(dfp_share(origin_bytes, freed.bytes)).text);
    say_chain(finding, context->rollup->profile, &context->origins.all.items[origin], DFP_WEIGHT_ALLOCATED);
    dfp_say(finding, ".");
}

/* An origin that is seen to hold its memory is set aside, so that it does not hide the churn in its row. */
static void find_churn(const struct heap_context *context)
{
    uint32_t count = context->origins.all.len, aside = context->rollup->rows.len;
    uint32_t *groups = dfp_alloc(count, sizeof *groups);
    struct dfp_tally ranked = {0};

    for (uint32_t i = 0; i < count; i++)
        groups[i] = i;
    struct turnover *origins = measure_turnover(context, groups, count);
    for (uint32_t i = 0; i < count; i++)
        groups[i] = dfp_is_telling(origins[i].freed) && !churns(&origins[i])
                        ? aside
                        : context->origins.all.items[i].row;
    struct turnover *rows = measure_turnover(context, groups, aside + 1);
    for (uint32_t i = 0; i < aside; i++)
        if (dfp_is_telling(rows[i].freed) && churns(&rows[i]) &&
            rows[i].freed.allocations >= CHURN_ALLOCATIONS &&
            dfp_share(rows[i].freed.bytes, context->totals->use.allocated.bytes) >= CHURN_PART)
            dfp_push(&ranked.sums, (struct dfp_sum){.a = i, .amount = rows[i].freed.bytes});
    dfp_tally_rank(&ranked);
    for (uint32_t place = 0; place < DFP_MIN(ranked.sums.len, EACH_KIND); place++) {
        uint32_t row = (uint32_t)ranked.sums.items[place].a, most = 0;
        for (uint32_t i = 0; i < count; i++)
            if (groups[i] == row &&
                (groups[most] != row || origins[i].freed.bytes > origins[most].freed.bytes))
                most = i;
        say_churn(context, row, rows[row].freed, most, origins[most].freed.bytes);
    }
    dfp_tally_free(&ranked);
    free(origins);
    free(rows);
    free(groups);
}

/* ---- The resident size ---- */

const char *dfp_resident_sentence(struct dfp_arena *arena, const struct dfp_heap_totals *totals)
{
    const struct dfp_memory_point *at = &totals->most_resident;

    if (at->other_bytes < 0)
        return NULL;
    int64_t rest = DFP_MAX(at->resident_bytes - at->heap_bytes, 0);
    const char *start =
        dfp_arena_format(arena, "The resident size is highest after %s, at %s. The heap is then about %s",
                         dfp_time_text(at->time_ns).text, size_text((double)at->resident_bytes).text,
                         size_text((double)at->heap_bytes).text);
    if (!rest)
        return dfp_arena_format(
            arena, "%s, so some of it is not resident: pages count only once they are touched.", start);
    return dfp_arena_format(
        arena, "%s, and does not explain %s (%s), of which files and shared memory are %s.", start,
        size_text((double)rest).text, dfp_percent_text(dfp_share(rest, at->resident_bytes)).text,
        size_text((double)(rest - at->other_bytes)).text);
}

static void find_unexplained(const struct heap_context *context)
{
    const struct dfp_memory_point *at = &context->totals->most_resident;

    if (at->other_bytes >= NOTABLE_OTHER_BYTES &&
        dfp_share(at->other_bytes, at->resident_bytes) >= OTHER_PART)
        dfp_say(
            dfp_add_note(context->list, "heap_unexplained",
                         "The rest may be freed memory that the allocator keeps, stacks, static data, pages "
                         "that forked processes share, or an allocator that was not sampled."),
            "%s", dfp_resident_sentence(context->list->arena, context->totals));
}

/* Takes all but its origins from `context`. */
static struct heap_context sum_origins(struct dfp_arena *arena, struct heap_context context,
                                       struct dfp_origins origins)
{
    const struct dfp_profile *p = context.rollup->profile;

    context.origins = origins;
    context.uses = dfp_arena_alloc(arena, origins.all.len, sizeof *context.uses);
    context.growth = dfp_growth_by_origin(arena, context.rollup, &origins);
    for (uint32_t i = 0; i < p->blocks.len; i++)
        dfp_heap_use_add(&context.uses[origins.of_block[i]], p, &p->blocks.items[i]);
    return context;
}

/* An origin is minor when it holds memory, but too little to be named by itself. */
static struct heap_context pool_minor_origins(struct dfp_arena *arena, const struct heap_context *context)
{
    int64_t *weights = dfp_arena_alloc(arena, context->origins.all.len, sizeof *weights);

    for (uint32_t i = 0; i < context->origins.all.len; i++) {
        const struct dfp_heap_use *use = &context->uses[i];
        struct dfp_estimate held = use->live.bytes > use->peak.bytes ? use->live : use->peak;
        bool major =
            dfp_is_telling(held) && dfp_share(held.bytes, context->totals->use.peak.bytes) >= KEPT_PART;
        weights[i] = major || context->growth[i].rise.bytes ? 0 : held.bytes;
    }
    return sum_origins(arena, *context, dfp_pool_origins(arena, context->rollup, &context->origins, weights));
}

void dfp_find_in_heap(struct dfp_findings *list, const struct dfp_rollup *s,
                      const struct dfp_heap_totals *totals)
{
    struct dfp_arena arena = {0};
    struct heap_context context =
        sum_origins(&arena, (struct heap_context){list, s, .totals = totals}, dfp_origins_of(&arena, s));

    if (s->profile->blocks.len) {
        struct heap_context pooled = pool_minor_origins(&arena, &context);
        find_growth(&pooled);
        find_peak(&pooled);
        find_kept(&pooled);
        find_churn(&context);
    }
    find_unexplained(&context);
    dfp_arena_free(&arena);
}

/* ---- Slow calls against typical ones ---- */

enum side { NEITHER, SLOW, TYPICAL, SIDES };

/* By scope, the side of the call that it is in. Typical calls are the middle half by duration, less any that
 * are slow beside the median; a summary stands for all of its calls. */
static uint8_t *choose_sides(const struct dfp_rollup *s, const struct dfp_slow_group *group,
                             int64_t calls[SIDES])
{
    const struct dfp_profile *p = s->profile;
    const struct dfp_durations *durations = dfp_row_durations(s, group->row);
    double slow_ns = DFP_SLOW_RATIO * (double)dfp_percentile_ns(durations, 50);
    uint8_t *sides = dfp_alloc(p->scopes.len, sizeof *sides);
    uint64_t seen = 0;

    for (int64_t i = 0; i < group->ledger->calls; i++)
        sides[group->scopes[i]] = SLOW;
    calls[SLOW] = group->ledger->calls;
    dfp_each (bucket, &durations->buckets) {
        seen += bucket->count;
        if (!sides[bucket->scope] && seen > durations->calls / 4 &&
            seen - bucket->count < durations->calls / 4 * 3 && (double)bucket->min_ns < slow_ns) {
            sides[bucket->scope] = TYPICAL;
            calls[TYPICAL] += (int64_t)p->scopes.items[bucket->scope].calls;
        }
    }
    for (uint32_t i = 1; i < p->scopes.len; i++)
        sides[i] = sides[i] ? sides[i] : sides[p->scopes.items[i].parent];
    return sides;
}

/* The origin that adds most to a slow call. */
static void say_extra_origin(struct dfp_finding *finding, const struct dfp_rollup *s, const uint8_t *sides,
                             const int64_t calls[SIDES], double extra_bytes)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_arena arena = {0};
    struct dfp_origins origins = dfp_origins_of(&arena, s);
    double *extra = dfp_arena_alloc(&arena, origins.all.len, sizeof *extra);
    uint32_t most = 0;

    dfp_each_block_of (block, p, DFP_WEIGHT_ALLOCATED) {
        enum side side = sides[block->sample.scope];
        extra[origins.of_block[block - p->blocks.items]] +=
            side ? (side == SLOW ? 1 : -1) * dfp_share(block->sample.weight, calls[side]) : 0;
    }
    for (uint32_t i = 1; i < origins.all.len; i++)
        most = extra[i] > extra[most] ? i : most;
    if (origins.all.items[most].functions[0]) {
        dfp_say(finding, "; %s of the extra is", dfp_percent_text(fmin(extra[most] / extra_bytes, 1)).text);
        say_chain(finding, p, &origins.all.items[most], DFP_WEIGHT_ALLOCATED);
    }
    dfp_arena_free(&arena);
}

/* A side with no sample may still have allocated about one sampling distance. */
void dfp_say_slow_allocation(struct dfp_finding *finding, const struct dfp_rollup *s,
                             const struct dfp_slow_group *group)
{
    const struct dfp_profile *p = s->profile;

    if (!dfp_has_heap(p) || !dfp_has_all_samples(p))
        return;
    struct dfp_estimate sums[SIDES] = {0};
    int64_t calls[SIDES] = {0};
    double mean[SIDES], margin[SIDES];
    uint8_t *sides = choose_sides(s, group, calls);

    dfp_each_block_of (block, p, DFP_WEIGHT_ALLOCATED)
        dfp_estimate_add(&sums[sides[block->sample.scope]], dfp_block_estimate(block));
    for (enum side side = SLOW; side < SIDES; side++) {
        mean[side] = dfp_share(sums[side].bytes, calls[side]);
        margin[side] =
            dfp_share(DFP_MAX(dfp_margin_of(sums[side]), (int64_t)p->capture.heap_sample_bytes), calls[side]);
    }
    double extra = mean[SLOW] - mean[TYPICAL], doubt = hypot(margin[SLOW], margin[TYPICAL]);
    bool more =
        calls[TYPICAL] && dfp_is_telling(sums[SLOW]) && extra > doubt && mean[SLOW] >= MORE * mean[TYPICAL];
    bool alike = dfp_is_telling(sums[TYPICAL]) && mean[SLOW] + doubt < MORE * mean[TYPICAL];

    if (more || alike) {
        dfp_say(
            finding, " %s %s: %s%s, against %s for a typical call",
            calls[SLOW] == 1 ? "It allocates" : "They allocate", more ? "more" : "about the same or less",
            dfp_bytes_text(dfp_whole(mean[SLOW]), dfp_margin_of(sums[SLOW]) / calls[SLOW]).text,
            calls[SLOW] == 1 ? "" : " each",
            sums[TYPICAL].bytes
                ? dfp_bytes_text(dfp_whole(mean[TYPICAL]), dfp_margin_of(sums[TYPICAL]) / calls[TYPICAL]).text
                : "nothing sampled");
        if (more)
            say_extra_origin(finding, s, sides, calls, extra);
        dfp_say(finding, ".");
    }
    free(sides);
}
