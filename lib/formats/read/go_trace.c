/* Go runtime traces from 1.22 on: batches of varints, in generations of about a second that each have their
 * own strings and stacks. */
#include "formats/read/go_trace.h"

enum { HEADER_BYTES = 16, OLDEST_VERSION = 22, NEWEST_VERSION = 26 };
/* Retries allowed for each event, on average, while threads wait for one another. */
enum { RETRIES_AN_EVENT = 256, FREE_RETRIES = 1 << 24 };

/* The types that give a trace its structure. */
enum {
    BATCH = 1,
    STACKS,
    STACK,
    STRINGS,
    STRING,
    CPU_SAMPLES,
    CPU_SAMPLE,
    FREQUENCY,
    EXPERIMENT = 49,
    SYNC,
    CLOCK,
    GENERATION_END
};

/* The arguments after each event's time: a number, a text, or a stack. From 128 they are experimental. */
static const char *const signatures[256] = {
    [DFP_GO_PROCS_CHANGE] = "ns",
    "nn",
    "",
    "nnn",
    "nn",
    [DFP_GO_CREATE] = "nss",
    "n",
    "nn",
    "",
    "",
    "ts",
    "ts",
    "nns",
    "ns",
    "",
    "",
    "nnn",
    "ts",
    "",
    [DFP_GO_GC_ACTIVE] = "n",
    "ns",
    "n",
    "n",
    "s",
    "nn",
    "n",
    "s",
    "",
    [DFP_GO_HEAP_ALLOC] = "n",
    "n",
    "t",
    [DFP_GO_TASK_BEGIN] = "nnts",
    "ns",
    "nts",
    "nts",
    "ntts",
    "nn",
    "nn",
    "nss",
    "nnns",
    [128] = "nnn",
    "nnn",
    "n",
    "nn",
    "nn",
    "n",
    "nn",
    "nn",
    "n",
};

struct batch {
    int64_t machine;
    uint64_t ticks;
    struct dfp_cursor events;
    uint32_t next; /* the thread's next batch, or 0 */
};

/* A thread's place in its batches. */
struct stream {
    uint32_t batch;
    struct dfp_go_event next;
};

struct cpu_sample {
    uint64_t time_ns;
    struct dfp_go_origin origin;
};

struct trace {
    struct dfp_reader *in;
    struct dfp_go_scheduler *scheduler;
    uint64_t version, generations;
    int64_t retries_left;
    /* Of the generation in hand: */
    DFP_ARRAY(struct batch) batches;
    DFP_ARRAY(struct stream) heap; /* earliest first */
    DFP_ARRAY(struct cpu_sample) samples;
    struct dfp_map ids; /* (STRING or STACK, id) to the profile's id + 1 */
    double tick_ns;
    bool may_be_cut;
};

bool dfp_is_go_trace(struct dfp_slice file)
{
    return dfp_slice_starts(file, "go 1.") &&
           memmem(file.text, DFP_MIN(file.len, HEADER_BYTES), " trace\0", 7);
}

/* Rounded as Go rounds it, so that times agree with its tools' to the nanosecond. */
static uint64_t to_ns(struct trace *t, uint64_t ticks)
{
    double ns = (double)ticks * t->tick_ns;

    if (ns < 0x1p61)
        return (uint64_t)ns;
    dfp_reader_damaged(t->in, "a time is out of range");
    return 0;
}

static uint32_t look_up(struct trace *t, uint64_t kind, uint64_t id)
{
    uint32_t found = id ? dfp_map_get(&t->ids, kind, id) : 1;

    /* Strings are written last, so one that is missing from a generation with no end mark means a cut. */
    if (!found && kind == STRING && t->may_be_cut)
        dfp_reader_damaged(t->in, "it is cut short or damaged: string %" PRIu64 " is not in it", id);
    else if (!found)
        dfp_reader_bad_reference(t->in, "%s %" PRIu64, kind == STACK ? "stack" : "string", id);
    return found ? found - 1 : 0;
}

/* ---- A generation's tables ---- */

static void read_string(struct trace *t, struct dfp_cursor *c)
{
    uint64_t id = dfp_cursor_varint(c);
    struct dfp_cursor text = dfp_cursor_slice(c, dfp_cursor_varint(c));

    *dfp_map_slot(&t->ids, STRING, id) =
        dfp_reader_text(t->in, (struct dfp_slice){(const char *)text.data, text.len}) + 1;
}

