#include "collector/samples/counters.h"

#include "sampler/counter_kinds.h"

#include <errno.h>

#define RESCALE_EVERY_NS (100 * DFP_MS)

#define each_kind(kind, counters)                                                                            \
    for (uint32_t kind = 0; kind < DFP_COUNTER_LIMIT; kind++)                                                \
        if ((counters)->capture->settings.counters >> kind & 1)

static enum dfp_channel channel_of(uint32_t kind)
{
    return dfp_counter_kinds[kind].source == DFP_FROM_OWN_EVENT ? DFP_CHANNEL_COUNTERS + kind
                                                                : DFP_CHANNEL_SWITCHES;
}

void dfp_counters_plan(const struct dfp_counters *counters, struct dfp_perf_plan *plan)
{
    each_kind (kind, counters) {
        const struct dfp_counter_kind *k = &dfp_counter_kinds[kind];
        plan->extras[channel_of(kind)] = k->source == DFP_FROM_OWN_EVENT
                                             ? (struct dfp_perf_extra){true, k->type, k->config, k->period}
                                             : DFP_PERF_SWITCHES;
    }
}

static const char *why_missing(const struct dfp_counters *counters, uint32_t kind)
{
    int refusal = counters->capture->perf ? dfp_perf_refusal(counters->capture->perf, channel_of(kind)) : 0;

    if (!counters->capture->perf)
        return "counters need perf events, which this capture does not use";
    if (refusal == -ENOENT || refusal == -ENODEV || refusal == -EOPNOTSUPP)
        return "this CPU, or virtual machine, has no such counter";
    return refusal ? strerror(-refusal) : NULL;
}

void dfp_counters_start(struct dfp_counters *counters)
{
    each_kind (kind, counters) {
        const struct dfp_counter_kind *k = &dfp_counter_kinds[kind];
        const char *missing = why_missing(counters, kind);
        uint32_t flags = missing ? DFP_SERIES_MISSING : k->period > 1 ? DFP_SERIES_ESTIMATE : 0;
        counters->kinds[kind] = (struct dfp_live_counter){
            .series = dfp_emit_series(counters->emitter, k->name, k->unit, 0,
                                      DFP_SERIES_TIMED | DFP_SERIES_COUNTER | flags),
            .open = !missing,
            .scale = 1};
        if (missing)
            dfp_warn(counters->emitter, "%s is not counted: %s", k->name, missing);
    }
}

double dfp_counter_scale(uint64_t cpu_ns, uint64_t counted_ns)
{
    /* The two times are read one after the other, so they never quite agree. */
    return counted_ns && cpu_ns > counted_ns + counted_ns / 50 ? (double)cpu_ns / (double)counted_ns : 1;
}

/* Where there are more counters than the CPU has, they take turns. Software events never need to. */
static uint64_t read_total(struct dfp_counters *counters, uint32_t kind)
{
    uint64_t cpu_ns =
        dfp_perf_totals(counters->capture->perf, DFP_CHANNEL_TASKS).count - counters->capture->cpu_before_ns;
    struct dfp_perf_totals totals = dfp_perf_totals(counters->capture->perf, channel_of(kind));
    struct dfp_live_counter *counter = &counters->kinds[kind];

    if (dfp_counter_kinds[kind].period > 1)
        counter->scale = dfp_counter_scale(cpu_ns, totals.counted_ns);
    counter->scaled_ns = counters->capture->now_ns;
    return (uint64_t)((double)totals.count * counter->scale);
}

static void take_overflow(struct dfp_counters *counters, struct dfp_live_thread *thread,
                          const struct dfp_event *event)
{
    uint32_t kind = event->channel - DFP_CHANNEL_COUNTERS;
    const struct dfp_live_counter *counter = &counters->kinds[kind];
    uint64_t period = dfp_counter_kinds[kind].period;

    if (period > 1 &&
        (!counter->scaled_ns || counters->capture->now_ns - counter->scaled_ns > RESCALE_EVERY_NS))
        read_total(counters, kind);
    dfp_emit_count(counters->samples, thread, counter->series, (int64_t)((double)period * counter->scale),
                   event);
}

static void take_switch(struct dfp_counters *counters, struct dfp_live_thread *thread,
                        const struct dfp_event *event)
{
    bool out = event->type == DFP_EVENT_SWITCH_OUT;
    bool moved = !out && thread->cpu_plus_one && thread->cpu_plus_one != event->switched.cpu + 1;

    thread->cpu_plus_one = event->switched.cpu + 1;
    each_kind (kind, counters) {
        enum dfp_counter_source source = dfp_counter_kinds[kind].source;
        if ((out && source == DFP_FROM_SWITCHES) || (moved && source == DFP_FROM_MIGRATIONS)) {
            counters->capture->figures.counts[kind]++;
            dfp_emit_count(counters->samples, thread, counters->kinds[kind].series, 1, event);
        }
    }
}

void dfp_counters_take(struct dfp_counters *counters, struct dfp_live_thread *thread,
                       const struct dfp_event *event)
{
    /* A throttled event stands still while its running time goes on, so no scale can be had for it. */
    if (event->type == DFP_EVENT_THROTTLE)
        dfp_warn(counters->emitter,
                 "%s was throttled by the kernel, so its figures are too low; count fewer events, or raise "
                 "kernel.perf_event_max_sample_rate",
                 dfp_counter_kinds[event->channel - DFP_CHANNEL_COUNTERS].name);
    else if (event->type == DFP_EVENT_SAMPLE)
        take_overflow(counters, thread, event);
    else
        take_switch(counters, thread, event);
}

void dfp_counters_read(struct dfp_counters *counters)
{
    each_kind (kind, counters) {
        if (!counters->kinds[kind].open || dfp_counter_kinds[kind].source != DFP_FROM_OWN_EVENT)
            continue;
        uint64_t total = read_total(counters, kind);
        counters->capture->figures.counts[kind] = DFP_MAX(counters->capture->figures.counts[kind], total);
        if (dfp_perf_totals(counters->capture->perf, channel_of(kind)).lost)
            dfp_warn(
                counters->emitter,
                "records of %s were lost, because the collector fell behind: its total is right, but its "
                "figures for scopes and threads are too low",
                dfp_counter_kinds[kind].name);
    }
}

void dfp_counters_since(const struct dfp_counters *counters, const struct dfp_figures *then, int64_t *totals)
{
    each_kind (kind, counters)
        if (counters->kinds[kind].open)
            totals[counters->kinds[kind].series] =
                (int64_t)(counters->capture->figures.counts[kind] - then->counts[kind]);
}
