/* A Perfetto trace: tracks and stacks first, then scopes, thread states and samples in time order. */
#include "base/memory.h"
#include "formats/write/stacks.h"
#include "formats/write/timeline.h"
#include "perfetto.pb-c.h"

#include <errno.h>
#include <string.h>

enum { FIRST_PACKET = 1, USES_INTERNED_DATA = 2 };
enum { IN_KERNEL = 1, IN_PROGRAM = 2 };
enum { MOST_REPEATED_SAMPLES = 1 << 24 };
enum event_kind { BEGIN = 1, END = 2, SAMPLE }; /* the first two as the format has them */
enum track_kind { PROCESS_TRACK = 1, THREAD_TRACK, STATE_TRACK, SIDE_TRACK };

struct event {
    uint64_t time_ns;
    uint32_t order, row; /* of a bar or a sample */
    enum event_kind kind;
};

struct pftrace {
    FILE *out;
    struct dfp_timeline timeline;
    struct dfp_export_stacks stacks;
    DFP_ARRAY(struct event) events;
    bool repeats_samples; /* as often as they weigh */
    bool started;

    uint32_t *side_track_of_bar;
    dfp_u32_array *idle_side_tracks; /* by thread */
    uint32_t side_tracks;
};

static void put_packet(struct pftrace *t, Perfetto__Packet packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;

    packet.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&perfetto__packet__descriptor);
    packet.sequence = 1;
    packet.flags = t->started ? USES_INTERNED_DATA : FIRST_PACKET;
    t->started = true;
    trace.n_packet = 1;
    trace.packet = &(Perfetto__Packet *){&packet};
    dfp_put_message(t->out, &trace);
}

