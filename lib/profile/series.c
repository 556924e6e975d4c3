#include "profile/series.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/append.h"

#include <errno.h>
#include <string.h>

static const char RECORD_WAITS[] = "record with --waits";
static const char RECORD_HEAP[] = "record with --heap";

enum { TIMED_INTERVAL = DFP_SERIES_TIMED | DFP_SERIES_INTERVAL };

const struct dfp_weight dfp_weights[DFP_WEIGHT_COUNT] = {
    [DFP_WEIGHT_CPU] = {"cpu", DFP_UNIT_SAMPLES, "CPU", DFP_SCALING_PERIODIC, DFP_SERIES_TIMED},
    [DFP_WEIGHT_SAMPLES] = {"samples", DFP_UNIT_SAMPLES, "Samples", DFP_SCALING_AMOUNT},
    [DFP_WEIGHT_RUNNABLE] = {"runnable", DFP_UNIT_NANOSECONDS, "Runnable", DFP_SCALING_INTERVAL,
                             TIMED_INTERVAL, .off_cpu = true, .remedy = RECORD_WAITS},
    [DFP_WEIGHT_BLOCKED] = {"blocked", DFP_UNIT_NANOSECONDS, "Blocked", DFP_SCALING_INTERVAL, TIMED_INTERVAL,
                            .off_cpu = true, .remedy = RECORD_WAITS},
    /* Running time is samples times the period, so the whole is an estimate. */
    [DFP_WEIGHT_WALL] = {"wall", DFP_UNIT_NANOSECONDS, "Wall time", DFP_SCALING_SUM, DFP_SERIES_ESTIMATE,
                         .parts = 1 << DFP_WEIGHT_CPU | 1 << DFP_WEIGHT_RUNNABLE | 1 << DFP_WEIGHT_BLOCKED,
                         .off_cpu = true, .remedy = RECORD_WAITS},
    /* These two are added on request. Holders' stacks are sampled, and overlap in time. */
    [DFP_WEIGHT_IDLE] = {"idle", DFP_UNIT_NANOSECONDS, "Idle", DFP_SCALING_INTERVAL, TIMED_INTERVAL,
                         .off_cpu = true, .remedy = RECORD_WAITS},
    [DFP_WEIGHT_HOLDING] = {"holding", DFP_UNIT_NANOSECONDS, "Holding a lock", DFP_SCALING_AMOUNT,
                            DFP_SERIES_TIMED | DFP_SERIES_ESTIMATE, .off_cpu = true, .remedy = RECORD_WAITS},
    [DFP_WEIGHT_ALLOCATED] = {"allocated", DFP_UNIT_BYTES, "Allocated memory", DFP_SCALING_AMOUNT,
                              .pprof_name = "alloc_space", .remedy = RECORD_HEAP},
    [DFP_WEIGHT_LIVE] = {"live", DFP_UNIT_BYTES, "Live memory", DFP_SCALING_AMOUNT,
                         .pprof_name = "inuse_space", .remedy = RECORD_HEAP},
    [DFP_WEIGHT_PEAK] = {"peak", DFP_UNIT_BYTES, "Memory at the peak", DFP_SCALING_AMOUNT,
                         .remedy = RECORD_HEAP},
};

const struct dfp_weight *dfp_weight_named(const char *name)
{
    for (size_t i = 0; i < DFP_WEIGHT_COUNT; i++)
        if (!strcmp(name, dfp_weights[i].name) ||
            (dfp_weights[i].pprof_name && !strcmp(name, dfp_weights[i].pprof_name)))
            return &dfp_weights[i];
    return NULL;
}

struct dfp_series *dfp_series_of(const struct dfp_profile *profile, enum dfp_weight_id weight)
{
    struct dfp_series *series = dfp_profile_series(profile, dfp_weights[weight].name);
    bool needs_intervals = dfp_weights[weight].scaling == DFP_SCALING_INTERVAL;

    return series && (!needs_intervals || series->flags & DFP_SERIES_INTERVAL) ? series : NULL;
}

uint32_t dfp_add_series_of(struct dfp_profile *profile, enum dfp_weight_id id, uint64_t period_ns)
{
    const struct dfp_weight *weight = &dfp_weights[id];
    return dfp_profile_add_series(profile, weight->name, weight->unit, period_ns, weight->flags);
}

