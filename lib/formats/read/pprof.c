/* pprof. Samples are unpacked one at a time, after the tables, since all of them at once would take ten times
 * the file's size. */
#include "base/text.h"
#include "formats/read/reader.h"
#include "pprof.pb-c.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE = 2,
    FIELD_STRING = 6,
    FIELD_PERIOD_TYPE = 11,
    FIELD_DEFAULT_TYPE = 14
};
enum { FIELD_COMMENT = 13 /* packed or not */ };

/* A few bytes can stand for a whole row, or for all of a location's frames, so a bomb needs limits of its
 * own. */
enum { MAX_TABLE_BYTES = 512 << 20, MALLOC_OVERHEAD = 24, MAX_SAMPLE_BYTES = 1 << 20 };
enum { FREE_FRAMES = 1 << 20, FRAMES_A_BYTE = 16 };

struct field {
    uint64_t number, wire_type;
    struct dfp_cursor bytes;
};

/* A location's frames, outermost first, in `frames`. */
struct location {
    uint32_t first, count;
    bool broken;
};

struct pprof {
    struct dfp_reader *in;
    Pprof__Profile *tables;
    dfp_u32_array texts, frames;
    struct dfp_map mappings, functions, location_ids; /* id to index + 1 */
    DFP_ARRAY(struct location) locations;
    int64_t table_bytes_left, frames_left;
};

static struct field next_field(struct dfp_cursor *file)
{
    uint64_t key = dfp_cursor_varint(file);
    struct field field = {.number = key >> 3, .wire_type = key & 7};

    if (field.wire_type == WIRE_VARINT)
        dfp_cursor_varint(file);
    else if (field.wire_type == WIRE_BYTES)
        field.bytes = dfp_cursor_slice(file, dfp_cursor_varint(file));
    else if (field.wire_type == WIRE_64_BITS || field.wire_type == WIRE_32_BITS)
        dfp_cursor_bytes(file, field.wire_type == WIRE_64_BITS ? 8 : 4);
    else
        file->bad = true;
    return field;
}

/* There is no magic, so the first fields must be of the right types, and hold a byte that text would not. */
bool dfp_is_pprof(struct dfp_slice bytes)
{
    struct dfp_cursor file = dfp_slice_cursor(bytes);
    bool binary = false;

    for (int i = 0; i < 8 && dfp_cursor_left(&file); i++) {
        struct field field = next_field(&file);
        bool is_message = field.number <= FIELD_STRING || field.number == FIELD_PERIOD_TYPE;
        if (file.bad && i > 0)
            break;
        if (file.bad || !field.number || field.number > FIELD_DEFAULT_TYPE ||
            (field.number != FIELD_COMMENT && field.wire_type != (is_message ? WIRE_BYTES : WIRE_VARINT)))
            return false;
        /* Perfetto's traces are also runs of field 1, but a value type is two small numbers. */
        if (field.number == FIELD_SAMPLE_TYPE && field.bytes.len && field.bytes.data[0] != 0x08 &&
            field.bytes.data[0] != 0x10)
            return false;
    }
    for (size_t i = 0; i < DFP_MIN(file.pos, 256); i++)
        binary = binary || file.data[i] < '\t';
    return binary;
}

static uint32_t text_at(struct pprof *r, int64_t index)
{
    if (index >= 0 && index < r->texts.len)
        return r->texts.items[index];
    dfp_reader_bad_reference(r->in, "string %" PRId64, index);
    return 0;
}

static const char *string_at(struct pprof *r, int64_t index)
{
    return dfp_text(r->in->profile, text_at(r, index));
}

static uint32_t find(struct pprof *r, const struct dfp_map *ids, uint64_t id, const char *what)
{
    uint32_t value = dfp_map_get(ids, id, 0);

    if (!value)
        dfp_reader_bad_reference(r->in, "%s %" PRIu64, what, id);
    return value;
}

static void define(struct pprof *r, struct dfp_map *ids, uint64_t id, size_t index, const char *what)
{
    uint32_t *slot = dfp_map_slot(ids, id, 0);

    if (*slot)
        dfp_reader_damaged(r->in, "two %ss have the id %" PRIu64, what, id);
    *slot = (uint32_t)index + 1;
}

static void *allocate_table(void *reader, size_t size)
{
    struct pprof *r = reader;

    r->table_bytes_left -= (int64_t)size + MALLOC_OVERHEAD;
    if (r->table_bytes_left >= 0)
        return dfp_realloc(NULL, size, 1);
    dfp_reader_fail(r->in, -E2BIG, "record for a shorter time",
                    "its tables unpack to more than the limit of %s", dfp_size_text(MAX_TABLE_BYTES).text);
    return NULL;
}

static void free_table(void *reader, void *memory)
{
    (void)reader;
    free(memory);
}

