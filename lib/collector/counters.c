/* --counters. An event that overflows every so many counts is sampled like the CPU clock, so its counts fall
 * to scopes and threads by the same rules. */
#include "collector/collector.h"

#include "sampler/counter_kinds.h"

#include <errno.h>

#define RESCALE_EVERY_NS (100 * DFP_MS)

#define each_kind(kind, c)                                                                                   \
    for (uint32_t kind = 0; kind < DFP_COUNTER_LIMIT; kind++)                                                \
        if ((c)->settings.counters >> kind & 1)

static enum dfp_channel channel_of(uint32_t kind)
{
    return dfp_counter_kinds[kind].source == DFP_FROM_OWN_EVENT ? DFP_CHANNEL_COUNTERS + kind
                                                                : DFP_CHANNEL_SWITCHES;
}

void dfp_counters_plan(const struct dfp_collector *c, struct dfp_perf_plan *plan)
{
    each_kind (kind, c) {
        const struct dfp_counter_kind *k = &dfp_counter_kinds[kind];
        plan->extras[channel_of(kind)] = k->source == DFP_FROM_OWN_EVENT
                                             ? (struct dfp_perf_extra){true, k->type, k->config, k->period}
                                             : DFP_PERF_SWITCHES;
    }
}

static const char *why_missing(const struct dfp_collector *c, uint32_t kind)
{
    int refusal = c->perf ? dfp_perf_refusal(c->perf, channel_of(kind)) : 0;

    if (!c->perf)
        return "counters need perf events, which this capture does not use";
    if (refusal == -ENOENT || refusal == -ENODEV || refusal == -EOPNOTSUPP)
        return "this CPU, or virtual machine, has no such counter";
    return refusal ? strerror(-refusal) : NULL;
}

void dfp_counters_start(struct dfp_collector *c)
{
    each_kind (kind, c) {
        const struct dfp_counter_kind *k = &dfp_counter_kinds[kind];
        const char *missing = why_missing(c, kind);
        uint32_t flags = missing ? DFP_SERIES_MISSING : k->period > 1 ? DFP_SERIES_ESTIMATE : 0;
        c->counters[kind] = (struct dfp_live_counter){
            .series = dfp_emit_series(c, k->name, k->unit, 0, DFP_SERIES_TIMED | DFP_SERIES_COUNTER | flags),
            .open = !missing,
            .scale = 1};
        if (missing)
            dfp_warn(c, "%s is not counted: %s", k->name, missing);
    }
}

void dfp_emit_count(struct dfp_collector *c, struct dfp_live_thread *thread, uint32_t series, int64_t amount,
                    const struct dfp_event *event)
{
    uint64_t address = event->type == DFP_EVENT_SAMPLE ? event->sample.user_address : 0;
    struct dfp_location site = dfp_space_locate(thread->process->space, address);
    struct dfp_sample_job row = {
        .time_ns = dfp_capture_ns(c, event->time_ns), .weight = amount, .series = series};
    uint32_t location = site.binary ? dfp_unwinder_intern(c->unwinder, site) : 0;

    dfp_emit_locations(c);
    row.depth = location != 0;
    row.root = dfp_emit_text(c, location ? DFP_TRUNCATED_NAME : DFP_NO_STACK_NAME);
    dfp_emit_sample(c, thread, dfp_attribute(thread), &row, &location);
}

double dfp_counter_scale(uint64_t cpu_ns, uint64_t counted_ns)
{
    /* The two times are read one after the other, so they never quite agree. */
    return counted_ns && cpu_ns > counted_ns + counted_ns / 50 ? (double)cpu_ns / (double)counted_ns : 1;
}

/* Where there are more counters than the CPU has, they take turns. Software events never need to. */
static uint64_t read_total(struct dfp_collector *c, uint32_t kind)
{
    uint64_t cpu_ns = dfp_perf_totals(c->perf, DFP_CHANNEL_TASKS).count - c->cpu_before_ns;
    struct dfp_perf_totals totals = dfp_perf_totals(c->perf, channel_of(kind));
    struct dfp_live_counter *counter = &c->counters[kind];

    if (dfp_counter_kinds[kind].period > 1)
        counter->scale = dfp_counter_scale(cpu_ns, totals.counted_ns);
    counter->scaled_ns = c->now_ns;
    return (uint64_t)((double)totals.count * counter->scale);
}

static void take_overflow(struct dfp_collector *c, struct dfp_live_thread *thread,
                          const struct dfp_event *event)
{
    uint32_t kind = event->channel - DFP_CHANNEL_COUNTERS;
    const struct dfp_live_counter *counter = &c->counters[kind];
    uint64_t period = dfp_counter_kinds[kind].period;

    if (period > 1 && (!counter->scaled_ns || c->now_ns - counter->scaled_ns > RESCALE_EVERY_NS))
        read_total(c, kind);
    dfp_emit_count(c, thread, counter->series, (int64_t)((double)period * counter->scale), event);
}

static void take_switch(struct dfp_collector *c, struct dfp_live_thread *thread,
                        const struct dfp_event *event)
{
    bool out = event->type == DFP_EVENT_SWITCH_OUT;
    bool moved = !out && thread->cpu_plus_one && thread->cpu_plus_one != event->switched.cpu + 1;

    thread->cpu_plus_one = event->switched.cpu + 1;
    each_kind (kind, c) {
        enum dfp_counter_source source = dfp_counter_kinds[kind].source;
        if ((out && source == DFP_FROM_SWITCHES) || (moved && source == DFP_FROM_MIGRATIONS)) {
            c->figures.counts[kind]++;
            dfp_emit_count(c, thread, c->counters[kind].series, 1, event);
        }
    }
}

void dfp_counters_take(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    if (event->type == DFP_EVENT_SAMPLE)
        take_overflow(c, thread, event);
    else
        take_switch(c, thread, event);
}

void dfp_counters_read(struct dfp_collector *c)
{
    each_kind (kind, c) {
        if (!c->counters[kind].open || dfp_counter_kinds[kind].source != DFP_FROM_OWN_EVENT)
            continue;
        uint64_t total = read_total(c, kind);
        c->figures.counts[kind] = DFP_MAX(c->figures.counts[kind], total);
        if (dfp_perf_totals(c->perf, channel_of(kind)).lost)
            dfp_warn(
                c,
                "records of %s were lost, because the collector fell behind: its total is right, but its "
                "figures for scopes and threads are too low",
                dfp_counter_kinds[kind].name);
    }
}

/* The kernel counts for the capture as a whole, so only an output that has all of it gets totals. */
void dfp_counters_of(const struct dfp_collector *c, const struct dfp_live_output *output, int64_t *totals)
{
    bool whole = c->first & ~c->of_operations & (dfp_outputs)1 << (output - c->outputs);

    each_kind (kind, c)
        if (whole && c->counters[kind].open)
            totals[c->counters[kind].series] =
                (int64_t)(c->figures.counts[kind] - output->at_piece.counts[kind]);
}
