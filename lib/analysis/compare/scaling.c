#include "analysis/compare/scaling.h"

#include "analysis/figures.h"
#include "analysis/tally.h"
#include "base/memory.h"

#include <math.h>

enum { MAX_CURVES = 7, MAX_META_AXES = 16 };

struct point {
    double x;
    const struct dfp_run *run;
};

typedef DFP_ARRAY(struct point) point_array;

struct chart {
    struct dfp_arena *arena;
    const struct dfp_runs *set;
    struct dfp_tally longest; /* the scope paths, by their longest time in a run, so that one that grows is
                                 among the first */
    point_array points;       /* of the axis being made */
    struct dfp_scaling_charts result;
};

static int by_x(const void *a, const void *b)
{
    return DFP_ORDER(((const struct point *)a)->x, ((const struct point *)b)->x);
}

/* Path 0 stands for the wall time. NAN when the run has no whole figure. */
static double time_ns(const struct dfp_run *run, uint32_t path)
{
    const struct dfp_run_scope *scope = dfp_run_scope(run, path);

    return !path ? run->wall_ns : scope && scope->calls ? scope->total_ns : NAN;
}

static struct dfp_scaling_point make_point(double x, uint32_t runs, double ns, double first_x,
                                           double first_ns)
{
    double factor = x / first_x;

    return (struct dfp_scaling_point){x,
                                      ns,
                                      runs,
                                      factor,
                                      {dfp_ratio(first_ns, ns), dfp_ratio(first_ns, ns * factor)},
                                      {dfp_ratio(first_ns * factor, ns), dfp_ratio(first_ns, ns)}};
}

static struct dfp_scaling_curve make_curve(const struct chart *chart, uint32_t path)
{
    const point_array *points = &chart->points;
    double *times = dfp_alloc(points->len, sizeof *times);
    struct dfp_scaling_curve curve = {
        .scope = path ? dfp_arena_adopt(chart->arena, dfp_runs_path_text(chart->set, path)) : NULL};

    for (uint32_t from = 0, to = 0; from < points->len; from = to) {
        uint32_t count = 0;
        for (; to < points->len && points->items[to].x == points->items[from].x; to++)
            if ((times[count] = time_ns(points->items[to].run, path)) > 0)
                count++;
        if (!count)
            continue;
        double x = points->items[from].x, ns = dfp_median(times, count);
        const struct dfp_scaling_point *first = curve.points.items;
        dfp_add(chart->arena, &curve.points,
                make_point(x, count, ns, first ? first->x : x, first ? first->time_ns : ns));
    }
    free(times);
    return curve;
}

static void note_absence(const struct chart *chart, struct dfp_scaling_axis *axis,
                         const struct dfp_scaling_curve *curve)
{
    double lowest = chart->points.items[0].x, highest = dfp_last(&chart->points)->x;
    const struct dfp_scaling_point *first = curve->points.items, *last = dfp_last(&curve->points);
    const char *name = curve->scope ?: "The wall time";

    if (first->x > lowest)
        dfp_add(
            chart->arena, &axis->notes,
            dfp_arena_format(chart->arena,
                             "%s is absent at %s = %g. Its figures are relative to %g, where it takes %s.",
                             name, axis->name, lowest, first->x, dfp_duration_text(first->time_ns).text));
    if (last->x < highest)
        dfp_add(chart->arena, &axis->notes,
                dfp_arena_format(chart->arena, "%s is absent above %s = %g.", name, axis->name, last->x));
}

/* Empties the chart's points. */
static void add_axis(struct chart *chart, const char *name, bool custom)
{
    struct dfp_scaling_axis axis = {.name = name, .custom = custom};
    bool varies = false;

    dfp_sort(&chart->points, by_x);
    for (uint32_t i = 0; i <= chart->longest.sums.len && i <= MAX_CURVES && chart->points.len; i++) {
        struct dfp_scaling_curve curve =
            make_curve(chart, i ? (uint32_t)chart->longest.sums.items[i - 1].a : 0);
        if (!curve.points.len)
            continue;
        varies |= curve.points.len > 1;
        dfp_add(chart->arena, &axis.curves, curve);
        note_absence(chart, &axis, &curve);
    }
    if (chart->longest.sums.len > MAX_CURVES)
        dfp_add(chart->arena, &axis.notes,
                dfp_arena_format(chart->arena, "These are the %d of %s scopes that are longest in any run.",
                                 MAX_CURVES, dfp_count_text(chart->longest.sums.len).text));
    if (varies)
        dfp_add(chart->arena, &chart->result.axes, axis);
    chart->points.len = 0;
}

static void add_point(point_array *points, const struct dfp_run *run, double x)
{
    if (x > 1e-100 && x < 1e100 && run->capture.complete && !run->missing_ranks)
        dfp_push(points, (struct point){x, run});
}

static double meta_number(const struct dfp_runs *set, const struct dfp_run *run, const char *key)
{
    const char *text = dfp_run_meta(set, run, key, true);
    char *end;
    double number = text ? strtod(text, &end) : 0;

    return text && !*end ? number : 0;
}

static void note_run(struct chart *chart, const struct dfp_run *run)
{
    if (run->missing_ranks)
        dfp_add(chart->arena, &chart->result.left_out,
                dfp_arena_format(chart->arena, "%s is left out: it is missing %s.", run->name,
                                 run->missing_ranks));
    else if (!run->capture.complete)
        dfp_add(chart->arena, &chart->result.left_out,
                dfp_arena_format(chart->arena, "%s is left out: it is incomplete.", run->name));
    else
        dfp_each (scope, &run->scopes) {
            struct dfp_sum *longest = dfp_tally_at(&chart->longest, scope->path, 0);
            longest->amount = DFP_MAX(longest->amount, dfp_whole(scope->total_ns));
        }
}

struct dfp_scaling_charts dfp_scaling_of(struct dfp_arena *arena, const struct dfp_runs *set)
{
    struct chart chart = {.arena = arena, .set = set};
    struct dfp_tally keys = {0};

    dfp_each (run, &set->runs) {
        note_run(&chart, run);
        dfp_each (meta, &run->meta)
            if (meta->custom && keys.sums.len < MAX_META_AXES &&
                meta_number(set, run, dfp_runs_text(set, meta->key)) > 0)
                dfp_tally_at(&keys, meta->key, 0);
    }
    dfp_tally_rank(&chart.longest);
    dfp_each (run, &set->runs)
        add_point(&chart.points, run, DFP_MAX(run->ranks, 1));
    add_axis(&chart, "ranks", false);
    dfp_each (run, &set->runs)
        add_point(&chart.points, run, run->busy_threads);
    add_axis(&chart, "threads", false);
    dfp_each (key, &keys.sums) {
        dfp_each (run, &set->runs)
            add_point(&chart.points, run, meta_number(set, run, dfp_runs_text(set, (uint32_t)key->a)));
        add_axis(&chart, dfp_runs_text(set, (uint32_t)key->a), true);
    }
    dfp_array_free(&chart.points);
    dfp_tally_free(&chart.longest);
    dfp_tally_free(&keys);
    return chart.result;
}
