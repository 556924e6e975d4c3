/* speedscope. Each of its profiles is a thread. */
#include "formats/read/spans.h"

struct speedscope {
    struct dfp_reader *in;
    dfp_u32_array frames;
    struct dfp_spans spans;
    const char *time_unit; /* the finest in the file */
};

/* One entry of "profiles". */
struct part {
    const char *name, *unit;
    uint32_t thread;
    uint64_t unit_ns;
};

struct open_frame {
    uint32_t frame, stack, span;
};

bool dfp_is_speedscope(const struct dfp_json *root)
{
    return dfp_json_get(root, "profiles") && dfp_json_get(dfp_json_get(root, "shared"), "frames");
}

static void read_frames(struct speedscope *s, struct dfp_json_walk frames)
{
    while (frames.left && !s->in->failed) {
        const struct dfp_json *source = dfp_json_next(&frames);
        struct dfp_function function = {.name = dfp_json_name(s->in, source, "name"),
                                        .file = dfp_json_name(s->in, source, "file")};
        struct dfp_frame frame = {.function = dfp_reader_function(s->in, function),
                                  .file = function.file,
                                  .line = dfp_line_number(dfp_json_index(dfp_json_get(source, "line")))};
        if (!dfp_json_get(source, "name"))
            dfp_reader_damaged(s->in, "frame %u has no name", s->frames.len);
        dfp_push(&s->frames, dfp_profile_frame(s->in->profile, frame));
    }
}

static uint32_t frame_at(struct speedscope *s, const struct part *part, const struct dfp_json *index)
{
    int64_t number = dfp_json_index(index);

    if (number >= 0 && number < s->frames.len)
        return s->frames.items[number];
    return dfp_reader_bad_reference(s->in, "frame '%.20s' of profile '%.60s'", dfp_json_scalar(index),
                                    part->name);
}

/* Times in different units add up; other units are kept apart. */
static void add_sample(struct speedscope *s, const struct part *part, uint32_t stack, long double amount)
{
    const char *name = part->unit_ns ? "time" : strcmp(part->unit, "none") ? part->unit : "weight";
    uint32_t series = dfp_reader_series(s->in, name, part->unit_ns ? s->time_unit : part->unit, 0);

    if (part->unit_ns)
        amount *= (long double)part->unit_ns / dfp_unit_ns(s->time_unit);
    dfp_reader_sample(s->in, series, (struct dfp_sample){.thread = part->thread, .stack = stack}, amount);
}

static void read_sampled(struct speedscope *s, const struct part *part, const struct dfp_json *source)
{
    struct dfp_json_walk samples = dfp_json_items(source, "samples"),
                         weights = dfp_json_items(source, "weights");

    if (samples.left != weights.left)
        dfp_reader_damaged(s->in, "profile '%.60s' has %u samples and %u weights", part->name, samples.left,
                           weights.left);
    while (samples.left && !s->in->failed) {
        const struct dfp_json *sample = dfp_json_next(&samples);
        long double weight = dfp_json_number(dfp_json_next(&weights));
        uint32_t stack = 0;
        if (!dfp_json_is(sample, DFP_JSON_ARRAY))
            dfp_reader_damaged(s->in, "profile '%.60s' has a sample that is not a list of frames",
                               part->name);
        for (struct dfp_json_walk frames = dfp_json_walk(sample, DFP_JSON_ARRAY); frames.left;)
            stack = dfp_reader_stack(s->in, stack, frame_at(s, part, dfp_json_next(&frames)));
        if (stack) /* an empty one is idle */
            add_sample(s, part, stack, weight);
    }
}

static uint32_t frame_name(const struct dfp_profile *p, uint32_t frame)
{
    return p->functions.items[p->frames.items[frame].function].name;
}

