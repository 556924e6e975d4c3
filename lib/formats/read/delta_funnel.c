/* Delta Funnel's .dfprofile: Rust structs as rkyv lays them out, so every offset here belongs to one version.
 * It holds spans, and under each a summed tree of functions. */
#include "base/clock.h"
#include "formats/read/reader.h"

enum { VERSION = 1, SCHEMA = 3, CONFIG = 1, HEADER_BYTES = 64 };

/* Offsets of fields. An option is a tag byte, and its value comes at the value's own alignment. */
enum {
    ROOT_COMPLETE = 0,
    ROOT_HZ = 124,
    ROOT_AMBIGUOUS = 168,
    ROOT_UNATTRIBUTED = 176,
    ROOT_DROPPED = 216,
    ROOT_SPANS = 224,
    ROOT_FUNCTIONS = 232,
    ROOT_BYTES = 240,
};
enum {
    SPAN_ID = 0,
    SPAN_PARENT = 8,
    SPAN_NAME = 32,
    SPAN_KIND = 40,
    SPAN_START = 96,
    SPAN_END = 104,
    SPAN_CLOCK = 136,
    SPAN_RESULT = 144,
    SPAN_SAMPLES = 312,
    SPAN_BYTES = 360,
};
enum {
    FUNCTION_SPAN = 0,
    FUNCTION_ID = 8,
    FUNCTION_PARENT = 16,
    FUNCTION_NAME = 32,
    FUNCTION_MODULE = 40,
    FUNCTION_FILE = 52,
    FUNCTION_LINE = 64,
    FUNCTION_SELF = 80,
    FUNCTION_BYTES = 96,
};

/* Records that name their parents, which may come after them. */
struct tree {
    size_t start, record_bytes, parent_field;
    uint32_t count;
    struct dfp_map ids; /* (span, id) to index + 1; a span's own is (0, id) */
    uint32_t *rows;     /* by index: its scope or stack, once added */
};

struct funnel {
    struct dfp_reader *in;
    struct dfp_cursor payload;
    struct tree spans, functions;
    int64_t *unplaced; /* by scope: its samples that no function has claimed */
};

bool dfp_is_delta_funnel(struct dfp_slice file)
{
    return file.len >= 8 && !memcmp(file.text, "DFPROF\0\0", 8);
}

static struct dfp_cursor bytes_at(struct funnel *f, size_t offset, size_t len)
{
    struct dfp_cursor rest = f->payload;

    dfp_cursor_bytes(&rest, offset);
    struct dfp_cursor bytes = dfp_cursor_slice(&rest, len);
    if (bytes.bad)
        dfp_reader_damaged(f->in, "it is damaged: an offset in it leads outside the file");
    return bytes;
}

static uint64_t uint_at(struct funnel *f, size_t offset, size_t width)
{
    struct dfp_cursor bytes = bytes_at(f, offset, width);
    return dfp_cursor_uint(&bytes, width);
}

static int64_t count_at(struct funnel *f, size_t offset)
{
    int64_t count = (int64_t)uint_at(f, offset, 8);

    if (count < 0)
        dfp_reader_damaged(f->in, "it is damaged: the count at byte %zu of its payload is negative", offset);
    return DFP_MAX(count, 0);
}

static size_t follow_offset(struct funnel *f, size_t base, size_t field)
{
    return base + (size_t)(int32_t)uint_at(f, field, 4);
}

/* Up to 8 bytes are inline and padded with 0xFF. No UTF-8 starts with the bits 10, which mark a longer one.
 */
static uint32_t text_at(struct funnel *f, size_t offset)
{
    size_t head = uint_at(f, offset, 4);
    bool outside = (head & 0xc0) == 0x80;
    struct dfp_cursor bytes =
        outside ? bytes_at(f, follow_offset(f, offset, offset + 4), (head & 63) | head >> 8 << 6)
                : bytes_at(f, offset, 8);

    if (!bytes.data)
        return 0;
    while (!outside && bytes.len && bytes.data[bytes.len - 1] == 0xff)
        bytes.len--;
    if (bytes.len > 4 * 512) /* its writer's limit, in characters */
        dfp_reader_damaged(f->in, "it is damaged: the name at byte %zu of its payload is too long", offset);
    return f->in->failed ? 0
                         : dfp_reader_text(f->in, (struct dfp_slice){(const char *)bytes.data, bytes.len});
}

static uint32_t optional_text_at(struct funnel *f, size_t offset)
{
    return uint_at(f, offset, 1) ? text_at(f, offset + 4) : 0;
}

static uint64_t owner_of(struct funnel *f, const struct tree *tree, size_t record)
{
    return tree == &f->functions ? uint_at(f, record + FUNCTION_SPAN, 8) : 0;
}

