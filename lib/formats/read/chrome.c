/* Chrome's trace events: spans, names, and the two ways in which such a file holds samples. */
#include "base/clock.h"
#include "formats/read/nodes.h"
#include "formats/read/spans.h"

/* One run of V8's sampler, whose samples come in chunks that give the time since the one before. */
struct v8_profile {
    uint32_t thread;
    long double time_us;
};

struct chrome {
    struct dfp_reader *in;
    struct dfp_spans spans;
    dfp_span_edges edges;
    struct dfp_interner keys; /* ids, which may be numbers or text */
    struct dfp_map async_tracks, v8_ids;
    struct dfp_nodes nodes;
    DFP_ARRAY(struct v8_profile) v8_profiles; /* from 1; nodes of profile 0 are "stackFrames" */
    DFP_ARRAY(struct dfp_sample) samples;     /* with a node as their stack */
};

bool dfp_is_chrome(const struct dfp_json *root)
{
    struct dfp_json_walk events = dfp_json_walk(root, DFP_JSON_ARRAY);

    for (int i = 0; i < 10 && events.left; i++)
        if (dfp_json_get(dfp_json_next(&events), "ph"))
            return true;
    return dfp_json_is(dfp_json_get(root, "traceEvents"), DFP_JSON_ARRAY);
}

static uint32_t key_of(struct chrome *c, const struct dfp_json *id)
{
    return dfp_intern(&c->keys, dfp_json_scalar(id), dfp_json_slice(id).len);
}

/* Some tools put a name where the id belongs. */
static uint32_t find_process(struct chrome *c, const struct dfp_json *event)
{
    const struct dfp_json *pid = dfp_json_get(event, "pid");
    int64_t number = dfp_json_index(pid);
    uint32_t row = dfp_reader_process(c->in, key_of(c, pid), (uint64_t)DFP_MAX(number, 0));

    if (number < 0 && !c->in->profile->processes.items[row].name)
        c->in->profile->processes.items[row].name = dfp_reader_text(c->in, dfp_json_slice(pid));
    return row;
}

static uint32_t find_thread(struct chrome *c, const struct dfp_json *event)
{
    const struct dfp_json *tid = dfp_json_get(event, "tid");
    int64_t number = dfp_json_index(tid);
    uint32_t row =
        dfp_reader_thread(c->in, find_process(c, event), key_of(c, tid), (uint64_t)DFP_MAX(number, 0));

    if (number < 0 && !c->in->profile->threads.items[row].name)
        c->in->profile->threads.items[row].name = dfp_reader_text(c->in, dfp_json_slice(tid));
    return row;
}

static uint64_t time_of(struct chrome *c, const struct dfp_json *event)
{
    return dfp_reader_time(c->in, dfp_json_number(dfp_json_get(event, "ts")) * DFP_US);
}

/* ---- Spans ---- */

static struct dfp_span span_of(struct chrome *c, const struct dfp_json *event)
{
    struct dfp_span span = {.start_ns = time_of(c, event),
                            .thread = find_thread(c, event),
                            .name = dfp_json_name(c->in, event, "name"),
                            .tags = {dfp_spans_add_tags(c->in, &c->spans, dfp_json_get(event, "args"))}};

    span.track = span.thread;
    span.end_ns = span.start_ns;
    span.name = span.name ? span.name : dfp_profile_text(c->in->profile, "[unnamed]");
    return span;
}

static void read_complete(struct chrome *c, const struct dfp_json *event)
{
    struct dfp_span span = span_of(c, event);
    const struct dfp_json *duration = dfp_json_get(event, "dur");
    long double duration_us = dfp_json_number(duration);

    if (dfp_json_is(duration, DFP_JSON_NULL))
        span.flags = DFP_SCOPE_UNTIMED;
    else if (duration_us < 0)
        span.flags = DFP_SCOPE_OPEN;
    else
        span.end_ns =
            dfp_reader_time(c->in, (dfp_json_number(dfp_json_get(event, "ts")) + duration_us) * DFP_US);
    dfp_push(&c->spans.spans, span);
}

/* An async span belongs to no thread. Its ends are matched by category and id. */
static void read_async(struct chrome *c, const struct dfp_json *event, bool ends)
{
    struct dfp_span span = span_of(c, event);
    const struct dfp_json *id = dfp_json_get(event, "id"),
                          *local = dfp_json_get(dfp_json_get(event, "id2"), "local");

    id = local ? local : id ? id : dfp_json_get(dfp_json_get(event, "id2"), "global");
    uint64_t process = local ? find_process(c, event) : 0;
    uint64_t category = key_of(c, dfp_json_get(event, "cat"));
    uint32_t *track =
        dfp_map_slot(&c->async_tracks, category << 32 | key_of(c, id), process << 32 | span.name);
    *track = *track ? *track : DFP_SIDE_TRACK(c->async_tracks.len);
    span.track = *track;
    span.flags = DFP_SCOPE_DETACHED;
    dfp_push(&c->edges, (struct dfp_span_edge){.span = span, .ends = ends});
}

static void read_metadata(struct chrome *c, const struct dfp_json *event)
{
    const char *what = dfp_json_scalar(dfp_json_get(event, "name"));
    uint32_t name = dfp_json_name(c->in, dfp_json_get(event, "args"), "name");

    if (!strcmp(what, "thread_name")) {
        uint32_t thread = find_thread(c, event);
        c->in->profile->threads.items[thread].name = name;
    } else if (!strcmp(what, "process_name")) {
        uint32_t process = find_process(c, event);
        c->in->profile->processes.items[process].name = name;
    }
}

/* ---- Samples ---- */