static void read_stack(struct trace *t, struct dfp_cursor *c)
{
    uint64_t id = dfp_cursor_varint(c), count = dfp_cursor_varint(c);
    dfp_u32_array frames = {0};
    uint64_t bad_before = t->in->bad_references;
    uint32_t stack = 0;

    while (frames.len < count && !c->bad) {
        struct dfp_frame frame = {.address = dfp_cursor_varint(c)};
        uint32_t name = look_up(t, STRING, dfp_cursor_varint(c));
        frame.file = look_up(t, STRING, dfp_cursor_varint(c));
        frame.line = dfp_line_number((int64_t)dfp_cursor_varint(c));
        frame.function = dfp_reader_function(t->in, (struct dfp_function){.name = name, .file = frame.file});
        dfp_push(&frames, dfp_profile_frame(t->in->profile, frame));
    }
    while (frames.len)
        stack = dfp_reader_stack(t->in, stack, frames.items[--frames.len]);
    *dfp_map_slot(&t->ids, STACK, id) = t->in->bad_references > bad_before ? 0 : stack + 1;
    dfp_array_free(&frames);
}

static void read_cpu_sample(struct trace *t, struct dfp_cursor *c)
{
    struct cpu_sample sample = {.time_ns = to_ns(t, dfp_cursor_varint(c))};

    sample.origin.machine = (int64_t)dfp_cursor_varint(c);
    sample.origin.processor = (int64_t)dfp_cursor_varint(c);
    uint64_t goroutine = dfp_cursor_varint(c);
    sample.origin.goroutine = goroutine ? (int64_t)goroutine : -1;
    uint64_t bad_before = t->in->bad_references;
    sample.origin.stack = look_up(t, STACK, dfp_cursor_varint(c));
    if (t->in->bad_references > bad_before)
        t->in->dropped_samples++;
    else
        dfp_push(&t->samples, sample);
}

static int first_type(const struct batch *batch)
{
    return batch->events.data[0];
}

/* Reads the batches that start with `heading`, which the type of their entries follows in the numbering. */
static void read_table(struct trace *t, int heading, void read_entry(struct trace *, struct dfp_cursor *))
{
    dfp_each (batch, &t->batches) {
        struct dfp_cursor *c = &batch->events;
        if (first_type(batch) != heading)
            continue;
        for (dfp_cursor_bytes(c, 1); dfp_cursor_left(c) && !t->in->failed;) {
            c->bad = dfp_cursor_u8(c) != heading + 1;
            read_entry(t, c);
        }
        if (c->bad)
            dfp_reader_damaged(t->in, "a table of its strings, stacks or samples is damaged");
    }
}

static void read_clock(struct trace *t, struct batch *batch)
{
    uint64_t ticks = 0, seconds = 0, ns = 0;

    for (struct dfp_cursor *c = &batch->events; dfp_cursor_left(c);) {
        uint8_t type = dfp_cursor_u8(c);
        if (type == FREQUENCY) {
            uint64_t hz = dfp_cursor_varint(c);
            t->tick_ns = hz ? 1.0 / ((double)hz / 1e9) : 0;
        } else if (type == CLOCK) {
            ticks = batch->ticks + dfp_cursor_varint(c);
            dfp_cursor_varint(c); /* the monotonic clock */
            seconds = dfp_cursor_varint(c);
            ns = dfp_cursor_varint(c);
        } else if (type != SYNC) {
            dfp_reader_damaged(t->in, "its record of the clock is damaged");
        }
    }
    if (seconds && seconds < UINT32_MAX && ns < UINT32_MAX && !t->generations)
        t->in->zero_unix_ns = (int64_t)(seconds * 1000000000 + ns) - (int64_t)to_ns(t, ticks);
}

/* ---- Events, in order ---- */