static void open_tree(struct funnel *f, struct tree *tree, size_t field, size_t id_field)
{
    uint32_t count = (uint32_t)uint_at(f, field + 4, 4);

    tree->start = follow_offset(f, field, field);
    tree->count = bytes_at(f, tree->start, count * tree->record_bytes).bad ? 0 : count;
    tree->rows = dfp_alloc(tree->count, sizeof *tree->rows);
    for (uint32_t i = 0; i < tree->count; i++) {
        size_t record = tree->start + i * tree->record_bytes;
        uint32_t *slot =
            dfp_map_slot(&tree->ids, owner_of(f, tree, record), uint_at(f, record + id_field, 8));
        if (*slot)
            dfp_reader_damaged(f->in, "it is damaged: two of its records have one id");
        *slot = i + 1;
    }
}

/* One more than the index; 0 when there is none. */
static uint32_t find(struct funnel *f, const struct tree *tree, uint64_t owner, size_t id_offset)
{
    uint32_t found = dfp_map_get(&tree->ids, owner, uint_at(f, id_offset, 8));

    if (!found)
        dfp_reader_bad_reference(f->in, "the %s with id %" PRIu64, tree == &f->spans ? "span" : "function",
                                 uint_at(f, id_offset, 8));
    return found;
}

/* Adds each record after its ancestors. One whose parent is missing hangs under `lost_parent`. */
static void add_tree(struct funnel *f, struct tree *tree, uint32_t lost_parent,
                     uint32_t add(struct funnel *, size_t record, uint32_t parent_row))
{
    dfp_u32_array pending = {0};

    for (uint32_t i = 0; i < tree->count && !f->in->failed; i++) {
        uint64_t bad_before = f->in->bad_references;
        uint32_t next = i + 1;
        while (next && !tree->rows[next - 1] && !f->in->failed) {
            size_t record = tree->start + (next - 1) * tree->record_bytes,
                   parent = record + tree->parent_field;
            if (dfp_push(&pending, next - 1) == tree->count)
                dfp_reader_damaged(f->in, "it is damaged: a record is its own ancestor");
            next = uint_at(f, parent, 1) ? find(f, tree, owner_of(f, tree, record), parent + 8) : 0;
        }
        uint32_t row = next ? tree->rows[next - 1] : f->in->bad_references > bad_before ? lost_parent : 0;
        while (pending.len && !f->in->failed) {
            uint32_t index = pending.items[--pending.len];
            row = tree->rows[index] = add(f, tree->start + index * tree->record_bytes, row);
        }
    }
    dfp_array_free(&pending);
}

static uint32_t add_span(struct funnel *f, size_t record, uint32_t parent)
{
    struct dfp_profile *p = f->in->profile;
    struct dfp_scope scope = {.start_ns = dfp_reader_time(f->in, (int64_t)uint_at(f, record + SPAN_START, 8)),
                              .parent = parent,
                              .name = text_at(f, record + SPAN_NAME),
                              .result = optional_text_at(f, record + SPAN_RESULT)};
    bool ends = uint_at(f, record + SPAN_END, 1);

    scope.end_ns =
        ends ? dfp_reader_time(f->in, (int64_t)uint_at(f, record + SPAN_END + 8, 8)) : scope.start_ns;
    scope.flags = ends ? 0 : DFP_SCOPE_UNTIMED | DFP_SCOPE_UNCLOSED;
    if (!strcmp(dfp_text(p, text_at(f, record + SPAN_CLOCK)), "lifecycle"))
        scope.flags |= DFP_SCOPE_DETACHED;
    if (scope.end_ns < scope.start_ns)
        dfp_reader_damaged(f->in, "it is damaged: a span ends before it starts");
    uint32_t row = dfp_reader_scope(f->in, scope);
    dfp_push(&p->tags, (struct dfp_tag){row, dfp_profile_text(p, "kind"), text_at(f, record + SPAN_KIND)});
    f->unplaced[row] = count_at(f, record + SPAN_SAMPLES);
    return row;
}

