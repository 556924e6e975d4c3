/* The page's scope instances and samples in time order, thinned when there are too many. */
#include "report_columns.h"
#include "report_detail.h"

#include "analysis/values.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    MAX_CALLS = 120000,
    MAX_VISITS = 40000,
    MAX_MAIN_SAMPLES = 400000,  /* of the default series */
    MAX_OTHER_SAMPLES = 240000, /* shared by the rest */
    MAX_PINNED_ROWS = 60000,    /* calls and samples inside the slowest calls, on top of those */
};

/* As in tools/report/single/profile.js. */
enum { CALL_VISIT = 1, CALL_PINNED = 2, CALL_UNCLOSED = 4, CALL_DETACHED = 8 };

struct timeline {
    struct report_detail *detail;
    const struct dfp_profile *profile;
    bool *pinned;            /* by scope: all that is inside it is kept */
    uint32_t *call_of_scope; /* its row on the page, or else its nearest ancestor's; 0 for none */
};

static int ascending(const void *left, const void *right)
{
    return DFP_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* ---- The slowest calls, which open on their own ---- */

static void list_slowest(const json_t *model, dfp_u32_array *scopes)
{
    dfp_json_each (scope, json_object_get(model, "scopes"))
        dfp_json_each (call, json_object_get(json_object_get(scope, "detail"), "slowest"))
            dfp_push(scopes, (uint32_t)dfp_get_integer(call, "instance"));
}

/* Pins as many as fit, the smallest first. */
static void pin_slowest(struct timeline *t, const dfp_u32_array *slowest)
{
    const struct dfp_profile *profile = t->profile;
    uint64_t *rows_inside = dfp_alloc(profile->scopes.len, sizeof *rows_inside), rows = 0;
    dfp_u64_array by_size = {0};

    dfp_each (series, &profile->series)
        dfp_each (sample, &series->samples)
            rows_inside[sample->scope]++;
    for (uint32_t scope = profile->scopes.len - 1; scope; scope--)
        rows_inside[profile->scopes.items[scope].parent] += ++rows_inside[scope];
    dfp_each (scope, slowest)
        dfp_push(&by_size, DFP_MIN(rows_inside[*scope], UINT32_MAX) << 32 | *scope);
    dfp_sort(&by_size, ascending);
    dfp_each (entry, &by_size)
        t->pinned[(uint32_t)*entry] = (rows += *entry >> 32) <= MAX_PINNED_ROWS;
    for (uint32_t scope = 1; scope < profile->scopes.len; scope++)
        t->pinned[scope] |= t->pinned[profile->scopes.items[scope].parent];
    dfp_array_free(&by_size);
    free(rows_inside);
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

static bool is_drawable(const struct timeline *t, const struct dfp_scope *scope)
{
    return !(scope->flags & (DFP_SCOPE_SUMMARY | DFP_SCOPE_UNTIMED)) &&
           t->detail->row_of_path[scope->path] == scope->path;
}

/* Sets call_of_scope. Gives how many calls are left out. */
static uint64_t add_calls(struct timeline *t, const dfp_u32_array *slowest, struct report_columns *table)
{
    const struct dfp_profile *profile = t->profile;
    bool *listed = dfp_alloc(profile->scopes.len, sizeof *listed);
    dfp_u64_array lengths = {0};
    uint64_t left_out = 0;

    dfp_each (scope, slowest)
        listed[*scope] = true;
    dfp_each_row (scope, &profile->scopes)
        if (is_drawable(t, scope))
            dfp_push(&lengths, scope->duration_ns);
    uint64_t shortest_ns = shortest_kept_ns(&lengths, MAX_CALLS);

    for (uint32_t id = 1; id < profile->scopes.len; id++) {
        const struct dfp_scope *scope = &profile->scopes.items[id];
        uint32_t parent = t->call_of_scope[id] = t->call_of_scope[scope->parent];
        if (!is_drawable(t, scope) || (scope->duration_ns < shortest_ns && !t->pinned[id] && !listed[id])) {
            left_out += scope->flags & DFP_SCOPE_UNTIMED ? 0 : scope->calls;
            continue;
        }
        int flags = (t->pinned[id] ? CALL_PINNED : 0) |
                    (scope->flags & DFP_SCOPE_UNCLOSED ? CALL_UNCLOSED : 0) |
                    (scope->flags & DFP_SCOPE_DETACHED ? CALL_DETACHED : 0);
        t->call_of_scope[id] = table->rows;
        report_add_row(table, id, parent ? table->rows - parent : 0, scope->path, scope->thread,
                       (int64_t)scope->start_ns, (int64_t)scope->duration_ns,
                       (int64_t)DFP_MIN(scope->own_ns, scope->duration_ns), flags);
    }
    free(listed);
    return left_out;
}

/* A visit is a row under the call that it works for. Gives how many are left out. */
static uint64_t add_visits(const struct timeline *t, struct report_columns *table)
{
    const struct dfp_profile *profile = t->profile;
    dfp_u64_array lengths = {0};
    uint32_t first = table->rows;

    dfp_each (visit, &profile->visits)
        dfp_push(&lengths, visit->end_ns - visit->start_ns);
    uint64_t shortest_ns = shortest_kept_ns(&lengths, MAX_VISITS);

    dfp_each (visit, &profile->visits) {
        uint32_t call = t->call_of_scope[visit->scope];
        uint32_t row = t->detail->row_of_path[profile->scopes.items[visit->scope].path];
        if (row < profile->paths.len && visit->end_ns - visit->start_ns >= shortest_ns)
            report_add_row(table, 0, call ? table->rows - call : 0, row, visit->thread,
                           (int64_t)visit->start_ns, (int64_t)(visit->end_ns - visit->start_ns), 0,
                           CALL_VISIT);
    }
    return profile->visits.len - (table->rows - first);
}

static void write_calls(struct timeline *t, const dfp_u32_array *slowest)
{
    struct report_columns table = {
        .names = {"+instance", "up", "scope", "thread", "+start_ns", "duration_ns", "own_ns", "flags"}};

    report_add_row(&table, 0);
    uint64_t calls = add_calls(t, slowest, &table), visits = add_visits(t, &table);
    if (calls)
        json_object_set_new(
            t->detail->thinned, "calls",
            json_sprintf("The timeline has the longest calls and leaves out %s others. The ranking "
                         "counts them all, but cannot time a range.",
                         dfp_count_text((int64_t)calls).text));
    if (visits)
        json_object_set_new(
            t->detail->thinned, "visits",
            json_sprintf("The timeline leaves out %s short visits of threads to scopes begun elsewhere.",
                         dfp_count_text((int64_t)visits).text));
    json_object_set_new(t->detail->json, "calls", report_columns_finish(&table));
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

static json_t *samples_json(const struct timeline *t, const struct dfp_series *series, uint32_t limit)
{
    struct report_columns table = {.names = {"+thread", "+time_us", "scope", "+call", "node", "weight"}};
    struct picker picker = {.stride = choose_stride(series, limit)};
    uint32_t *order = order_by_thread(t->profile, series);

    for (uint32_t i = 0; i < series->samples.len; i++) {
        const struct dfp_sample *sample = &series->samples.items[order[i]];
        int64_t weight = t->pinned[sample->scope] ? sample->weight : thinned_weight(&picker, sample->weight);
        if (weight)
            report_add_row(&table, sample->thread, (int64_t)(sample->time_ns / DFP_US),
                           report_row_of(t->detail, sample), t->call_of_scope[sample->scope],
                           t->detail->node_of_stack[sample->stack], weight);
    }
    free(order);

    json_t *thinned =
        picker.stride <= 1
            ? json_null()
            : json_sprintf("The timeline has %s of the %s “%s” samples, picked by weight, so "
                           "figures for a range or a thread are estimates.",
                           dfp_count_text(table.rows).text, dfp_count_text(series->samples.len).text,
                           dfp_text(t->profile, series->name));
    return json_pack("{so so}", "thinned", thinned, "table", report_columns_finish(&table));
}

static void write_samples(const struct timeline *t)
{
    const struct dfp_profile *profile = t->profile;
    json_t *all = json_array();
    uint32_t others = 0;

    for (uint32_t i = 0; i < profile->series.len; i++)
        others += i != profile->default_series && profile->series.items[i].samples.len;
    for (uint32_t i = 0; i < profile->series.len; i++) {
        const struct dfp_series *series = &profile->series.items[i];
        uint32_t limit =
            i == profile->default_series ? MAX_MAIN_SAMPLES : 1 + MAX_OTHER_SAMPLES / DFP_MAX(others, 1);
        json_array_append_new(all, series->flags & DFP_SERIES_TIMED || profile->threads.len > 1 ||
                                           profile->scopes.len > 1
                                       ? samples_json(t, series, limit)
                                       : json_null());
    }
    json_object_set_new(t->detail->json, "samples", all);
}

void report_add_timeline(struct report_detail *detail)
{
    const struct dfp_profile *profile = detail->profile;
    struct timeline t = {.detail = detail,
                         .profile = profile,
                         .pinned = dfp_alloc(profile->scopes.len, sizeof(bool)),
                         .call_of_scope = dfp_alloc(profile->scopes.len, sizeof(uint32_t))};
    dfp_u32_array slowest = {0};

    list_slowest(detail->model, &slowest);
    pin_slowest(&t, &slowest);
    write_calls(&t, &slowest);
    write_samples(&t);
    dfp_array_free(&slowest);
    free(t.pinned);
    free(t.call_of_scope);
}