/* Events on a clock become spans. Those on another scale, such as bytes, can only be samples. */
static void read_evented(struct speedscope *s, const struct part *part, const struct dfp_json *source)
{
    struct dfp_reader *in = s->in;
    DFP_ARRAY(struct open_frame) open = {0};
    long double previous = -INFINITY;
    uint32_t number = 0, unknown = 0; /* the frame of an event with a bad reference, which matches any */

    for (struct dfp_json_walk events = dfp_json_items(source, "events"); events.left && !in->failed;
         number++) {
        const struct dfp_json *event = dfp_json_next(&events);
        const char *type = dfp_json_scalar(dfp_json_get(event, "type"));
        long double at = dfp_json_number(dfp_json_get(event, "at"));
        uint64_t time_ns = part->unit_ns ? dfp_reader_time(in, at * part->unit_ns) : 0;
        uint32_t frame = frame_at(s, part, dfp_json_get(event, "frame"));
        struct open_frame top = open.len ? *dfp_last(&open) : (struct open_frame){0};

        if (frame == DFP_BROKEN)
            frame = unknown = dfp_reader_named_frame(in, dfp_profile_text(in->profile, "[unknown]"));
        if (!(at >= previous))
            dfp_reader_damaged(in, "event %u of profile '%.60s' is out of order, or has no 'at'", number,
                               part->name);
        else if (open.len && !part->unit_ns && at > previous)
            add_sample(s, part, top.stack, at - previous);
        previous = at;
        if (!strcmp(type, "O")) {
            struct dfp_span span = {
                time_ns, time_ns, part->thread, part->thread, frame_name(in->profile, frame),
                frame,   0,       {{0}}};
            dfp_push(&open, (struct open_frame){frame, dfp_reader_stack(in, top.stack, frame),
                                                part->unit_ns ? dfp_push(&s->spans.spans, span) : 0});
        } else if (strcmp(type, "C") != 0 || !open.len ||
                   (top.frame != frame && top.frame != unknown && frame != unknown)) {
            dfp_reader_damaged(
                in, "event %u of profile '%.60s' neither opens a frame nor closes the innermost one", number,
                part->name);
        } else {
            open.len--;
            if (part->unit_ns)
                s->spans.spans.items[top.span].end_ns = time_ns;
        }
    }
    if (open.len)
        dfp_reader_damaged(in, "in profile '%.60s', frame '%.60s' is opened and never closed", part->name,
                           dfp_text(in->profile, frame_name(in->profile, dfp_last(&open)->frame)));
    dfp_array_free(&open);
}

static const char *unit_of(const struct dfp_json *source)
{
    const char *unit = dfp_json_scalar(dfp_json_get(source, "unit"));
    return *unit ? unit : "none";
}

static void read_part(struct speedscope *s, const struct dfp_json *source, uint32_t number)
{
    const char *type = dfp_json_scalar(dfp_json_get(source, "type"));
    struct part part = {.name = dfp_json_scalar(dfp_json_get(source, "name")),
                        .unit = unit_of(source),
                        .unit_ns = dfp_unit_ns(unit_of(source)),
                        .thread = dfp_reader_thread(s->in, 0, number, number)};

    s->in->profile->threads.items[part.thread].name = dfp_json_name(s->in, source, "name");
    if (!strcmp(type, "sampled"))
        read_sampled(s, &part, source);
    else if (!strcmp(type, "evented"))
        read_evented(s, &part, source);
    else
        dfp_reader_damaged(s->in, "profile '%.60s' is neither sampled nor evented", part.name);
}

void dfp_read_speedscope(struct dfp_reader *in, const struct dfp_json *root)
{
    struct speedscope s = {.in = in, .time_unit = "seconds"};
    struct dfp_json_walk parts = dfp_json_items(root, "profiles");
    const char *name = dfp_json_scalar(dfp_json_get(root, "name"));

    for (struct dfp_json_walk walk = parts; walk.left;) {
        const char *unit = unit_of(dfp_json_next(&walk));
        if (dfp_unit_ns(unit) && dfp_unit_ns(unit) < dfp_unit_ns(s.time_unit))
            s.time_unit = unit;
    }
    if (*name)
        dfp_profile_set_meta(in->profile, "name", name, false);
    read_frames(&s, dfp_json_items(dfp_json_get(root, "shared"), "frames"));
    for (uint32_t number = 1; parts.left && !in->failed; number++)
        read_part(&s, dfp_json_next(&parts), number);
    s.spans.series = "time";
    s.spans.unit = s.time_unit;
    dfp_spans_finish(in, &s.spans);
    dfp_array_free(&s.frames);
}