const char *dfp_series_label(const struct dfp_profile *profile, const struct dfp_series *series)
{
    const struct dfp_weight *weight = dfp_weight_named(dfp_text(profile, series->name));
    return weight ? weight->label : dfp_text(profile, series->name);
}

/* The flags tell our "wall" from a foreign one. */
bool dfp_counts_waits(const struct dfp_profile *profile, const struct dfp_series *series)
{
    const struct dfp_weight *weight = series ? dfp_weight_named(dfp_text(profile, series->name)) : NULL;

    return series && (series->flags & DFP_SERIES_INTERVAL ||
                      (weight && weight->off_cpu && (series->flags & weight->flags) == weight->flags));
}

bool dfp_has_unit(const struct dfp_profile *profile, const struct dfp_series *series, const char *unit)
{
    return !strcmp(dfp_text(profile, series->unit), unit);
}

uint64_t dfp_unit_ns(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        uint64_t ns;
    } units[] = {{DFP_UNIT_NANOSECONDS, "ns", 1},
                 {"microseconds", "us", DFP_US},
                 {"milliseconds", "ms", DFP_MS},
                 {"seconds", "s", DFP_SECOND}};

    for (size_t i = 0; i < DFP_COUNT(units); i++)
        if (!strcmp(unit, units[i].name) || !strcmp(unit, units[i].symbol))
            return units[i].ns;
    return 0;
}

/* ---- Choosing one ---- */

static bool has_parts(const struct dfp_profile *p, const struct dfp_weight *sum)
{
    for (enum dfp_weight_id part = 0; part < DFP_WEIGHT_COUNT; part++)
        if (sum->parts >> part & 1 && dfp_weights[part].scaling == DFP_SCALING_INTERVAL &&
            dfp_series_of(p, part))
            return true;
    return false;
}

/* dfp_profile_check_sums has made sure that the times fit. */
static void add_sum(struct dfp_profile *p, const struct dfp_weight *sum)
{
    uint32_t index = dfp_add_series_of(p, (enum dfp_weight_id)(sum - dfp_weights), 1);

    for (enum dfp_weight_id id = 0; id < DFP_WEIGHT_COUNT; id++) {
        const struct dfp_series *part = sum->parts >> id & 1 ? dfp_series_of(p, id) : NULL;
        for (uint32_t i = 0; part && i < part->samples.len; i++) {
            struct dfp_sample sample = part->samples.items[i];
            if (dfp_weights[id].scaling == DFP_SCALING_PERIODIC)
                sample.weight = (int64_t)((uint64_t)sample.weight * part->period_ns);
            dfp_push(&p->series.items[index].samples, sample);
        }
    }
}

static int fail_unknown_weight(const struct dfp_profile *p, const char *name, struct dfp_error *err)
{
    const struct dfp_weight *weight =
        p->capture.sampler == DFP_SAMPLER_IMPORTED ? NULL : dfp_weight_named(name);
    struct dfp_buffer names = {0};

    dfp_each (series, &p->series)
        dfp_buffer_printf(&names, "%s%s", names.len ? ", " : "", dfp_text(p, series->name));
    const char *remedy = weight ? weight->remedy : NULL;
    if (remedy == RECORD_HEAP && p->capture.stats[DFP_STAT_LOST_HEAP_SAMPLES] >= 0)
        remedy = "--heap was given, but not every run's heap could be seen; 'dfprof info' says why";
    dfp_fail(err, -ENOENT, remedy, "this profile has no '%s' weight (it has %s)", name,
             names.len ? dfp_buffer_text(&names) : "none");
    dfp_buffer_free(&names);
    return -ENOENT;
}