static void read_stack_frames(struct chrome *c, const struct dfp_json *frames)
{
    for (struct dfp_json_walk members = dfp_json_walk(frames, DFP_JSON_OBJECT); members.left;) {
        const struct dfp_json *id = dfp_json_next(&members), *frame = dfp_json_next(&members);
        dfp_nodes_define(&c->nodes, 0, id, frame,
                         (struct dfp_function){.name = dfp_json_name(c->in, frame, "name")});
    }
}

static void read_sample(struct chrome *c, const struct dfp_json *event)
{
    const struct dfp_json *weight = dfp_json_get(event, "weight");
    struct dfp_sample sample = {.time_ns = time_of(c, event),
                                .weight = weight ? dfp_json_index(weight) : 1,
                                .thread = find_thread(c, event),
                                .stack = dfp_nodes_find(&c->nodes, 0, dfp_json_get(event, "sf"))};

    if (sample.weight < 0)
        dfp_reader_damaged(c->in, "a sample's weight is '%.20s', which is not a count",
                           dfp_json_scalar(weight));
    if (sample.stack)
        dfp_push(&c->samples, sample);
}

/* A "Profile" event on the sampled thread starts it, and "ProfileChunk" events come from another thread. */
static void read_v8_event(struct chrome *c, const struct dfp_json *event)
{
    const struct dfp_json *data = dfp_json_get(dfp_json_get(event, "args"), "data");
    const struct dfp_json *chunk = dfp_json_get(data, "cpuProfile"), *start = dfp_json_get(data, "startTime");
    uint32_t *slot = dfp_map_slot(&c->v8_ids, find_process(c, event), key_of(c, dfp_json_get(event, "id")));

    if (start || !*slot)
        *slot = dfp_push(&c->v8_profiles,
                         (struct v8_profile){find_thread(c, event),
                                             dfp_json_number(start ? start : dfp_json_get(event, "ts"))});
    struct v8_profile *profile = &c->v8_profiles.items[*slot];
    struct dfp_json_walk deltas = dfp_json_items(data, "timeDeltas");
    dfp_nodes_read_v8(&c->nodes, *slot, dfp_json_items(chunk, "nodes"));
    for (struct dfp_json_walk samples = dfp_json_items(chunk, "samples"); samples.left && !c->in->failed;) {
        profile->time_us += dfp_json_number(dfp_json_next(&deltas));
        dfp_push(&c->samples,
                 (struct dfp_sample){.time_ns = dfp_reader_time(c->in, profile->time_us * DFP_US),
                                     .weight = 1,
                                     .thread = profile->thread,
                                     .stack = dfp_nodes_find(&c->nodes, *slot, dfp_json_next(&samples))});
    }
}

/* Only dfprof's own export states a unit. */
static void add_samples(struct chrome *c, const char *unit)
{
    for (uint32_t i = 0; i < c->samples.len && !c->in->failed; i++) {
        struct dfp_sample sample = c->samples.items[i];
        sample.stack = dfp_nodes_stack(&c->nodes, sample.stack);
        dfp_reader_sample(c->in,
                          dfp_reader_series(c->in, "samples", *unit ? unit : "samples", DFP_SERIES_TIMED),
                          sample, sample.weight);
    }
}

/* Instants, counters, flows and objects have neither a duration nor a stack. */
static void read_event(struct chrome *c, const struct dfp_json *event)
{
    char phase = *dfp_json_scalar(dfp_json_get(event, "ph"));

    if (phase == 'X')
        read_complete(c, event);
    else if (phase == 'B' || phase == 'E')
        dfp_push(&c->edges, (struct dfp_span_edge){.span = span_of(c, event), .ends = phase == 'E'});
    else if (phase && strchr("beSF", phase))
        read_async(c, event, phase == 'e' || phase == 'F');
    else if (phase == 'M')
        read_metadata(c, event);
    else if (phase == 'P' && dfp_json_get(event, "sf"))
        read_sample(c, event);
    else if (phase == 'P' && dfp_json_get(event, "id"))
        read_v8_event(c, event);
}

void dfp_read_chrome(struct dfp_reader *in, const struct dfp_json *root)
{
    struct chrome c = {.in = in, .spans = {.series = "time", .unit = "microseconds"}};
    const struct dfp_json *events =
        dfp_json_is(root, DFP_JSON_ARRAY) ? root : dfp_json_get(root, "traceEvents");
    struct dfp_json_walk walk = dfp_json_walk(events, DFP_JSON_ARRAY);

    dfp_nodes_init(&c.nodes, in);
    dfp_resize(&c.v8_profiles, 1);
    while (walk.left && !in->failed) {
        read_event(&c, dfp_json_next(&walk));
        if (in->failed)
            dfp_fail(in->err, in->err->code, in->err->remedy, "%s, in event %u", in->err->cause,
                     events->len - walk.left);
    }
    read_stack_frames(&c, dfp_json_get(root, "stackFrames"));
    for (walk = dfp_json_items(root, "samples"); walk.left && !in->failed;)
        read_sample(&c, dfp_json_next(&walk));
    add_samples(&c, dfp_json_scalar(dfp_json_get(dfp_json_get(root, "otherData"), "sample_unit")));
    dfp_spans_pair(in, &c.edges, &c.spans);
    dfp_spans_finish(in, &c.spans);

    dfp_interner_free(&c.keys);
    dfp_map_free(&c.async_tracks);
    dfp_map_free(&c.v8_ids);
    dfp_nodes_deinit(&c.nodes);
    dfp_array_free(&c.v8_profiles);
    dfp_array_free(&c.samples);
}