#define MESSAGE(type, name, ...)                                                                             \
    (&(Perfetto__##type){PROTOBUF_C_MESSAGE_INIT(&perfetto__##name##__descriptor), __VA_ARGS__})

/* ---- Tracks ---- */

static uint64_t uuid_of(enum track_kind kind, uint32_t row)
{
    return (uint64_t)row << 3 | kind;
}

static void put_track_beside(struct pftrace *t, uint64_t uuid, uint32_t thread, const char *name)
{
    put_packet(t, (Perfetto__Packet){.track = MESSAGE(Track, track, .uuid = uuid, .name = (char *)name,
                                                      .has_parent_uuid = true,
                                                      .parent_uuid = uuid_of(THREAD_TRACK, thread))});
}

static void put_tracks(struct pftrace *t)
{
    const struct dfp_timeline *line = &t->timeline;
    const struct dfp_profile *p = line->profile;

    for (uint32_t i = 0; i < p->processes.len; i++) {
        Perfetto__Process *process = MESSAGE(Process, process, line->pids[i], (char *)dfp_process_name(p, i));
        if (line->pids[i])
            put_packet(t, (Perfetto__Packet){.track = MESSAGE(Track, track, .uuid = uuid_of(PROCESS_TRACK, i),
                                                              .process = process)});
    }
    for (uint32_t i = 0; i < p->threads.len; i++) {
        Perfetto__Thread *thread = MESSAGE(Thread, thread, line->pids[p->threads.items[i].process],
                                           line->tids[i], (char *)dfp_thread_name(p, i));
        if (line->tids[i])
            put_packet(t, (Perfetto__Packet){.track = MESSAGE(Track, track, .uuid = uuid_of(THREAD_TRACK, i),
                                                              .thread = thread)});
    }
    dfp_each (bar, &line->bars)
        if (dfp_bar_is_wait(bar) &&
            (bar == line->bars.items || !dfp_bar_is_wait(bar - 1) || bar[-1].thread != bar->thread))
            put_track_beside(t, uuid_of(STATE_TRACK, bar->thread), bar->thread, "waits");
}

/* A side track holds one bar at a time, and is used again once that has ended. */
static uint64_t track_of(struct pftrace *t, const struct event *event)
{
    const struct dfp_bar *bar = &t->timeline.bars.items[event->row];
    dfp_u32_array *idle = &t->idle_side_tracks[bar->thread];
    uint32_t *track = &t->side_track_of_bar[event->row];

    if (!bar->aside)
        return uuid_of(dfp_bar_is_wait(bar) ? STATE_TRACK : THREAD_TRACK, bar->thread);
    if (event->kind == END)
        dfp_push(idle, *track);
    else if (idle->len)
        *track = idle->items[--idle->len];
    else
        put_track_beside(t, uuid_of(SIDE_TRACK, *track = t->side_tracks++), bar->thread,
                         "overlapping scopes");
    return uuid_of(SIDE_TRACK, *track);
}

/* ---- Stacks ---- */

#define put_interned(t, ...)                                                                                 \
    put_packet(t, (Perfetto__Packet){.interned = MESSAGE(Interned, interned, __VA_ARGS__)})

/* Every frame needs a mapping, so module 0 gets one too. Perfetto puts the slash back before a path. */
static void put_code(struct pftrace *t)
{
    const struct dfp_profile *p = t->stacks.profile;

    for (uint32_t i = 0; i < p->modules.len; i++) {
        const char *path = dfp_text(p, p->modules.items[i].path);
        put_interned(t, .mapping_path = MESSAGE(Text, text, i + 1, (char *)path + (*path == '/')),
                     .mapping = MESSAGE(Mapping, mapping, i + 1, i + 1));
    }
    for (uint32_t i = 1; i < t->stacks.callees.len; i++)
        put_interned(t, .function_name = MESSAGE(Text, text, i, (char *)t->stacks.callees.items[i].name));
    for (uint32_t i = 1; i < t->stacks.sites.len; i++) {
        const struct dfp_call_site *site = &t->stacks.sites.items[i];
        put_interned(t, .frame = MESSAGE(Frame, frame, i, site->callee,
                                         dfp_callee_function(&t->stacks, site->callee)->module + 1,
                                         p->frames.items[site->frame].address));
    }
}

static void put_stacks(struct pftrace *t)
{
    dfp_u32_array sites = {0};

    for (uint32_t i = 1; i < t->stacks.tree.calls.len; i++) {
        if (!t->stacks.tree.calls.items[i].self)
            continue;
        dfp_call_keys(&t->stacks.tree.calls, i, &sites);
        put_interned(t, .callstack = MESSAGE(Callstack, callstack, i, sites.len, sites.items));
    }
    dfp_array_free(&sites);
}

/* ---- Events ---- */

static void add_event(struct pftrace *t, enum event_kind kind, uint32_t row, uint64_t time_ns)
{
    dfp_push(&t->events, (struct event){time_ns, t->events.len, row, kind});
}

/* In the order in which they nest, which then decides between events at one time. */
static void add_bar_events(struct pftrace *t)
{
    const struct dfp_bar *bars = t->timeline.bars.items;
    dfp_u32_array open = {0};

    for (uint32_t i = 0; i <= t->timeline.bars.len; i++) {
        bool past_last = i == t->timeline.bars.len;
        for (; past_last ? open.len : !bars[i].aside && open.len > bars[i].depth; open.len--)
            add_event(t, END, *dfp_last(&open), bars[*dfp_last(&open)].end_ns);
        if (past_last)
            break;
        add_event(t, BEGIN, i, bars[i].start_ns);
        if (bars[i].aside)
            add_event(t, END, i, bars[i].end_ns);
        else
            dfp_push(&open, i);
    }
    dfp_array_free(&open);
}

/* A Perfetto sample has no weight. */
static void add_sample_events(struct pftrace *t, const struct dfp_export_options *options)
{
    const struct dfp_series *series = t->timeline.series;
    bool all_ones = true;
    int64_t total = 0;

    for (uint32_t i = 0; i < series->samples.len; i++) {
        const struct dfp_sample *sample = &series->samples.items[i];
        if (!sample->weight)
            continue;
        uint32_t node = dfp_export_place(&t->stacks, sample);
        t->stacks.tree.calls.items[node].self += sample->weight;
        add_event(t, SAMPLE, i, sample->time_ns);
        all_ones = all_ones && sample->weight == 1;
        total += sample->weight;
    }
    t->repeats_samples =
        dfp_has_unit(t->stacks.profile, series, DFP_UNIT_SAMPLES) && total <= MOST_REPEATED_SAMPLES;
    if (!all_ones && !t->repeats_samples)
        dfp_export_note(options, "Perfetto counts all samples alike, so their weights are lost; pprof, "
                                 "firefox and speedscope keep them");
}

static int by_time(const void *a, const void *b)
{
    const struct event *x = a, *y = b;
    return x->time_ns != y->time_ns ? DFP_ORDER(x->time_ns, y->time_ns) : DFP_ORDER(x->order, y->order);
}

static void put_sample(struct pftrace *t, const struct dfp_sample *row)
{
    const struct dfp_timeline *line = &t->timeline;
    Perfetto__Sample *sample =
        MESSAGE(Sample, sample, .pid = line->pids[line->profile->threads.items[row->thread].process],
                .tid = line->tids[row->thread], .callstack_iid = dfp_export_place(&t->stacks, row),
                .cpu_mode = row->flags & DFP_SAMPLE_KERNEL ? IN_KERNEL : IN_PROGRAM);

    for (int64_t left = t->repeats_samples ? row->weight : 1; left; left--)
        put_packet(t, (Perfetto__Packet){.has_time_ns = true, .time_ns = row->time_ns, .sample = sample});
}

static void put_begin(struct pftrace *t, const struct dfp_bar *bar, Perfetto__Packet packet)
{
    json_t *details = dfp_bar_details(&t->timeline, bar), *value;
    Perfetto__TrackEvent *event = packet.track_event;
    Perfetto__Annotation *annotations = dfp_alloc(json_object_size(details), sizeof *annotations);
    const char *key;

    event->annotation = dfp_alloc(json_object_size(details), sizeof *event->annotation);
    json_object_foreach (details, key, value) {
        annotations[event->n_annotation] =
            *MESSAGE(Annotation, annotation, json_is_integer(value), json_integer_value(value),
                     (char *)json_string_value(value), (char *)key);
        event->annotation[event->n_annotation] = &annotations[event->n_annotation];
        event->n_annotation++;
    }
    event->name = dfp_bar_name(&t->timeline, bar);
    event->category = (char *)dfp_bar_category(&t->timeline, bar);
    put_packet(t, packet);
    free(event->name);
    free(event->annotation);
    free(annotations);
    json_decref(details);
}

static void put_event(struct pftrace *t, const struct event *event)
{
    if (event->kind == SAMPLE) {
        put_sample(t, &t->timeline.series->samples.items[event->row]);
        return;
    }
    Perfetto__Packet packet = {.has_time_ns = true,
                               .time_ns = event->time_ns,
                               .track_event = MESSAGE(TrackEvent, track_event, .type = event->kind,
                                                      .track_uuid = track_of(t, event))};
    if (event->kind == BEGIN)
        put_begin(t, &t->timeline.bars.items[event->row], packet);
    else
        put_packet(t, packet);
}

static void put_trace(struct pftrace *t)
{
    uint32_t threads = t->timeline.profile->threads.len;

    t->side_track_of_bar = dfp_alloc(t->timeline.bars.len, sizeof *t->side_track_of_bar);
    t->idle_side_tracks = dfp_alloc(threads, sizeof *t->idle_side_tracks);
    put_packet(t, (Perfetto__Packet){0});
    put_tracks(t);
    put_code(t);
    put_stacks(t);
    dfp_sort(&t->events, by_time);
    dfp_each (event, &t->events)
        put_event(t, event);
    for (uint32_t i = 0; i < threads; i++)
        dfp_array_free(&t->idle_side_tracks[i]);
    free(t->idle_side_tracks);
    free(t->side_track_of_bar);
}

int dfp_pftrace_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                      struct dfp_error *err)
{
    struct pftrace t = {.out = out};
    int rc = 0;

    if (profile->series.len && !dfp_export_series(profile, DFP_NO_NEGATIVE_WEIGHTS, err))
        return err->code;
    dfp_timeline_init(&t.timeline, profile, options, true);
    dfp_export_stacks_init(&t.stacks, profile, options, DFP_STACKS_BY_FRAME);
    add_bar_events(&t);
    if (t.timeline.timed)
        add_sample_events(&t, options);
    else if (t.events.len)
        dfp_export_note(options, "the samples have no times, and are left out");
    else
        rc = dfp_fail(err, -ENODATA, "export it as pprof, speedscope or svg",
                      "a Perfetto trace is a timeline, and this profile has no times");
    if (rc == 0)
        put_trace(&t);
    dfp_array_free(&t.events);
    dfp_export_stacks_deinit(&t.stacks);
    dfp_timeline_deinit(&t.timeline);
    return rc;
}