/* False at the end of the thread's batches. */
static bool read_event(struct trace *t, struct stream *stream)
{
    struct batch *batch = &t->batches.items[stream->batch];

    if (!dfp_cursor_left(&batch->events)) {
        if (!batch->next)
            return false;
        stream->batch = batch->next;
        batch = &t->batches.items[batch->next];
    }
    struct dfp_cursor *c = &batch->events;
    struct dfp_go_event *event = &stream->next;
    uint64_t base_ns = c->pos ? event->time_ns : to_ns(t, batch->ticks);

    *event = (struct dfp_go_event){.type = dfp_cursor_u8(c)};
    event->time_ns = base_ns + to_ns(t, dfp_cursor_varint(c));
    const char *signature = signatures[event->type];
    for (size_t i = 0; signature && signature[i]; i++) {
        uint64_t value = dfp_cursor_varint(c);
        event->args[i] =
            signature[i] == 'n' ? value : look_up(t, signature[i] == 't' ? STRING : STACK, value);
    }
    if (!signature || c->bad)
        dfp_reader_damaged(t->in, "an event of type %u is unknown or damaged", event->type);
    return !t->in->failed;
}

static int by_next_time(const void *a, const void *b)
{
    return DFP_ORDER(((const struct stream *)a)->next.time_ns, ((const struct stream *)b)->next.time_ns);
}

