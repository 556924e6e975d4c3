/* OpenTelemetry's profiles: a Profile for each weight, and one dictionary for them all. */
#include "formats/write/stacks.h"
#include "formats/write/store.h"
#include "otlp.pb-c.h"

#include <string.h>

enum { TRACE_ID_BYTES = 16, SPAN_ID_BYTES = 8 };

/* Rows are added to the dictionary as they are first used, so it holds none that is not. */
struct otlp {
    const struct dfp_store_profile *store;
    struct dfp_export_stacks stacks;
    struct dfp_buffer dictionary, scope_profiles;
    struct dfp_interner strings, values,
        links; /* the values are those of attributes, which are not in `strings` */
    struct dfp_map attributes, mappings, stack_of_call;
    dfp_u64_array locations;
    dfp_u32_array labels;
};

#define MESSAGE(type, name, ...)                                                                             \
    (&(Otlp__##type){PROTOBUF_C_MESSAGE_INIT(&otlp__##name##__descriptor), __VA_ARGS__})
#define add_entry(w, table, entry)                                                                           \
    append(&(w)->dictionary,                                                                                 \
           MESSAGE(Dictionary, dictionary, .n_##table = 1, .table = &(__typeof__(entry)){entry}))

/* Messages of one type that follow each other read as one. */
static void append(struct dfp_buffer *out, const void *message)
{
    uint8_t *room = dfp_buffer_room(out, protobuf_c_message_get_packed_size(message));
    out->len += protobuf_c_message_pack(message, room);
}

static ProtobufCBinaryData bytes_of(const struct dfp_buffer *buffer)
{
    return (ProtobufCBinaryData){buffer->len, buffer->data};
}

/* ---- The dictionary ---- */

static int32_t string(struct otlp *w, const char *text)
{
    return (int32_t)dfp_intern(&w->strings, text, strlen(text));
}

static uint32_t attribute(struct otlp *w, const char *key, const char *value)
{
    uint32_t *index =
        dfp_map_slot(&w->attributes, (uint32_t)string(w, key), dfp_intern(&w->values, value, strlen(value)));

    if (!*index) {
        *index = (uint32_t)w->attributes.len;
        add_entry(w, attributes,
                  MESSAGE(Attribute, attribute, string(w, key), MESSAGE(Value, value, (char *)value)));
    }
    return *index;
}

static void decode_hex(const char *digits, uint8_t *bytes)
{
    for (; digits && *digits; digits += 2)
        *bytes++ = (uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
}

/* An id that is not known is all zeros. The first link to be asked for must be the one with neither. */
static uint32_t link_of(struct otlp *w, const struct dfp_store_context *context)
{
    uint8_t ids[TRACE_ID_BYTES + SPAN_ID_BYTES] = {0};
    uint32_t known = w->links.entries.len;

    decode_hex(context->trace_id, ids);
    decode_hex(context->span_id, ids + TRACE_ID_BYTES);
    uint32_t id = dfp_intern(&w->links, ids, sizeof ids);
    if (id > known)
        add_entry(w, links,
                  MESSAGE(Link, link, {TRACE_ID_BYTES, ids}, {SPAN_ID_BYTES, ids + TRACE_ID_BYTES}));
    return id - 1;
}

/* Addresses are each binary's own, so its mapping starts at 0. */
static uint32_t mapping_of(struct otlp *w, uint32_t id)
{
    const struct dfp_profile *p = w->stacks.profile;
    const struct dfp_module *module = &p->modules.items[id];
    uint32_t *index = id ? dfp_map_slot(&w->mappings, id, 0) : NULL;

    if (index && !*index) {
        uint32_t build_id =
            module->build_id ? attribute(w, "process.executable.build_id.gnu", dfp_text(p, module->build_id))
                             : 0;
        *index = (uint32_t)w->mappings.len;
        add_entry(w, mappings,
                  MESSAGE(Mapping, mapping, UINT64_MAX, string(w, dfp_text(p, module->path)), build_id != 0,
                          &build_id));
    }
    return index ? *index : 0;
}

static uint32_t stack_of(struct otlp *w, const struct dfp_sample *sample)
{
    uint32_t call = dfp_export_place(&w->stacks, sample), *index = dfp_map_slot(&w->stack_of_call, call, 0);

    if (!*index) {
        *index = (uint32_t)w->stack_of_call.len;
        dfp_export_locations(&w->stacks, call, &w->locations);
        add_entry(w, stacks, MESSAGE(Stack, stack, w->locations.len, w->locations.items));
    }
    return *index;
}

static void add_location(struct otlp *w, uint32_t id)
{
    struct dfp_location location = dfp_export_location(&w->stacks, id);
    Otlp__Line *lines = dfp_alloc(location.count, sizeof *lines),
               **list = dfp_alloc(location.count, sizeof *list);

    for (uint32_t i = 0; i < location.count; i++) {
        const struct dfp_call_site *site = &w->stacks.sites.items[dfp_location_site(&location, i)];
        lines[i] = *MESSAGE(Line, line, site->callee, site->line);
        list[i] = &lines[i];
    }
    uint32_t mapping = mapping_of(w, location.module);
    add_entry(w, locations, MESSAGE(Location, location, mapping, location.address, location.count, list));
    free(list);
    free(lines);
}

static void begin_dictionary(struct otlp *w)
{
    add_entry(w, mappings, &(Otlp__Mapping)OTLP__MAPPING__INIT);
    add_entry(w, locations, &(Otlp__Location)OTLP__LOCATION__INIT);
    add_entry(w, functions, &(Otlp__Function)OTLP__FUNCTION__INIT);
    add_entry(w, attributes, &(Otlp__Attribute)OTLP__ATTRIBUTE__INIT);
    add_entry(w, stacks, &(Otlp__Stack)OTLP__STACK__INIT);
    link_of(w, &(struct dfp_store_context){0});
}

static void end_dictionary(struct otlp *w)
{
    const struct dfp_profile *p = w->stacks.profile;

    for (uint32_t i = 1; i <= w->stacks.locations.entries.len; i++)
        add_location(w, i);
    for (uint32_t i = 1; i < w->stacks.callees.len; i++) {
        const struct dfp_function *function = dfp_callee_function(&w->stacks, i);
        int32_t name = string(w, w->stacks.callees.items[i].name),
                symbol = string(w, dfp_text(p, function->symbol));
        int32_t file = string(w, dfp_text(p, w->stacks.callees.items[i].file));
        add_entry(w, functions, MESSAGE(Function, function, name, symbol, file, function->line));
    }
    for (uint32_t i = 0; i <= w->strings.entries.len; i++)
        add_entry(w, strings, (char *)dfp_interned(&w->strings, i).text);
}

/* ---- Profiles ---- */

static void add_sample(struct otlp *w, struct dfp_buffer *profile, const struct dfp_store_row *row)
{
    const struct dfp_store_context *context = &w->store->contexts.items[row->context];
    uint32_t stack = stack_of(w, row->sample), link = link_of(w, context);

    w->labels.len = 0;
    dfp_each (label, &context->labels)
        dfp_push(&w->labels, attribute(w, label->key, label->value));
    Otlp__Sample *sample =
        MESSAGE(Sample, sample, stack, w->labels.len, w->labels.items, link, 1, &(int64_t){row->value});
    append(profile, MESSAGE(Profile, profile, .n_samples = 1, .samples = &sample));
}

static Otlp__ValueType value_type(struct otlp *w, const char *type, const char *unit)
{
    int32_t type_index = string(w, type);
    return *MESSAGE(ValueType, value_type, type_index, string(w, unit));
}

/* Takes the rows of one weight, and gives the row after them. Stores know blocked time as "off_cpu", with no
 * period. */
static uint32_t add_profile(struct otlp *w, uint32_t first, uint32_t end)
{
    const struct dfp_store_row *rows = w->store->rows.items;
    const struct dfp_store_weight *weight = &w->store->weights.items[rows[first].weight];
    bool blocked = weight->series == dfp_series_of(w->store->profile, DFP_WEIGHT_BLOCKED);
    Otlp__ValueType type = value_type(w, blocked ? "off_cpu" : weight->type, weight->unit);
    Otlp__ValueType period_type = blocked ? type : value_type(w, weight->period_type, weight->period_unit);
    struct dfp_buffer profile = {0};
    uint32_t row = first;

    append(&profile,
           MESSAGE(Profile, profile, .sample_type = &type, .time_unix_nano = (uint64_t)w->store->unix_ns,
                   .duration_nano = w->store->duration_ns, .period_type = blocked ? NULL : &period_type,
                   .period = blocked ? 0 : weight->period));
    for (; row < end && rows[row].weight == rows[first].weight; row++)
        add_sample(w, &profile, &rows[row]);
    ProtobufCBinaryData packed = bytes_of(&profile);
    append(&w->scope_profiles, MESSAGE(ScopeProfiles, scope_profiles, .n_profiles = 1, .profiles = &packed));
    dfp_buffer_free(&profile);
    return row;
}

/* The first of each key counts. */
static void add_resource_attribute(struct dfp_arena *arena, Otlp__Resource *resource, const char *key,
                                   const char *value)
{
    for (size_t i = 0; i < resource->n_attributes; i++)
        if (!strcmp(resource->attributes[i]->key, key))
            return;
    if (!value)
        return;
    Otlp__Value *kept = dfp_keep(arena, *MESSAGE(Value, value, (char *)value));
    resource->attributes[resource->n_attributes++] =
        dfp_keep(arena, *MESSAGE(KeyValue, key_value, (char *)key, kept));
}

static void put_request(FILE *out, struct otlp *w)
{
    struct dfp_arena arena = {0};
    Otlp__Resource resource = OTLP__RESOURCE__INIT;

    resource.attributes =
        dfp_arena_alloc(&arena, (size_t)w->store->labels.len + 2, sizeof *resource.attributes);
    dfp_each (label, &w->store->labels)
        add_resource_attribute(&arena, &resource, label->key, label->value);
    add_resource_attribute(&arena, &resource, "service.name", w->store->service);
    add_resource_attribute(&arena, &resource, "host.name", w->store->host);
    dfp_put_message(
        out, MESSAGE(Request, request,
                     MESSAGE(ResourceProfiles, resource_profiles, &resource, bytes_of(&w->scope_profiles)),
                     bytes_of(&w->dictionary)));
    dfp_arena_free(&arena);
}

void dfp_otlp_write_part(FILE *out, const struct dfp_store_part *part)
{
    struct otlp w = {.store = part->whole};

    dfp_export_stacks_init(&w.stacks, part->whole->profile, &(struct dfp_export_options){0},
                           DFP_STACKS_BY_FRAME);
    begin_dictionary(&w);
    append(&w.scope_profiles,
           MESSAGE(ScopeProfiles, scope_profiles, .scope = MESSAGE(Scope, scope, "dfprof", DFP_VERSION)));
    for (uint32_t row = part->first; row < part->end;)
        row = add_profile(&w, row, part->end);
    end_dictionary(&w);
    put_request(out, &w);

    dfp_export_stacks_deinit(&w.stacks);
    dfp_buffer_free(&w.dictionary);
    dfp_buffer_free(&w.scope_profiles);
    dfp_interner_free(&w.strings);
    dfp_interner_free(&w.values);
    dfp_interner_free(&w.links);
    dfp_map_free(&w.attributes);
    dfp_map_free(&w.mappings);
    dfp_map_free(&w.stack_of_call);
    dfp_array_free(&w.locations);
    dfp_array_free(&w.labels);
}

int dfp_otlp_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                   struct dfp_error *err)
{
    struct dfp_arena arena = {0};

    if (!dfp_export_series(profile, DFP_ANY_WEIGHTS, err) || dfp_store_check_labels(&options->store, err) < 0)
        return err->code;
    const struct dfp_store_profile *store = dfp_store_profile_of(&arena, profile, options);
    if (options->scopes)
        dfp_export_note(options,
                        "scopes are the attributes 'operation' and 'phase' in this format, and not frames");
    dfp_otlp_write_part(out, &(struct dfp_store_part){store, 0, store->rows.len, 0});
    dfp_arena_free(&arena);
    return 0;
}
