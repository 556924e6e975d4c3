#include "analysis/report/timeline.h"

#include "base/memory.h"

#include <string.h>

enum {
    MAX_CALLS = 120000,
    MAX_VISITS = 40000,
    MAX_PLACES = 2000,
    MAX_MAIN_SAMPLES = 400000,  /* of the default series */
    MAX_OTHER_SAMPLES = 240000, /* shared by the rest */
    MAX_PINNED_ROWS = 60000,    /* calls and samples inside the slowest calls, on top of those */
};

static int ascending(const void *left, const void *right)
{
    return DFP_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* ---- The slowest calls, which open on their own ---- */

static dfp_u32_array list_slowest(const struct dfp_model *model)
{
    dfp_u32_array scopes = {0};

    dfp_each (listed, &model->scopes)
        if (listed->figures.detail)
            dfp_each (call, &listed->figures.detail->slowest)
                dfp_push(&scopes, call->instance);
    return scopes;
}

static uint64_t *count_rows_inside(const struct dfp_profile *profile)
{
    uint64_t *rows_inside = dfp_alloc(profile->scopes.len, sizeof *rows_inside);

    dfp_each (series, &profile->series)
        dfp_each (sample, &series->samples)
            rows_inside[sample->scope]++;
    for (uint32_t scope = profile->scopes.len - 1; scope; scope--)
        rows_inside[profile->scopes.items[scope].parent] += ++rows_inside[scope];
    return rows_inside;
}

/* Pins as many as fit, the smallest first. Gives, by scope, whether it is pinned or inside one that is. */
static bool *pin_slowest(const struct dfp_profile *profile, const dfp_u32_array *slowest,
                         const uint64_t *rows_inside)
{
    bool *pinned = dfp_alloc(profile->scopes.len, sizeof *pinned);
    uint64_t rows = 0;
    dfp_u64_array by_size = {0};

    dfp_each (scope, slowest)
        dfp_push(&by_size, DFP_MIN(rows_inside[*scope], UINT32_MAX) << 32 | *scope);
    dfp_sort(&by_size, ascending);
    dfp_each (entry, &by_size)
        pinned[(uint32_t)*entry] = (rows += *entry >> 32) <= MAX_PINNED_ROWS;
    for (uint32_t scope = 1; scope < profile->scopes.len; scope++)
        pinned[scope] |= pinned[profile->scopes.items[scope].parent];
    dfp_array_free(&by_size);
    return pinned;
}

/* ---- Calls ---- */

/* The length that at most `limit` of these reach. Frees the array. */
static uint64_t shortest_kept_ns(dfp_u64_array *lengths, uint32_t limit)
{
    uint64_t shortest_ns = 0;

    if (lengths->len > limit) {
        dfp_sort(lengths, ascending);
        shortest_ns = lengths->items[lengths->len - limit - 1] + 1;
    }
    dfp_array_free(lengths);
    return shortest_ns;
}

static bool is_drawable(const struct dfp_model *model, const struct dfp_scope *scope)
{
    return !(scope->flags & (DFP_SCOPE_SUMMARY | DFP_SCOPE_UNTIMED)) && dfp_model_lists(model, scope->path);
}

static void add_calls(struct dfp_page_timeline *t, const struct dfp_model *model,
                      const dfp_u32_array *slowest, const bool *pinned)
{
    const struct dfp_profile *profile = model->rollup.profile;
    bool *listed = dfp_alloc(profile->scopes.len, sizeof *listed);
    dfp_u64_array lengths = {0};

    dfp_each (scope, slowest)
        listed[*scope] = true;
    dfp_each_row (scope, &profile->scopes)
        if (is_drawable(model, scope))
            dfp_push(&lengths, scope->duration_ns);
    uint64_t shortest_ns = shortest_kept_ns(&lengths, MAX_CALLS);

    for (uint32_t id = 1; id < profile->scopes.len; id++) {
        const struct dfp_scope *scope = &profile->scopes.items[id];
        uint32_t parent = t->call_of_scope[id] = t->call_of_scope[scope->parent];
        if (is_drawable(model, scope) && (scope->duration_ns >= shortest_ns || pinned[id] || listed[id]))
            t->call_of_scope[id] = dfp_push(
                &t->calls, (struct dfp_page_call){
                               .index = id, .parent = parent, .listed = listed[id], .pinned = pinned[id]});
        else if (!(scope->flags & DFP_SCOPE_UNTIMED))
            t->calls_left_out += scope->calls;
    }
    free(listed);
}

/* A visit goes under the call that it works for. */
static void add_visits(struct dfp_page_timeline *t, const struct dfp_model *model)
{
    const struct dfp_profile *profile = model->rollup.profile;
    dfp_u64_array lengths = {0};

    dfp_each (visit, &profile->visits)
        dfp_push(&lengths, visit->end_ns - visit->start_ns);
    uint64_t shortest_ns = shortest_kept_ns(&lengths, MAX_VISITS);

    for (uint32_t i = 0; i < profile->visits.len; i++) {
        const struct dfp_visit *visit = &profile->visits.items[i];
        if (dfp_model_lists(model, profile->scopes.items[visit->scope].path) &&
            visit->end_ns - visit->start_ns >= shortest_ns)
            dfp_push(&t->calls, (struct dfp_page_call){
                                    .index = i, .parent = t->call_of_scope[visit->scope], .visit = true});
        else
            t->visits_left_out++;
    }
}

/* ---- Samples ---- */

/* The weight for which one light sample will stand, so that about `limit` are kept; 0 keeps them all. */
static uint64_t choose_stride(const struct dfp_series *series, uint32_t limit)
{
    double stride = 0x1p62;

    if (series->samples.len <= limit)
        return 0;
    /* Heavy samples are kept as they are. Each round finds more of them, and spreads what room is left. */
    for (int round = 0; round < 4; round++) {
        double light_weight = 0;
        uint32_t heavy = 0;
        dfp_each (sample, &series->samples) {
            bool is_heavy = (double)sample->weight >= stride;
            heavy += is_heavy;
            light_weight += is_heavy ? 0 : (double)DFP_MAX(sample->weight, 0);
        }
        if (heavy < limit)
            stride = DFP_MIN(stride, 1 + light_weight / (limit - heavy));
    }
    return (uint64_t)stride;
}

/* Picks one point in each stride of weight. It is a random one, as a fixed one could lock onto a loop. */
struct picker {
    uint64_t stride, strides, until_pick, until_end;
};

static void next_stride(struct picker *picker)
{
    uint64_t offset = dfp_hash_pair(++picker->strides, picker->stride) % picker->stride;

    picker->until_pick += picker->until_end + offset;
    picker->until_end = picker->stride - offset;
}

/* The weight that a sample stands for; 0 drops it. */
static int64_t thinned_weight(struct picker *picker, int64_t weight)
{
    uint64_t picked = 0;

    if (weight <= 0 || (uint64_t)weight >= picker->stride)
        return weight > 0 || !picker->stride ? weight : 0;
    if (!picker->strides)
        next_stride(picker);
    for (; picker->until_pick < (uint64_t)weight; next_stride(picker))
        picked += picker->stride;
    picker->until_pick -= (uint64_t)weight;
    return (int64_t)picked;
}

/* The samples' indexes by thread, and in time order within each. */
static uint32_t *order_by_thread(const struct dfp_profile *profile, const struct dfp_series *series)
{
    uint32_t *next = dfp_alloc((size_t)profile->threads.len + 1, sizeof *next);
    uint32_t *order = dfp_alloc(series->samples.len, sizeof *order);

    dfp_each (sample, &series->samples)
        next[sample->thread + 1]++;
    for (uint32_t thread = 1; thread < profile->threads.len; thread++)
        next[thread] += next[thread - 1];
    for (uint32_t i = 0; i < series->samples.len; i++)
        order[next[series->samples.items[i].thread]++] = i;
    free(next);
    return order;
}

static struct dfp_page_series pick_samples(const struct dfp_profile *profile, const struct dfp_series *series,
                                           const bool *pinned, uint32_t limit)
{
    struct picker picker = {.stride = choose_stride(series, limit)};
    struct dfp_page_series picked = {.present = true, .thinned = picker.stride > 1};
    uint32_t *order = order_by_thread(profile, series);

    for (uint32_t i = 0; i < series->samples.len; i++) {
        const struct dfp_sample *sample = &series->samples.items[order[i]];
        int64_t weight = pinned[sample->scope] ? sample->weight : thinned_weight(&picker, sample->weight);
        if (weight)
            dfp_push(&picked.samples, (struct dfp_page_sample){weight, .index = order[i]});
    }
    free(order);
    return picked;
}

static void add_samples(struct dfp_page_timeline *t, const struct dfp_profile *profile, const bool *pinned)
{
    uint32_t others = 0;

    for (uint32_t i = 0; i < profile->series.len; i++)
        others += i != profile->default_series && profile->series.items[i].samples.len;
    dfp_resize(&t->series, profile->series.len);
    for (uint32_t i = 0; i < profile->series.len; i++) {
        const struct dfp_series *series = &profile->series.items[i];
        uint32_t limit =
            i == profile->default_series ? MAX_MAIN_SAMPLES : 1 + MAX_OTHER_SAMPLES / DFP_MAX(others, 1);
        if (series->flags & DFP_SERIES_TIMED || profile->threads.len > 1 || profile->scopes.len > 1)
            t->series.items[i] = pick_samples(profile, series, pinned, limit);
    }
}

/* ---- Where the waits were ---- */

/* Sets each wait's place to its id among `keys`, and sums the time of each id. */
static void key_waits(struct dfp_page_timeline *t, const struct dfp_rollup *rollup,
                      const struct dfp_series *series, struct dfp_interner *keys, struct dfp_tally *times)
{
    struct dfp_map known = {0}; /* by stack and labels */

    if (!series)
        return;
    dfp_each (pick, &t->series.items[series - rollup->profile->series.items].samples) {
        const struct dfp_sample *wait = &series->samples.items[pick->index];
        if (!wait->scope || wait->flags & DFP_SAMPLE_INHERITED || dfp_category_of(wait) == DFP_BY_IDLE)
            continue;
        uint32_t *place = dfp_map_slot(&known, wait->stack, wait->labels);
        if (!*place) {
            struct dfp_wait_key key = dfp_wait_key_of(rollup, wait, series == rollup->runnable);
            *place = dfp_intern(keys, &key, sizeof key);
        }
        pick->place = *place;
        dfp_tally_at(times, *place, 0)->amount += pick->weight;
    }
    dfp_map_free(&known);
}

static void place_waits(struct dfp_page_timeline *t, const struct dfp_rollup *rollup)
{
    struct dfp_interner keys = {0};
    struct dfp_tally times = {0};

    key_waits(t, rollup, rollup->blocked, &keys, &times);
    key_waits(t, rollup, rollup->runnable, &keys, &times);
    dfp_tally_rank(&times);
    uint32_t *kept_as = dfp_alloc((size_t)keys.entries.len + 1, sizeof *kept_as);
    for (uint32_t i = 0; i < DFP_MIN(keys.entries.len, MAX_PLACES); i++) {
        uint32_t place = (uint32_t)times.sums.items[i].a;
        struct dfp_wait_key key;
        memcpy(&key, dfp_interned(&keys, place).text, sizeof key);
        kept_as[place] = dfp_push(&t->places, dfp_wait_place_of_key(rollup->profile, key)) + 1;
    }
    dfp_each (series, &t->series)
        dfp_each (pick, &series->samples)
            pick->place = kept_as[pick->place];
    dfp_interner_free(&keys);
    dfp_tally_free(&times);
    free(kept_as);
}

void dfp_page_timeline_init(struct dfp_page_timeline *timeline, const struct dfp_model *model)
{
    const struct dfp_profile *profile = model->rollup.profile;
    dfp_u32_array slowest = list_slowest(model);
    uint64_t *rows_inside = count_rows_inside(profile);
    bool *pinned = pin_slowest(profile, &slowest, rows_inside);

    *timeline = (struct dfp_page_timeline){.rows_inside = rows_inside,
                                           .call_of_scope = dfp_alloc(profile->scopes.len, sizeof(uint32_t))};
    dfp_resize(&timeline->calls, 1);
    add_calls(timeline, model, &slowest, pinned);
    add_visits(timeline, model);
    add_samples(timeline, profile, pinned);
    place_waits(timeline, &model->rollup);
    dfp_array_free(&slowest);
    free(pinned);
}

void dfp_page_timeline_deinit(struct dfp_page_timeline *timeline)
{
    dfp_each (series, &timeline->series)
        dfp_array_free(&series->samples);
    dfp_array_free(&timeline->series);
    dfp_array_free(&timeline->calls);
    dfp_array_free(&timeline->places);
    free(timeline->rows_inside);
    free(timeline->call_of_scope);
}
