#include "analysis/compare/diff.h"

#include "base/memory.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* Room for one figure of every run, on each side. */
struct scratch {
    struct dfp_judge judge;
    struct dfp_side total[DFP_SIDES], own[DFP_SIDES];
    double *spare;
};

static void reset(struct dfp_side *side)
{
    *side = (struct dfp_side){.values = side->values};
}

static void add_sampled(struct dfp_side *side, struct dfp_sampled figure)
{
    side->values[side->runs++] = figure.value;
    side->variance += figure.variance;
}

/* ---- The whole run ---- */

static void compare_wall(struct dfp_diff *diff, struct scratch *s)
{
    diff->has_wall = true;
    for (int side = 0; side < DFP_SIDES; side++) {
        reset(&s->total[side]);
        for (uint32_t i = 0; i < diff->sides[side].count; i++) {
            s->total[side].values[s->total[side].runs++] = diff->sides[side].runs[i].wall_ns;
            diff->has_wall &= !isnan(diff->sides[side].runs[i].wall_ns);
        }
    }
    if (diff->has_wall)
        diff->wall = dfp_judge_time(&s->judge, &s->total[DFP_BASE], &s->total[DFP_NEXT]);
}

static struct dfp_change compare_sum(const struct dfp_diff *diff, struct scratch *s, bool of_cpu)
{
    for (int side = 0; side < DFP_SIDES; side++) {
        const struct dfp_run *runs = diff->sides[side].runs;
        reset(&s->total[side]);
        for (uint32_t i = 0; i < diff->sides[side].count; i++)
            add_sampled(&s->total[side], of_cpu ? runs[i].cpu : runs[i].sampled);
    }
    return dfp_judge_samples(&s->judge, &s->total[DFP_BASE], &s->total[DFP_NEXT]);
}

/* ---- Scopes ---- */

/* A run that never entered the scope spent no time in it. One that never closed it says nothing. */
static void gather_scope(const struct dfp_diff_side *side, uint32_t path, struct dfp_side *total,
                         struct dfp_side *own)
{
    reset(total);
    reset(own);
    for (uint32_t i = 0; i < side->count; i++) {
        const struct dfp_run_scope *scope = dfp_run_scope(&side->runs[i], path);
        if (scope && !scope->calls)
            continue;
        total->stretches = scope ? &scope->total_stretches : NULL;
        own->stretches = scope ? &scope->own_stretches : NULL;
        total->values[total->runs++] = scope ? scope->total_ns : 0;
        own->values[own->runs++] = scope ? scope->own_ns : 0;
    }
}

static struct dfp_scope_side describe_side(const struct dfp_diff_side *side, uint32_t path, double median_ns,
                                           double *spare)
{
    double *calls = spare, *rank_means = calls + side->count, *means = rank_means + side->count;
    const struct dfp_run_scope *middle = NULL;
    uint32_t usable = 0, ran = 0;

    for (uint32_t i = 0; i < side->count; i++) {
        const struct dfp_run_scope *scope = dfp_run_scope(&side->runs[i], path);
        if (scope && !scope->calls)
            continue;
        calls[usable] = scope ? (double)scope->calls : 0;
        rank_means[usable++] = scope ? scope->rank_mean_ns : 0;
        if (!scope)
            continue;
        means[ran++] = scope->total_ns / (double)scope->calls;
        if (!middle || fabs(scope->total_ns - median_ns) < fabs(middle->total_ns - median_ns))
            middle = scope;
    }
    if (!middle)
        return (struct dfp_scope_side){.slowest_rank = -1};
    return (struct dfp_scope_side){true, dfp_median(calls, usable), dfp_median(means, ran),
                                   dfp_median(rank_means, usable), middle->rank};
}

static struct dfp_change compare_cpu_time(const struct dfp_diff *diff, struct scratch *s, uint32_t path)
{
    for (int side = 0; side < DFP_SIDES; side++) {
        reset(&s->total[side]);
        for (uint32_t i = 0; i < diff->sides[side].count; i++) {
            const struct dfp_run_scope *scope = dfp_run_scope(&diff->sides[side].runs[i], path);
            if (!scope || scope->calls)
                add_sampled(&s->total[side], scope ? scope->cpu : (struct dfp_sampled){0});
        }
    }
    return dfp_judge_samples(&s->judge, &s->total[DFP_BASE], &s->total[DFP_NEXT]);
}