static void unpack_tables(struct pprof *r, struct dfp_cursor file)
{
    ProtobufCAllocator allocator = {allocate_table, free_table, r};
    struct dfp_buffer tables = {0};

    dfp_buffer_room(&tables, 1);
    while (dfp_cursor_left(&file)) {
        size_t start = file.pos;
        struct field field = next_field(&file);
        if (file.bad)
            dfp_reader_damaged(r->in, "it is cut short or damaged, in the field at byte %zu", start);
        else if (field.number == FIELD_STRING)
            dfp_push(&r->texts, dfp_reader_text(r->in, (struct dfp_slice){(const char *)field.bytes.data,
                                                                          field.bytes.len}));
        else if (field.number != FIELD_SAMPLE)
            dfp_buffer_append(&tables, file.data + start, file.pos - start);
    }
    r->tables = r->in->failed ? NULL : pprof__profile__unpack(&allocator, tables.len, tables.data);
    if (!r->tables)
        dfp_reader_damaged(r->in, "one of its tables is damaged");
    else if (!r->texts.len || r->texts.items[0])
        dfp_reader_damaged(r->in, "it is cut short or damaged: its strings do not start with the empty one");
    else if (!r->tables->n_sample_type)
        dfp_reader_damaged(r->in, "it is cut short or damaged: it has no sample types");
    dfp_buffer_free(&tables);
}

static void read_sample_types(struct pprof *r, const Pprof__Profile *tables)
{
    struct dfp_profile *p = r->in->profile;
    uint64_t period_unit_ns = tables->period_type ? dfp_unit_ns(string_at(r, tables->period_type->unit)) : 0;
    uint32_t wanted = text_at(r, tables->default_sample_type);

    p->default_series = (uint32_t)tables->n_sample_type - 1;
    for (uint32_t i = 0; i < tables->n_sample_type && !r->in->failed; i++) {
        const char *type = string_at(r, tables->sample_type[i]->type);
        const char *unit = string_at(r, tables->sample_type[i]->unit);
        char *name = dfp_profile_series(p, type) ? dfp_format("%s_%u", type, i) : dfp_format("%s", type);
        if (dfp_reader_series(r->in, name, unit, 0) != i)
            dfp_reader_damaged(r->in, "two sample types are named %s", name);
        else if (!strcmp(type, "samples") && !strcmp(unit, "count") && tables->period > 0 &&
                 tables->period <= UINT32_MAX)
            p->series.items[i].period_ns = (uint64_t)tables->period * period_unit_ns;
        if (wanted && wanted == dfp_profile_text(p, name))
            p->default_series = i;
        free(name);
    }
    if (r->in->bad_references)
        dfp_reader_damaged(r->in, "it is cut short or damaged: its sample types use %s, which is not in it",
                           r->in->first_bad_reference);
}

static void read_capture(struct pprof *r, const Pprof__Profile *tables)
{
    struct dfp_profile *p = r->in->profile;
    struct dfp_buffer comments = {0};

    if (tables->time_nanos > 0)
        p->capture.start_unix_ns = tables->time_nanos;
    p->capture.to_ns = (uint64_t)DFP_MAX(tables->duration_nanos, 0);
    for (size_t i = 0; i < tables->n_comment && comments.len < 1 << 16; i++)
        dfp_buffer_printf(&comments, "%s%s", i ? "\n" : "", string_at(r, tables->comment[i]));
    if (comments.len)
        dfp_profile_set_meta(p, "comment", dfp_buffer_text(&comments), false);
    dfp_buffer_free(&comments);
}

static void add_unnamed_frame(struct pprof *r, uint64_t address, const Pprof__Mapping *mapping,
                              uint32_t module)
{
    bool mapped = mapping && address >= mapping->memory_start && address < mapping->memory_limit;

    dfp_push(&r->frames,
             dfp_reader_raw_frame(r->in, module,
                                  mapped ? address - mapping->memory_start + mapping->file_offset : address,
                                  mapped ? DFP_FRAME_FILE_OFFSET : 0));
}

static void add_named_frame(struct pprof *r, const Pprof__Location *location, size_t index, uint32_t module)
{
    const Pprof__Line *line = location->line[index];
    uint32_t found = line->function_id ? find(r, &r->functions, line->function_id, "function") : 0;
    if (!found)
        return;

    const Pprof__Function *source = r->tables->function[found - 1];
    uint32_t name = text_at(r, source->name), symbol = text_at(r, source->system_name);
    struct dfp_function function = {.name = name ? name : symbol,
                                    .symbol = name && symbol != name ? symbol : 0,
                                    .module = module,
                                    .file = text_at(r, source->filename),
                                    .line = dfp_line_number(source->start_line)};
    struct dfp_frame frame = {.address = location->address,
                              .file = function.file,
                              .line = dfp_line_number(line->line),
                              .flags = index + 1 < location->n_line ? DFP_FRAME_INLINED : 0};
    if (function.name) {
        frame.function = dfp_reader_function(r->in, function);
        dfp_push(&r->frames, dfp_profile_frame(r->in->profile, frame));
    }
}

