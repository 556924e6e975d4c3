/* V8's .cpuprofile, from `node --cpu-prof` or a browser's DevTools: the Profile type of the DevTools
 * protocol. */
#include "base/clock.h"
#include "formats/read/nodes.h"

bool dfp_is_cpuprofile(const struct dfp_json *root)
{
    struct dfp_json_walk nodes = dfp_json_items(root, "nodes");
    return dfp_json_get(dfp_json_next(&nodes), "callFrame");
}

/* The list of samples is optional. Without it, each node says how often it was hit. */
static void read_hit_counts(struct dfp_nodes *nodes, struct dfp_json_walk list)
{
    uint32_t series = dfp_reader_series(nodes->in, "samples", DFP_UNIT_SAMPLES, 0);

    while (list.left && !nodes->in->failed) {
        const struct dfp_json *node = dfp_json_next(&list);
        int64_t hits = dfp_json_index(dfp_json_get(node, "hitCount"));
        if (hits > 0)
            dfp_reader_sample(
                nodes->in, series,
                (struct dfp_sample){
                    .stack = dfp_nodes_stack(nodes, dfp_nodes_find(nodes, 0, dfp_json_get(node, "id")))},
                hits);
    }
}

static int by_time(const void *a, const void *b)
{
    const struct dfp_sample *x = a, *y = b;
    return x->time_ns != y->time_ns ? DFP_ORDER(x->time_ns, y->time_ns) : DFP_ORDER(x->stack, y->stack);
}

/* The sampler's gaps are uneven, so beside the counts there is a series in which a sample lasts until the
 * next, as in DevTools. A time may go back, so they are sorted first. */
static void read_samples(struct dfp_nodes *nodes, const struct dfp_json *root, long double time_us,
                         uint64_t end_ns)
{
    struct dfp_reader *in = nodes->in;
    struct dfp_json_walk ids = dfp_json_items(root, "samples"), deltas = dfp_json_items(root, "timeDeltas");
    bool timed = dfp_json_get(root, "timeDeltas");
    uint32_t counts = dfp_reader_series(in, "samples", DFP_UNIT_SAMPLES, timed ? DFP_SERIES_TIMED : 0);
    DFP_ARRAY(struct dfp_sample) samples = {0};

    if (timed && deltas.left < ids.left)
        dfp_reader_damaged(in, "it has %u samples, but only %u timeDeltas", ids.left, deltas.left);
    while (ids.left && !in->failed) {
        time_us += timed ? dfp_json_number(dfp_json_next(&deltas)) : 0;
        dfp_push(&samples, (struct dfp_sample){.time_ns = timed ? dfp_reader_time(in, time_us * DFP_US) : 0,
                                               .stack = dfp_nodes_stack(
                                                   nodes, dfp_nodes_find(nodes, 0, dfp_json_next(&ids)))});
    }
    dfp_sort(&samples, by_time);
    dfp_each (sample, &samples) {
        uint64_t next_ns = sample < dfp_last(&samples) ? sample[1].time_ns : DFP_MAX(end_ns, sample->time_ns);
        dfp_reader_sample(in, counts, *sample, 1);
        if (timed && sample->stack != DFP_BROKEN)
            dfp_reader_sample(in, dfp_reader_series(in, "time", "microseconds", DFP_SERIES_TIMED), *sample,
                              (long double)(next_ns - sample->time_ns) / DFP_US);
    }
    dfp_array_free(&samples);
}

void dfp_read_cpuprofile(struct dfp_reader *in, const struct dfp_json *root)
{
    long double start_us = dfp_json_number(dfp_json_get(root, "startTime")),
                end_us = dfp_json_number(dfp_json_get(root, "endTime"));
    uint64_t end_ns = end_us >= start_us ? dfp_reader_time(in, end_us * DFP_US) : 0;
    struct dfp_nodes nodes;

    if (end_ns) {
        dfp_reader_cover(in, 0, dfp_reader_time(in, start_us * DFP_US));
        dfp_reader_cover(in, 0, end_ns);
    }
    dfp_nodes_init(&nodes, in);
    dfp_nodes_read_v8(&nodes, 0, dfp_json_items(root, "nodes"));
    if (dfp_json_items(root, "samples").left)
        read_samples(&nodes, root, isnan(start_us) ? 0 : start_us, end_ns);
    else
        read_hit_counts(&nodes, dfp_json_items(root, "nodes"));
    dfp_nodes_deinit(&nodes);
}