static void compare_scope(struct dfp_diff *diff, struct scratch *s, uint32_t path)
{
    struct dfp_scope_change row = {.path = path};

    for (int side = 0; side < DFP_SIDES; side++)
        gather_scope(&diff->sides[side], path, &s->total[side], &s->own[side]);
    if (!s->total[DFP_BASE].runs || !s->total[DFP_NEXT].runs)
        return;
    row.total = dfp_judge_time(&s->judge, &s->total[DFP_BASE], &s->total[DFP_NEXT]);
    row.own = dfp_judge_time(&s->judge, &s->own[DFP_BASE], &s->own[DFP_NEXT]);
    if (diff->has_cpu)
        row.cpu = compare_cpu_time(diff, s, path);
    row.sides[DFP_BASE] = describe_side(&diff->sides[DFP_BASE], path, row.total.before, s->spare);
    row.sides[DFP_NEXT] = describe_side(&diff->sides[DFP_NEXT], path, row.total.after, s->spare);
    if (row.sides[DFP_BASE].ran != row.sides[DFP_NEXT].ran)
        row.total.verdict = row.own.verdict = row.sides[DFP_NEXT].ran ? DFP_NEW : DFP_GONE;
    if (row.sides[DFP_BASE].ran || row.sides[DFP_NEXT].ran)
        dfp_add(diff->arena, &diff->scopes, row);
}

static uint32_t most_scopes(const struct dfp_runs *set)
{
    uint32_t most = 0;

    dfp_each (run, &set->runs)
        most = DFP_MAX(most, run->scopes.len);
    return most;
}

/* ---- Functions ---- */

static void compare_function(struct dfp_diff *diff, struct scratch *s, uint32_t name)
{
    for (int side = 0; side < DFP_SIDES; side++) {
        reset(&s->total[side]);
        reset(&s->own[side]);
        for (uint32_t i = 0; i < diff->sides[side].count; i++) {
            const struct dfp_run_function *function = dfp_run_function(&diff->sides[side].runs[i], name);
            add_sampled(&s->total[side], function ? function->total : (struct dfp_sampled){0});
            add_sampled(&s->own[side], function ? function->own : (struct dfp_sampled){0});
        }
    }
    dfp_add(diff->arena, &diff->functions,
            (struct dfp_function_change){name, dfp_judge_samples(&s->judge, s->total, s->total + DFP_NEXT),
                                         dfp_judge_samples(&s->judge, s->own, s->own + DFP_NEXT)});
}

static void compare_functions(struct dfp_diff *diff, struct scratch *s)
{
    bool *done = dfp_alloc((size_t)diff->set->strings.entries.len + 1, sizeof *done);

    dfp_each (run, &diff->set->runs) {
        dfp_each (function, &run->functions) {
            if (!done[function->name])
                compare_function(diff, s, function->name);
            done[function->name] = true;
        }
    }
    free(done);
}

/* ---- Order ---- */

static int by_size(const struct dfp_change *a, const struct dfp_change *b)
{
    return DFP_ORDER(fabs(dfp_change_size(b)), fabs(dfp_change_size(a)));
}

static int by_scope_change(const void *a, const void *b)
{
    const struct dfp_scope_change *x = a, *y = b;
    return by_size(&x->total, &y->total) ?: by_size(&x->own, &y->own) ?: DFP_ORDER(x->path, y->path);
}

static int by_function_change(const void *a, const void *b)
{
    const struct dfp_function_change *x = a, *y = b;
    return by_size(&x->total, &y->total) ?: by_size(&x->own, &y->own) ?: DFP_ORDER(x->name, y->name);
}

/* Keeps the best few in order, as they are offered. */
static void offer(dfp_u32_array *rows, double *sizes, uint32_t row, const struct dfp_change *own,
                  int direction)
{
    double size = direction * dfp_change_size(own);

    if (own->verdict == DFP_SAME || size <= 0)
        return;
    uint32_t at = dfp_push(rows, row);
    for (; at > 0 && sizes[at - 1] < size; at--) {
        sizes[at] = sizes[at - 1];
        rows->items[at] = rows->items[at - 1];
    }
    sizes[at] = size;
    rows->items[at] = row;
    rows->len = DFP_MIN(rows->len, DFP_LARGEST_CHANGES);
}

void dfp_diff_largest_scopes(const struct dfp_diff *diff, int direction, dfp_u32_array *rows)
{
    double sizes[DFP_LARGEST_CHANGES + 1] = {0};

    rows->len = 0;
    for (uint32_t i = 0; i < diff->scopes.len; i++)
        offer(rows, sizes, i, &diff->scopes.items[i].own, direction);
}

