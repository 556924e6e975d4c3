#include "analysis/compare/scaling.h"

#include "analysis/tally.h"
#include "analysis/values.h"
#include "base/memory.h"

#include <math.h>

enum { MAX_CURVES = 7, MAX_META_AXES = 16 };

struct point {
    double x;
    const struct dfp_run *run;
};

typedef DFP_ARRAY(struct point) point_array;

static int by_x(const void *a, const void *b)
{
    return DFP_ORDER(((const struct point *)a)->x, ((const struct point *)b)->x);
}

/* Path 0 stands for the wall time. NAN when the run has no whole figure. */
static double time_ns(const struct dfp_run *run, uint32_t path)
{
    const struct dfp_run_scope *scope = dfp_run_scope(run, path);

    if (!run->capture.complete || run->missing_ranks)
        return NAN;
    return !path ? run->wall_ns : scope && scope->calls ? scope->total_ns : NAN;
}

/* Strong scaling shares one problem out, so the time should fall as x grows. Weak scaling grows the problem
 * with x, so the time should stay. Both are relative to the first point. */
static json_t *point_json(double x, uint32_t runs, double ns, double first_x, double first_ns)
{
    double factor = x / first_x;

    return json_pack("{sf si sI sf s{so so} s{so so}}", "x", x, "runs", runs, "time_ns",
                     (json_int_t)llround(fmin(ns, 0x1p62)), "ideal_speedup", factor, "strong", "speedup",
                     dfp_json_ratio(first_ns, ns), "efficiency", dfp_json_ratio(first_ns, ns * factor),
                     "weak", "speedup", dfp_json_ratio(first_ns * factor, ns), "efficiency",
                     dfp_json_ratio(first_ns, ns));
}

/* Runs at one x give their median. NULL without a figure at the smallest x and at one more. */
static json_t *curve_json(const struct dfp_runs *set, const point_array *points, uint32_t path)
{
    double *times = dfp_alloc(points->len, sizeof *times), first_ns = 0;
    json_t *list = json_array();

    for (uint32_t from = 0, to = 0; from < points->len; from = to) {
        uint32_t count = 0;
        for (; to < points->len && points->items[to].x == points->items[from].x; to++)
            if ((times[count] = time_ns(points->items[to].run, path)) > 0)
                count++;
        double ns = count ? dfp_median(times, count) : 0;
        first_ns = from ? first_ns : ns;
        if (count && first_ns > 0)
            json_array_append_new(list,
                                  point_json(points->items[from].x, count, ns, points->items[0].x, first_ns));
    }
    free(times);
    if (json_array_size(list) < 2) {
        json_decref(list);
        return NULL;
    }
    return json_pack("{so so}", "scope", path ? dfp_json_take(dfp_runs_path_text(set, path)) : json_null(),
                     "points", list);
}

/* Empties `points`. */
static void add_axis(json_t *axes, const struct dfp_runs *set, const struct dfp_tally *longest,
                     const char *name, bool custom, point_array *points)
{
    json_t *curves = json_array();

    dfp_sort(points, by_x);
    for (uint32_t i = 0; i <= longest->sums.len && i <= MAX_CURVES && points->len; i++) {
        json_t *curve = curve_json(set, points, i ? (uint32_t)longest->sums.items[i - 1].a : 0);
        if (curve)
            json_array_append_new(curves, curve);
    }
    if (json_array_size(curves))
        json_array_append_new(axes,
                              json_pack("{ss sb sO}", "name", name, "custom", custom, "curves", curves));
    json_decref(curves);
    points->len = 0;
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

json_t *dfp_scaling_json(const struct dfp_runs *set)
{
    struct dfp_tally longest = {0}, keys = {0};
    point_array points = {0};
    json_t *axes = json_array();

    dfp_each (run, &set->runs) {
        dfp_each (scope, &run->scopes)
            dfp_tally_at(&longest, scope->path, 0)->amount += llround(scope->total_ns / (set->runs.len + 1));
        dfp_each (meta, &run->meta)
            if (meta->custom && keys.sums.len < MAX_META_AXES &&
                meta_number(set, run, dfp_runs_text(set, meta->key)) > 0)
                dfp_tally_at(&keys, meta->key, 0);
    }
    dfp_tally_rank(&longest);
    dfp_each (run, &set->runs)
        add_point(&points, run, DFP_MAX(run->ranks, 1));
    add_axis(axes, set, &longest, "ranks", false, &points);
    dfp_each (run, &set->runs)
        add_point(&points, run, run->busy_threads);
    add_axis(axes, set, &longest, "threads", false, &points);
    dfp_each (key, &keys.sums) {
        dfp_each (run, &set->runs)
            add_point(&points, run, meta_number(set, run, dfp_runs_text(set, (uint32_t)key->a)));
        add_axis(axes, set, &longest, dfp_runs_text(set, (uint32_t)key->a), true, &points);
    }
    dfp_array_free(&points);
    dfp_tally_free(&longest);
    dfp_tally_free(&keys);
    return axes;
}
