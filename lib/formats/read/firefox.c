/* The Firefox Profiler's processed format, which samply also writes. Its tables are objects of columns. Over
 * the versions they moved from each thread to "shared", and absent values changed from null to a clear flag.
 */
#include "base/clock.h"
#include "formats/read/spans.h"

#include <ctype.h>

enum { OLDEST_VERSION = 41, NEWEST_VERSION = 75 };
enum { FRAME_INLINED = 1, FRAME_HAS_ADDRESS = 2, FRAME_HAS_LINE = 16 };
enum { FUNCTION_HAS_RESOURCE = 4, FUNCTION_HAS_SOURCE = 8, FUNCTION_HAS_LINE = 16 };
enum field_kind { FIELD_PLAIN, FIELD_STRING_INDEX, FIELD_LIST };
enum { MARKER_INTERVAL = 1, MARKER_START = 2, MARKER_END = 3 };

/* Each array turns the file's indexes into the profile's rows. */
struct firefox {
    struct dfp_reader *in;
    dfp_u32_array libs, strings, resources, sources, frames, stacks;
    DFP_ARRAY(struct dfp_function) functions; /* not rows yet, since a frame may give the module */
    long double interval_ms;
    struct dfp_spans spans;
    dfp_span_edges edges;
    struct dfp_map marker_tracks;
    struct dfp_map field_kinds; /* by a marker's type and a key, as text */
};

struct table {
    const struct dfp_json *json;
    const char *name;
    uint32_t rows;
};

bool dfp_is_firefox(const struct dfp_json *root)
{
    return dfp_json_is(dfp_json_get(root, "meta"), DFP_JSON_OBJECT) && dfp_json_get(root, "threads");
}

/* `key` is a column that the table must have, if it is there at all. */
static struct table open_table(struct firefox *f, const struct dfp_json *owner, const char *name,
                               const char *key)
{
    struct table table = {.json = dfp_json_get(owner, name), .name = name};
    const struct dfp_json *length = dfp_json_get(table.json, "length");

    table.rows = dfp_json_items(table.json, key).left;
    if (length && dfp_json_index(length) != table.rows)
        dfp_reader_damaged(f->in, "%s has the length %.20s, but %s.%s has %u values", name,
                           dfp_json_scalar(length), name, key, table.rows);
    return table;
}

/* A column that is absent gives NULL for every row. */
static struct dfp_json_walk column(struct firefox *f, const struct table *table, const char *key)
{
    struct dfp_json_walk values = dfp_json_items(table->json, key);

    if (values.left && values.left != table->rows)
        dfp_reader_damaged(f->in, "%s has %u rows, but %s.%s has %u values", table->name, table->rows,
                           table->name, key, values.left);
    return values;
}

/* The next value of a column of indexes; -1 for none. */
static int64_t next_index(struct firefox *f, struct dfp_json_walk *values)
{
    const struct dfp_json *value = dfp_json_next(values);
    int64_t index = dfp_json_index(value);

    if (index < 0 && !dfp_json_is(value, DFP_JSON_NULL) && !(dfp_json_number(value) < 0))
        dfp_reader_damaged(f->in, "a table has '%.20s' where a whole number belongs", dfp_json_scalar(value));
    return index;
}

/* `flags` is -1, with every bit set, in the versions that have none. */
static int64_t next_if(struct firefox *f, struct dfp_json_walk *values, int64_t flags, int64_t flag)
{
    int64_t index = next_index(f, values);
    return flags & flag ? index : -1;
}

/* 0 for -1. It is DFP_BROKEN for an index past the end, and for a row that is broken itself. */
static uint32_t row_at(struct firefox *f, const dfp_u32_array *rows, int64_t index, const char *what)
{
    if (index >= rows->len)
        return dfp_reader_bad_reference(f->in, "%s %" PRId64, what, index);
    return index >= 0 ? rows->items[index] : 0;
}

/* ---- Code ---- */