void dfp_diff_largest_functions(const struct dfp_diff *diff, int direction, dfp_u32_array *rows)
{
    double sizes[DFP_LARGEST_CHANGES + 1] = {0};

    rows->len = 0;
    for (uint32_t i = 0; i < diff->functions.len; i++)
        offer(rows, sizes, i, &diff->functions.items[i].own, direction);
}

/* Totals come second, as every caller up to main shares them. */
static int interest(const struct dfp_function_change *row)
{
    return row->own.verdict != DFP_SAME ? 2 : row->total.verdict != DFP_SAME;
}

static int by_own_change(const void *a, const void *b, void *functions)
{
    const struct dfp_function_change *rows = functions, *x = &rows[*(const uint32_t *)a],
                                     *y = &rows[*(const uint32_t *)b];

    if (interest(x) != interest(y))
        return DFP_ORDER(interest(y), interest(x));
    return by_size(&x->own, &y->own) ?: DFP_ORDER(y->own.after, x->own.after) ?: DFP_ORDER(x, y);
}

dfp_u32_array dfp_diff_ranked_functions(const struct dfp_diff *diff)
{
    dfp_u32_array rows = {0};

    dfp_each (row, &diff->functions)
        if (interest(row) || row->own.before != 0 || row->own.after != 0)
            dfp_add(diff->arena, &rows, (uint32_t)(row - diff->functions.items));
    if (rows.len)
        qsort_r(rows.items, rows.len, sizeof *rows.items, by_own_change, diff->functions.items);
    return rows;
}

/* ---- The comparison ---- */

static int check_scope_names(const struct dfp_runs *set, struct dfp_error *err)
{
    for (uint32_t i = 0; i < set->scope_names.len; i++)
        if (!set->scope_name_runs.items[i])
            return dfp_fail(err, -ENOENT, "'dfprof diff' without --scope lists the scopes",
                            "no scope that ended matches --scope '%s'", set->scope_names.items[i]);
    return 0;
}

static void compare(struct dfp_diff *diff)
{
    uint32_t runs = diff->set->runs.len, base_count = diff->sides[DFP_BASE].count;
    double *room = dfp_alloc((size_t)runs * 5, sizeof *room);
    struct scratch s = {.total = {{.values = room}, {.values = room + base_count}},
                        .own = {{.values = room + runs}, {.values = room + runs + base_count}},
                        .spare = room + (size_t)runs * 2};

    dfp_judge_init(&s.judge, most_scopes(diff->set), diff->set->runs.items[0].wall_ns);
    compare_wall(diff, &s);
    diff->has_cpu = true;
    dfp_each (run, &diff->set->runs)
        diff->has_cpu &= !isnan(run->cpu.value);
    if (diff->has_cpu)
        diff->cpu = compare_sum(diff, &s, true);
    for (uint32_t path = 1; path < diff->set->paths.len; path++)
        compare_scope(diff, &s, path);
    if (diff->unit) {
        diff->sampled = compare_sum(diff, &s, false);
        diff->samples_are_cpu =
            diff->has_cpu && !strcmp(dfp_runs_text(diff->set, diff->set->runs.items[0].series),
                                     dfp_weights[DFP_WEIGHT_CPU].name);
        compare_functions(diff, &s);
    }
    dfp_diff_add_confidence(diff, &s.judge);
    dfp_diff_compare_heap(diff, &s.judge);
    free(room);
}

int dfp_diff_init(struct dfp_diff *diff, struct dfp_arena *arena, const struct dfp_runs *set,
                  uint32_t base_count, struct dfp_error *err)
{
    *diff = (struct dfp_diff){
        .arena = arena,
        .set = set,
        .sides = {{set->runs.items, base_count}, {set->runs.items + base_count, set->runs.len - base_count}},
        .unit = dfp_runs_unit(set)};
    int rc = check_scope_names(set, err);
    if (rc < 0)
        return rc;
    compare(diff);
    dfp_sort(&diff->scopes, by_scope_change);
    dfp_sort(&diff->functions, by_function_change);
    if (diff->unit && !strcmp(diff->unit, DFP_UNIT_NANOSECONDS))
        dfp_diff_find_causes(diff);
    dfp_diff_conclude(diff);
    return dfp_diff_add_notes(diff, err);
}