int dfp_profile_select_weight(struct dfp_profile *p, const char *name, struct dfp_error *err)
{
    if (!name)
        return 0;
    const struct dfp_weight *weight = dfp_weight_named(name);
    if (weight && weight->scaling == DFP_SCALING_SUM && !dfp_profile_series(p, name) && has_parts(p, weight))
        add_sum(p, weight);
    if (weight == &dfp_weights[DFP_WEIGHT_IDLE] || weight == &dfp_weights[DFP_WEIGHT_HOLDING])
        dfp_add_wait_weight(p, (enum dfp_weight_id)(weight - dfp_weights));

    const struct dfp_series *series = dfp_profile_series(p, name);
    if (!series && weight)
        series = dfp_profile_series(p, weight->name);
    if (!series && weight && weight->pprof_name)
        series = dfp_profile_series(p, weight->pprof_name);
    if (!series)
        return fail_unknown_weight(p, name, err);
    if (series->flags & DFP_SERIES_MISSING)
        return dfp_fail(err, -ENOENT, "choose another weight",
                        "'%s' is missing: the machine that was profiled could not count it", name);
    p->default_series = (uint32_t)(series - p->series.items);
    return 0;
}

/* ---- Weights that are made from waits ---- */

void dfp_sum_categories(const struct dfp_profile *p, int64_t ns[DFP_CATEGORIES])
{
    const struct dfp_series *blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);

    memset(ns, 0, DFP_CATEGORIES * sizeof *ns);
    for (uint32_t i = 0; blocked && i < blocked->samples.len; i++)
        ns[dfp_category_of(&blocked->samples.items[i])] += blocked->samples.items[i].weight;
}

bool dfp_weighs(const struct dfp_profile *p, enum dfp_weight_id weight)
{
    return p->series.len && !strcmp(dfp_text(p, dfp_weight_series(p)->name), dfp_weights[weight].name);
}

static void copy_waits(struct dfp_profile *p, uint32_t to, uint32_t from, bool idle)
{
    dfp_each (sample, &p->series.items[from].samples)
        if ((dfp_category_of(sample) == DFP_BY_IDLE) == idle)
            dfp_push(&p->series.items[to].samples, *sample);
}

/* A holder's stack is in the holder's scope; or, where a filter kept only the waiter's, in that. */
static void add_holding(struct dfp_profile *p, struct dfp_series *series)
{
    dfp_each (wait, &p->lock_waits) {
        const struct dfp_holder *holder = &p->holders.items[wait->holder];
        if (wait->holder && !(wait->flags & DFP_LOCK_HIDES_HOLDER))
            dfp_push(&series->samples, (struct dfp_sample){.time_ns = wait->time_ns,
                                                           .weight = wait->duration_ns,
                                                           .thread = holder->thread,
                                                           .stack = holder->stack,
                                                           .scope = wait->holder_scope,
                                                           .labels = wait->labels});
    }
    dfp_series_sort(series);
}

void dfp_add_wait_weight(struct dfp_profile *p, enum dfp_weight_id weight)
{
    const struct dfp_series *blocked = dfp_series_of(p, DFP_WEIGHT_BLOCKED);

    if (!blocked || dfp_profile_series(p, dfp_weights[weight].name))
        return;
    uint32_t from = (uint32_t)(blocked - p->series.items), estimate = blocked->flags & DFP_SERIES_ESTIMATE;
    uint32_t added = dfp_add_series_of(p, weight, 1);
    p->series.items[added].flags |= estimate;
    if (weight == DFP_WEIGHT_IDLE)
        copy_waits(p, added, from, true);
    else
        add_holding(p, &p->series.items[added]);
}

uint32_t dfp_add_series_without_idle(struct dfp_profile *p, uint32_t index)
{
    struct dfp_series copy = p->series.items[index];
    bool has_idle = false;

    for (uint32_t i = index + 1; i < p->series.len; i++)
        if (p->series.items[i].name == copy.name)
            return i;
    dfp_each (sample, &copy.samples)
        has_idle |= dfp_category_of(sample) == DFP_BY_IDLE;
    if (!has_idle)
        return index;
    copy.samples = (__typeof__(copy.samples)){0};
    uint32_t added = dfp_push(&p->series, copy);
    copy_waits(p, added, index, false);
    return added;
}

void dfp_rank_without_idle(struct dfp_profile *p)
{
    if (dfp_counts_waits(p, dfp_weight_series(p)) && !dfp_weighs(p, DFP_WEIGHT_IDLE))
        p->default_series = dfp_add_series_without_idle(p, p->default_series);
}