static void read_location(struct pprof *r, const Pprof__Location *location)
{
    uint64_t bad_before = r->in->bad_references;
    uint32_t found = location->mapping_id ? find(r, &r->mappings, location->mapping_id, "mapping") : 0;
    const Pprof__Mapping *mapping = found ? r->tables->mapping[found - 1] : NULL;
    uint32_t module = 0, first = r->frames.len;

    if (mapping && (mapping->filename || mapping->build_id))
        module = dfp_profile_module(r->in->profile,
                                    (struct dfp_module){.path = text_at(r, mapping->filename),
                                                        .build_id = text_at(r, mapping->build_id)});
    for (size_t i = location->n_line; i-- > 0;)
        add_named_frame(r, location, i, module);
    if (r->frames.len == first)
        add_unnamed_frame(r, location->address, mapping, module);
    define(r, &r->location_ids, location->id, r->locations.len, "location");
    dfp_push(&r->locations,
             (struct location){first, r->frames.len - first, r->in->bad_references > bad_before});
}

static void read_code(struct pprof *r, const Pprof__Profile *tables)
{
    for (size_t i = 0; i < tables->n_mapping; i++)
        define(r, &r->mappings, tables->mapping[i]->id, i, "mapping");
    for (size_t i = 0; i < tables->n_function; i++)
        define(r, &r->functions, tables->function[i]->id, i, "function");
    for (size_t i = 0; i < tables->n_location && !r->in->failed; i++)
        read_location(r, tables->location[i]);
}

static uint32_t read_stack(struct pprof *r, const Pprof__Sample *sample)
{
    uint32_t stack = 0;

    for (size_t i = sample->n_location_id; i-- > 0 && !r->in->failed;) {
        uint32_t found = find(r, &r->location_ids, sample->location_id[i], "location");
        struct location location = found ? r->locations.items[found - 1] : (struct location){.broken = true};
        if (location.broken)
            return DFP_BROKEN;
        r->frames_left -= location.count;
        if (r->frames_left < 0)
            dfp_reader_fail(r->in, -E2BIG, "no real profile inlines so much; check the file",
                            "its stacks unpack to more than the limit of %d frames a byte", FRAMES_A_BYTE);
        for (uint32_t j = 0; j < location.count; j++)
            stack = dfp_reader_stack(r->in, stack, r->frames.items[location.first + j]);
    }
    return stack ? stack : dfp_reader_no_stack(r->in);
}

static void read_sample(struct pprof *r, const Pprof__Sample *source)
{
    uint64_t bad_before = r->in->bad_references;
    struct dfp_sample sample = {.stack = read_stack(r, source)};

    for (size_t i = 0; i < source->n_label; i++) {
        const Pprof__Label *label = source->label[i];
        sample.labels =
            dfp_profile_label(r->in->profile, (struct dfp_label){.parent = sample.labels,
                                                                 .key = text_at(r, label->key),
                                                                 .text = text_at(r, label->str),
                                                                 .number = label->num,
                                                                 .unit = text_at(r, label->num_unit)});
    }
    if (sample.stack == DFP_BROKEN || r->in->bad_references > bad_before) {
        r->in->dropped_samples++;
        return;
    }
    for (uint32_t i = 0; i < source->n_value; i++)
        dfp_reader_sample(r->in, i, sample, source->value[i]);
}

static void read_samples(struct pprof *r, struct dfp_cursor file)
{
    while (dfp_cursor_left(&file) && !r->in->failed) {
        size_t start = file.pos;
        struct field field = next_field(&file);
        if (field.number != FIELD_SAMPLE)
            continue;
        if (field.bytes.len > MAX_SAMPLE_BYTES) {
            dfp_reader_fail(r->in, -E2BIG, "no real sample is so large; check the file",
                            "the sample at byte %zu is larger than the limit of %s", start,
                            dfp_size_text(MAX_SAMPLE_BYTES).text);
            return;
        }
        Pprof__Sample *sample =
            field.bytes.len ? pprof__sample__unpack(NULL, field.bytes.len, field.bytes.data) : NULL;
        if (sample && sample->n_value == r->tables->n_sample_type)
            read_sample(r, sample);
        else
            dfp_reader_damaged(r->in, "the sample at byte %zu is damaged, or has not one value for each type",
                               start);
        pprof__sample__free_unpacked(sample, NULL);
    }
}

void dfp_read_pprof(struct dfp_reader *in, struct dfp_slice file)
{
    struct pprof r = {.in = in,
                      .table_bytes_left = MAX_TABLE_BYTES,
                      .frames_left = FREE_FRAMES + FRAMES_A_BYTE * (int64_t)file.len};

    unpack_tables(&r, dfp_slice_cursor(file));
    if (!in->failed) {
        read_sample_types(&r, r.tables);
        read_capture(&r, r.tables);
        read_code(&r, r.tables);
        read_samples(&r, dfp_slice_cursor(file));
    }
    pprof__profile__free_unpacked(r.tables, NULL);
    dfp_array_free(&r.texts);
    dfp_array_free(&r.frames);
    dfp_array_free(&r.locations);
    dfp_map_free(&r.mappings);
    dfp_map_free(&r.functions);
    dfp_map_free(&r.location_ids);
}