/* Moves the hole at `at` to the top, or only as far as `stream` belongs, and gives its new place. */
static uint32_t raise_hole(struct stream *heap, uint32_t at, const struct stream *stream)
{
    for (; at && (!stream || by_next_time(stream, &heap[(at - 1) / 2]) < 0); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    return at;
}

/* Puts a stream into the heap, which has a hole at `at`. */
static void place(struct trace *t, uint32_t at, struct stream stream)
{
    struct stream *heap = t->heap.items;

    at = raise_hole(heap, at, &stream);
    for (uint32_t child; (child = 2 * at + 1) < t->heap.len; at = child) {
        child += child + 1 < t->heap.len && by_next_time(&heap[child + 1], &heap[child]) < 0;
        if (by_next_time(&heap[child], &stream) >= 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = stream;
}

/* Applies the earliest event that is ready. The heap is kept as Go keeps its own, so that ties fall alike. */
static void advance(struct trace *t)
{
    struct stream *heap = t->heap.items;
    uint32_t at = 0;

    t->retries_left += RETRIES_AN_EVENT;
    while (!dfp_go_apply(t->scheduler, t->batches.items[heap[at].batch].machine, &heap[at].next)) {
        if (!at) {
            dfp_sort(&t->heap, by_next_time);
            t->retries_left -= t->heap.len;
        }
        if (++at == t->heap.len || t->retries_left < 0) {
            dfp_reader_damaged(t->in, "it is cut short or damaged: its events cannot be put in order");
            return;
        }
    }
    if (read_event(t, &heap[at])) {
        place(t, at, heap[at]);
    } else {
        t->heap.len--;
        raise_hole(heap, at, NULL);
        place(t, 0, heap[t->heap.len]);
    }
}

static int by_time(const void *a, const void *b)
{
    const struct cpu_sample *x = a, *y = b;
    return x->time_ns != y->time_ns ? DFP_ORDER(x->time_ns, y->time_ns)
                                    : DFP_ORDER(x->origin.machine, y->origin.machine);
}

/* The tables have been read by now, so the batches with bytes left are the threads' own. */
static void open_streams(struct trace *t)
{
    struct dfp_map latest = {0}; /* machine to batch + 1 */

    for (uint32_t i = 0; i < t->batches.len && !t->in->failed; i++) {
        struct stream stream = {.batch = i};
        if (!dfp_cursor_left(&t->batches.items[i].events))
            continue;
        uint32_t *before = dfp_map_slot(&latest, (uint64_t)t->batches.items[i].machine, 0);
        if (*before)
            t->batches.items[*before - 1].next = i;
        else if (read_event(t, &stream))
            place(t, dfp_push(&t->heap, stream), stream);
        *before = i + 1;
    }
    dfp_map_free(&latest);
}

static void read_generation(struct trace *t)
{
    uint64_t first_ticks = UINT64_MAX;

    t->tick_ns = 0;
    dfp_each (batch, &t->batches) {
        first_ticks = DFP_MIN(first_ticks, batch->ticks);
        if (first_type(batch) == FREQUENCY || first_type(batch) == SYNC)
            read_clock(t, batch);
    }
    if (t->tick_ns == 0)
        dfp_reader_damaged(t->in, "it is cut short or damaged: a generation has no clock frequency");
    read_table(t, STRINGS, read_string);
    read_table(t, STACKS, read_stack);
    read_table(t, CPU_SAMPLES, read_cpu_sample);
    dfp_sort(&t->samples, by_time);
    open_streams(t);

    dfp_go_begin_generation(t->scheduler, to_ns(t, first_ticks));
    for (uint32_t next = 0; (t->heap.len || next < t->samples.len) && !t->in->failed;) {
        if (next < t->samples.len &&
            (!t->heap.len || t->samples.items[next].time_ns < t->heap.items[0].next.time_ns)) {
            dfp_go_add_sample(t->scheduler, t->samples.items[next].time_ns, t->samples.items[next].origin);
            next++;
        } else {
            advance(t);
        }
    }
    t->generations++;
    t->batches.len = t->samples.len = 0;
    dfp_map_free(&t->ids);
}

/* ---- The file ---- */

/* Gathers the batches up to the next generation; false when the file ends among them. */
static bool gather_generation(struct trace *t, struct dfp_cursor *file)
{
    for (uint64_t current = 0; dfp_cursor_left(file);) {
        struct dfp_cursor c = *file;
        uint8_t type = dfp_cursor_u8(&c);
        if (type == GENERATION_END) {
            *file = c;
            return true;
        }
        if (type != BATCH && type != EXPERIMENT) {
            dfp_reader_damaged(t->in, "it is damaged: no batch starts at byte %zu", file->pos);
            return false;
        }
        dfp_cursor_bytes(&c, type == EXPERIMENT);
        uint64_t generation = dfp_cursor_varint(&c);
        if (!c.bad && current && generation != current)
            return true;
        current = generation;
        struct batch batch = {.machine = (int64_t)dfp_cursor_varint(&c)};
        batch.ticks = dfp_cursor_varint(&c);
        batch.events = dfp_cursor_slice(&c, dfp_cursor_varint(&c));
        if (type == BATCH && batch.events.len)
            dfp_push(&t->batches, batch);
        *file = c;
    }
    if (file->bad || t->version >= 26)
        return false;
    /* With no mark at the end, it is the strings, written last, that show a generation to be whole. */
    dfp_each (batch, &t->batches)
        if (first_type(batch) == STRINGS)
            return true;
    return false;
}

static void read_generations(struct trace *t, struct dfp_cursor file)
{
    while (dfp_cursor_left(&file) && !t->in->failed) {
        size_t start = file.pos;
        if (gather_generation(t, &file)) {
            t->may_be_cut = t->version < 26 && !dfp_cursor_left(&file);
            read_generation(t);
        } else if (t->generations) {
            t->in->profile->capture.complete = false;
            dfp_reader_notice(t->in, "the trace is cut short; it was read up to byte %zu of %zu", start,
                              file.len);
        }
    }
    if (!t->generations)
        dfp_reader_fail(t->in, -EBADMSG, "call trace.Stop before the program exits",
                        "it is cut short at byte %zu, before anything in it is whole", file.len);
}

void dfp_read_go_trace(struct dfp_reader *in, struct dfp_slice file)
{
    struct trace t = {.in = in, .retries_left = FREE_RETRIES};
    struct dfp_slice rest = dfp_slice_from(file, strlen("go 1.")), minor = dfp_slice_word(&rest);
    struct dfp_cursor bytes = dfp_slice_cursor(file);

    if (!dfp_slice_uint(minor, 10, &t.version) || t.version < OLDEST_VERSION || t.version > NEWEST_VERSION) {
        dfp_reader_fail(in, -EBADMSG,
                        t.version < OLDEST_VERSION ? "record it again with a newer Go" : "use a newer dfprof",
                        "it is in the format of Go 1.%.*s, and dfprof reads those of 1.%d to 1.%d",
                        DFP_QUOTE(minor), OLDEST_VERSION, NEWEST_VERSION);
        return;
    }
    t.scheduler = dfp_go_scheduler_open(in);
    dfp_cursor_bytes(&bytes, HEADER_BYTES);
    read_generations(&t, bytes);
    dfp_go_scheduler_close(t.scheduler);
    dfp_array_free(&t.batches);
    dfp_array_free(&t.heap);
    dfp_array_free(&t.samples);
}