static void read_libs(struct firefox *f, struct dfp_json_walk libs)
{
    while (libs.left) {
        const struct dfp_json *lib = dfp_json_next(&libs);
        uint32_t path = dfp_json_name(f->in, lib, "path");
        char *build_id = dfp_format("%s", dfp_json_scalar(dfp_json_get(lib, "codeId")));
        for (char *c = build_id; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        struct dfp_module module = {.path = path ? path : dfp_json_name(f->in, lib, "name"),
                                    .build_id = dfp_profile_text(f->in->profile, build_id)};
        dfp_push(&f->libs, dfp_profile_module(f->in->profile, module));
        free(build_id);
    }
}

static void read_strings(struct firefox *f, const struct dfp_json *owner)
{
    struct dfp_json_walk strings = dfp_json_items(owner, "stringArray");

    if (dfp_json_get(owner, "stringArray"))
        f->strings.len = 0;
    while (strings.left)
        dfp_push(&f->strings, dfp_reader_text(f->in, dfp_json_slice(dfp_json_next(&strings))));
}

/* Replaces *rows with what a column's indexes stand for in `targets`. */
static void read_references(struct firefox *f, struct table table, const char *key,
                            const dfp_u32_array *targets, dfp_u32_array *rows)
{
    struct dfp_json_walk values = column(f, &table, key);

    for (rows->len = 0; rows->len < table.rows;)
        dfp_push(rows, row_at(f, targets, next_index(f, &values), key));
}

static void read_functions(struct firefox *f, struct table table)
{
    struct dfp_json_walk names = column(f, &table, "name"), all_flags = column(f, &table, "flags");
    struct dfp_json_walk resources = column(f, &table, "resource"), lines = column(f, &table, "lineNumber");
    struct dfp_json_walk files = column(f, &table, "fileName"), sources = column(f, &table, "source");

    for (f->functions.len = 0; f->functions.len < table.rows;) {
        int64_t flags = next_index(f, &all_flags);
        uint32_t file = row_at(f, &f->strings, next_index(f, &files), "string");
        uint32_t source = row_at(f, &f->sources, next_if(f, &sources, flags, FUNCTION_HAS_SOURCE), "source");
        dfp_push(&f->functions,
                 (struct dfp_function){
                     .name = row_at(f, &f->strings, next_index(f, &names), "string"),
                     .module = row_at(f, &f->resources, next_if(f, &resources, flags, FUNCTION_HAS_RESOURCE),
                                      "resource"),
                     .file = source ? source : file,
                     .line = dfp_line_number(next_if(f, &lines, flags, FUNCTION_HAS_LINE))});
    }
}

static void read_frames(struct firefox *f, struct table table)
{
    struct dfp_json_walk functions = column(f, &table, "func"), all_flags = column(f, &table, "flags");
    struct dfp_json_walk addresses = column(f, &table, "address"), libs = column(f, &table, "lib");
    struct dfp_json_walk lines = column(f, &table, "line"), inline_depths = column(f, &table, "inlineDepth");

    for (f->frames.len = 0; f->frames.len < table.rows;) {
        int64_t flags = next_index(f, &all_flags), index = next_index(f, &functions);
        bool known = index >= 0 && index < f->functions.len;
        struct dfp_function function =
            known
                ? f->functions.items[index]
                : (struct dfp_function){.name = dfp_reader_bad_reference(f->in, "function %" PRId64, index)};
        uint32_t lib = row_at(f, &f->libs, next_if(f, &libs, flags, FRAME_HAS_ADDRESS), "lib");
        int64_t address = next_if(f, &addresses, flags, FRAME_HAS_ADDRESS);
        bool inlined = next_index(f, &inline_depths) > 0 || (flags >= 0 && flags & FRAME_INLINED);
        uint32_t line = dfp_line_number(next_if(f, &lines, flags, FRAME_HAS_LINE));

        function.module = lib ? lib : function.module;
        if (function.name == DFP_BROKEN || function.module == DFP_BROKEN || function.file == DFP_BROKEN) {
            dfp_push(&f->frames, DFP_BROKEN);
            continue;
        }
        struct dfp_frame frame = {.address = (uint64_t)DFP_MAX(address, 0),
                                  .function = dfp_reader_function(f->in, function),
                                  .file = function.file,
                                  .line = line,
                                  .flags = (inlined ? DFP_FRAME_INLINED : 0) |
                                           (address >= 0 && function.module ? DFP_FRAME_IMAGE_OFFSET : 0)};
        dfp_push(&f->frames, dfp_profile_frame(f->in->profile, frame));
    }
}

static void read_stacks(struct firefox *f, struct table table)
{
    struct dfp_json_walk frames = column(f, &table, "frame"), prefixes = column(f, &table, "prefix");
    struct dfp_json_walk offsets = column(f, &table, "prefixOffset");

    if (table.rows && !prefixes.left && !offsets.left)
        dfp_reader_damaged(f->in, "stackTable has neither prefix nor prefixOffset");
    for (f->stacks.len = 0; f->stacks.len < table.rows && !f->in->failed;) {
        int64_t prefix = next_index(f, &prefixes), offset = next_index(f, &offsets);
        uint32_t frame = row_at(f, &f->frames, next_index(f, &frames), "frame");
        uint32_t parent = row_at(f, &f->stacks, offset > 0 ? f->stacks.len - offset : prefix, "stack");
        if (!frame || offset > f->stacks.len)
            frame = dfp_reader_bad_reference(f->in, "the frame or caller of stack %u", f->stacks.len);
        dfp_push(&f->stacks, dfp_reader_stack(f->in, parent, frame));
    }
}

/* Reads those of the tables that this thread, or "shared", holds. */
static void read_tables(struct firefox *f, const struct dfp_json *owner)
{
    read_strings(f, owner);
    if (dfp_json_get(owner, "sources"))
        read_references(f, open_table(f, owner, "sources", "filename"), "filename", &f->strings, &f->sources);
    if (!dfp_json_get(owner, "stackTable"))
        return;
    read_references(f, open_table(f, owner, "resourceTable", "name"), "lib", &f->libs, &f->resources);
    read_functions(f, open_table(f, owner, "funcTable", "name"));
    read_frames(f, open_table(f, owner, "frameTable", "func"));
    read_stacks(f, open_table(f, owner, "stackTable", "frame"));
}

/* ---- Threads ---- */

static uint32_t find_series(struct firefox *f, const struct table *table, uint32_t flags)
{
    const char *type = dfp_json_scalar(dfp_json_get(table->json, "weightType"));
    bool counts = !*type || !strcmp(type, "samples"), is_time = !strcmp(type, "tracing-ms");
    const char *name = strcmp(table->name, "samples") ? table->name
                       : counts                       ? "samples"
                       : is_time                      ? "time"
                                                      : type;
    uint32_t known = f->in->profile->series.len;
    uint32_t series = dfp_reader_series(f->in, name,
                                        counts    ? "samples"
                                        : is_time ? "milliseconds"
                                                  : type,
                                        flags);

    if (series == known && counts && f->interval_ms > 0 && f->interval_ms < 1e9)
        f->in->profile->series.items[series].period_ns = (uint64_t)llrintl(f->interval_ms * DFP_MS);
    return series;
}

static void read_samples(struct firefox *f, struct table table, uint32_t thread)
{
    struct dfp_json_walk stacks = column(f, &table, "stack"), weights = column(f, &table, "weight");
    struct dfp_json_walk times = column(f, &table, "time"), deltas = column(f, &table, "timeDeltas");
    uint32_t series = table.rows ? find_series(f, &table, DFP_SERIES_TIMED) : 0;
    long double time_ms = 0;

    while (stacks.left && !f->in->failed) {
        long double weight = weights.left ? dfp_json_number(dfp_json_next(&weights)) : 1;
        time_ms = times.left ? dfp_json_number(dfp_json_next(&times))
                             : time_ms + dfp_json_number(dfp_json_next(&deltas));
        struct dfp_sample sample = {.time_ns = dfp_reader_time(f->in, time_ms * DFP_MS),
                                    .thread = thread,
                                    .stack = row_at(f, &f->stacks, next_index(f, &stacks), "stack")};
        if (sample.stack) /* the viewer leaves out the others too */
            dfp_reader_sample(f->in, series, sample, weight);
    }
}

/* The schema says how each type of marker stores its fields. Older versions call them "data". */
static void read_marker_schema(struct firefox *f, struct dfp_json_walk types)
{
    while (types.left) {
        const struct dfp_json *type = dfp_json_next(&types);
        struct dfp_json_walk fields = dfp_json_items(type, dfp_json_get(type, "fields") ? "fields" : "data");
        uint32_t name = dfp_json_name(f->in, type, "name");
        while (fields.left) {
            const struct dfp_json *field = dfp_json_next(&fields);
            const char *format = dfp_json_scalar(dfp_json_get(field, "format"));
            bool is_index = !strcmp(format, "unique-string") || !strcmp(format, "flow-id") ||
                            !strcmp(format, "terminating-flow-id");
            *dfp_map_slot(&f->field_kinds, name, dfp_json_name(f->in, field, "key")) =
                is_index                  ? FIELD_STRING_INDEX
                : !strcmp(format, "list") ? FIELD_LIST
                                          : FIELD_PLAIN;
        }
    }
}

/* Text, or DFP_BROKEN for a value that makes no tag. */
static uint32_t field_text(struct firefox *f, enum field_kind kind, const struct dfp_json *value)
{
    if (kind == FIELD_STRING_INDEX && dfp_json_is(value, DFP_JSON_NUMBER))
        return dfp_json_index(value) < 0 ? DFP_BROKEN
                                         : row_at(f, &f->strings, dfp_json_index(value), "string");
    if (kind != FIELD_LIST || !dfp_json_is(value, DFP_JSON_ARRAY))
        return dfp_json_is_scalar(value) ? dfp_reader_text(f->in, dfp_json_slice(value)) : DFP_BROKEN;
    struct dfp_buffer list = {0};
    for (struct dfp_json_walk items = dfp_json_walk(value, DFP_JSON_ARRAY); items.left;)
        dfp_buffer_printf(&list, "%s%s", list.len ? ", " : "", dfp_json_scalar(dfp_json_next(&items)));
    uint32_t text = dfp_profile_text(f->in->profile, dfp_buffer_text(&list));
    dfp_buffer_free(&list);
    return text;
}

static struct dfp_span_tags read_payload(struct firefox *f, const struct dfp_json *payload)
{
    uint32_t first = f->spans.tags.len, type = dfp_json_name(f->in, payload, "type");

    for (struct dfp_json_walk members = dfp_json_walk(payload, DFP_JSON_OBJECT); members.left;) {
        uint32_t key = dfp_reader_text(f->in, dfp_json_slice(dfp_json_next(&members)));
        uint32_t text = field_text(f, dfp_map_get(&f->field_kinds, type, key), dfp_json_next(&members));
        if (text != DFP_BROKEN)
            dfp_push(&f->spans.tags, (struct dfp_tag){0, key, text});
    }
    return (struct dfp_span_tags){first, f->spans.tags.len};
}

/* Markers of one name nest, whatever lies between their two ends. */
static void add_marker_edge(struct firefox *f, struct dfp_span span, bool ends)
{
    uint32_t *track = dfp_map_slot(&f->marker_tracks, span.thread, span.name);

    *track = *track ? *track : DFP_SIDE_TRACK(f->marker_tracks.len);
    span.track = *track;
    dfp_push(&f->edges, (struct dfp_span_edge){.span = span, .ends = ends});
}

static void read_markers(struct firefox *f, struct table table, uint32_t thread)
{
    struct dfp_json_walk names = column(f, &table, "name"), phases = column(f, &table, "phase");
    struct dfp_json_walk starts = column(f, &table, "startTime"), ends = column(f, &table, "endTime");
    struct dfp_json_walk payloads = column(f, &table, "data");

    while (names.left && !f->in->failed) {
        int64_t phase = next_index(f, &phases);
        long double start_ms = dfp_json_number(dfp_json_next(&starts)),
                    end_ms = dfp_json_number(dfp_json_next(&ends));
        struct dfp_span span = {.thread = thread,
                                .name = row_at(f, &f->strings, next_index(f, &names), "string")};
        const struct dfp_json *payload = dfp_json_next(&payloads);
        if (phase < MARKER_INTERVAL || phase > MARKER_END || !span.name || span.name == DFP_BROKEN)
            continue;
        span.tags[0] = read_payload(f, payload);
        if (!strcmp(dfp_json_scalar(dfp_json_get(payload, "type")), "Network"))
            span.flags = DFP_SCOPE_DETACHED;
        span.start_ns = dfp_reader_time(f->in, (phase == MARKER_END ? end_ms : start_ms) * DFP_MS);
        if (phase == MARKER_INTERVAL) {
            span.end_ns = dfp_reader_time(f->in, (end_ms < start_ms ? start_ms : end_ms) * DFP_MS);
            dfp_push(&f->spans.spans, span);
        } else {
            add_marker_edge(f, span, phase == MARKER_END);
        }
    }
}

/* An id that was used twice has a suffix: "1234.1". */
static uint64_t leading_number(const struct dfp_json *id)
{
    return strtoull(dfp_json_scalar(id), NULL, 10);
}

static void read_thread(struct firefox *f, const struct dfp_json *source, uint32_t number)
{
    static const char *const sample_tables[] = {"samples", "jsAllocations", "nativeAllocations"};
    struct dfp_profile *p = f->in->profile;
    uint32_t process = dfp_reader_process(f->in, dfp_json_name(f->in, source, "pid"),
                                          leading_number(dfp_json_get(source, "pid")));
    uint32_t thread = dfp_reader_thread(f->in, process, number, leading_number(dfp_json_get(source, "tid")));

    p->threads.items[thread].name = dfp_json_name(f->in, source, "name");
    if (!p->processes.items[process].name)
        p->processes.items[process].name = dfp_json_name(f->in, source, "processName");
    if (!dfp_json_get(source, "samples"))
        dfp_reader_damaged(f->in, "thread %u has no samples table", number);
    read_tables(f, source);
    for (size_t i = 0; i < DFP_COUNT(sample_tables); i++)
        read_samples(f, open_table(f, source, sample_tables[i], "stack"), thread);
    read_markers(f, open_table(f, source, "markers", "name"), thread);
}

static void read_meta(struct firefox *f, const struct dfp_json *meta)
{
    const struct dfp_json *version = dfp_json_get(meta, "preprocessedProfileVersion");
    long double start_ns = dfp_json_number(dfp_json_get(meta, "startTime")) * DFP_MS;
    const char *product = dfp_json_scalar(dfp_json_get(meta, "product"));

    if (dfp_json_index(version) > NEWEST_VERSION)
        dfp_reader_fail(f->in, -EBADMSG, "use a newer dfprof",
                        "version %.20s is newer than the versions %d to %d that dfprof reads",
                        dfp_json_scalar(version), OLDEST_VERSION, NEWEST_VERSION);
    else if (dfp_json_index(version) < OLDEST_VERSION)
        dfp_reader_fail(
            f->in, -EBADMSG, "open it in the Firefox Profiler and download it from there, which converts it",
            "it is %s%.20s, and dfprof reads processed profiles of versions %d to %d",
            version ? "of version " : "in the raw Gecko format (it has no meta.preprocessedProfileVersion)",
            dfp_json_scalar(version), OLDEST_VERSION, NEWEST_VERSION);
    read_marker_schema(f, dfp_json_items(meta, "markerSchema"));
    f->interval_ms = dfp_json_number(dfp_json_get(meta, "interval"));
    if (start_ns > 0 && start_ns < 0x1p62L)
        f->in->zero_unix_ns = llrintl(start_ns);
    if (*product)
        dfp_profile_set_meta(f->in->profile, "name", product, false);
}

void dfp_read_firefox(struct dfp_reader *in, const struct dfp_json *root)
{
    struct firefox f = {.in = in};
    struct dfp_json_walk threads = dfp_json_items(root, "threads");

    read_meta(&f, dfp_json_get(root, "meta"));
    read_libs(&f, dfp_json_items(root, "libs"));
    read_tables(&f, dfp_json_get(root, "shared"));
    for (uint32_t number = 0; threads.left && !in->failed; number++)
        read_thread(&f, dfp_json_next(&threads), number);
    dfp_spans_pair(in, &f.edges, &f.spans);
    for (uint32_t i = 0; i < f.spans.spans.len; i++) {
        struct dfp_span *span = &f.spans.spans.items[i];
        span->track = span->flags & DFP_SCOPE_DETACHED ? DFP_SIDE_TRACK(i) : span->thread;
    }
    dfp_spans_finish(in, &f.spans);

    void *arrays[] = {f.libs.items,   f.strings.items, f.resources.items, f.sources.items,
                      f.frames.items, f.stacks.items,  f.functions.items};
    for (size_t i = 0; i < DFP_COUNT(arrays); i++)
        free(arrays[i]);
    dfp_map_free(&f.marker_tracks);
    dfp_map_free(&f.field_kinds);
}