static uint32_t add_function(struct funnel *f, size_t record, uint32_t parent)
{
    struct dfp_profile *p = f->in->profile;
    uint32_t span = find(f, &f->spans, 0, record + FUNCTION_SPAN),
             module = optional_text_at(f, record + FUNCTION_MODULE);
    struct dfp_function function = {
        .name = text_at(f, record + FUNCTION_NAME),
        .module = module ? dfp_profile_module(p, (struct dfp_module){.path = module}) : 0,
        .file = optional_text_at(f, record + FUNCTION_FILE)};
    struct dfp_frame frame = {.function = dfp_reader_function(f->in, function), .file = function.file};
    int64_t self = count_at(f, record + FUNCTION_SELF);

    if (uint_at(f, record + FUNCTION_LINE, 1))
        frame.line = dfp_line_number((int64_t)uint_at(f, record + FUNCTION_LINE + 8, 8));
    struct dfp_sample sample = {.stack = dfp_reader_stack(f->in, parent, dfp_profile_frame(p, frame)),
                                .scope = span ? f->spans.rows[span - 1] : 0};
    if (!span) {
        f->in->dropped_samples += (uint64_t)self;
    } else if (self > f->unplaced[sample.scope]) {
        dfp_reader_damaged(f->in, "it is damaged: a span's functions have more samples than the span");
    } else if (self && sample.stack != DFP_BROKEN) { /* else they count as having no stack */
        f->unplaced[sample.scope] -= self;
        dfp_reader_sample(f->in, 0, sample, self);
    }
    return sample.stack;
}

/* The file counts these samples, but keeps no functions for them. */
static void add_stackless(struct funnel *f, uint32_t scope, uint8_t flags, int64_t count)
{
    if (count)
        dfp_reader_sample(
            f->in, 0,
            (struct dfp_sample){.stack = dfp_reader_no_stack(f->in), .scope = scope, .flags = flags}, count);
}

static void read_payload(struct funnel *f)
{
    struct dfp_profile *p = f->in->profile;
    size_t root = f->payload.len - ROOT_BYTES;

    p->capture.complete = uint_at(f, root + ROOT_COMPLETE, 1);
    p->capture.sample_hz = (uint32_t)uint_at(f, root + ROOT_HZ, 4);
    p->capture.stats[DFP_STAT_LOST_SAMPLES] = count_at(f, root + ROOT_DROPPED);
    dfp_reader_series(f->in, dfp_weights[DFP_WEIGHT_CPU].name, DFP_UNIT_SAMPLES, 0);
    p->series.items[0].period_ns = p->capture.sample_hz ? DFP_SECOND / p->capture.sample_hz : 0;

    open_tree(f, &f->spans, root + ROOT_SPANS, SPAN_ID);
    open_tree(f, &f->functions, root + ROOT_FUNCTIONS, FUNCTION_ID);
    f->unplaced = dfp_alloc((size_t)f->spans.count + 1, sizeof *f->unplaced);
    add_tree(f, &f->spans, 0, add_span);
    add_tree(f, &f->functions, DFP_BROKEN, add_function);
    for (uint32_t scope = 1; scope < p->scopes.len; scope++)
        add_stackless(f, scope, 0, f->unplaced[scope]);
    add_stackless(f, 0, DFP_SAMPLE_AMBIGUOUS, count_at(f, root + ROOT_AMBIGUOUS));
    add_stackless(f, 0, 0, count_at(f, root + ROOT_UNATTRIBUTED));
}

static struct dfp_cursor find_payload(struct dfp_reader *in, struct dfp_cursor file)
{
    struct dfp_cursor whole = file, header = dfp_cursor_slice(&file, HEADER_BYTES);

    dfp_cursor_bytes(&header, 8);
    uint32_t version = dfp_cursor_u16(&header), header_bytes = dfp_cursor_u16(&header);
    uint32_t schema = dfp_cursor_u32(&header), config = dfp_cursor_u32(&header);
    dfp_cursor_bytes(&header, 4);
    dfp_cursor_bytes(&whole, dfp_cursor_u64(&header));
    struct dfp_cursor payload = dfp_cursor_slice(&whole, dfp_cursor_u64(&header));

    if (!header.bad &&
        (version != VERSION || schema != SCHEMA || config != CONFIG || header_bytes != HEADER_BYTES))
        dfp_reader_fail(
            in, -EBADMSG, "read it with the Delta Funnel that wrote it",
            "it has version %u, schema %u and layout %u; dfprof reads version %d, schema %d and layout %d",
            version, schema, config, VERSION, SCHEMA, CONFIG);
    else if (payload.len < ROOT_BYTES)
        dfp_reader_damaged(in, "it is cut short, at byte %zu", file.len);
    return payload;
}

void dfp_read_delta_funnel(struct dfp_reader *in, struct dfp_slice file)
{
    struct funnel f = {.in = in,
                       .payload = find_payload(in, dfp_slice_cursor(file)),
                       .spans = {.record_bytes = SPAN_BYTES, .parent_field = SPAN_PARENT},
                       .functions = {.record_bytes = FUNCTION_BYTES, .parent_field = FUNCTION_PARENT}};

    if (!in->failed)
        read_payload(&f);
    free(f.unplaced);
    free(f.spans.rows);
    free(f.functions.rows);
    dfp_map_free(&f.spans.ids);
    dfp_map_free(&f.functions.ids);
}
