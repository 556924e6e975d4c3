/* pprof, with every series as a sample type. Samples that have the same stack and labels are added up. The
 * file is a run of small Profile messages, which read as one. */
#include "analysis/heap/estimate.h"
#include "base/clock.h"
#include "base/memory.h"
#include "formats/write/stacks.h"
#include "formats/write/store.h"
#include "pprof.pb-c.h"
#include "profile/totals.h"
#include "profile/wall_clock.h"

#include <string.h>

/* A sample type: a series' weights, times a factor; or with a factor of 0, the allocations that they stand
 * for. */
struct column {
    const struct dfp_series *series;
    int64_t factor;
};

/* One of the file's samples. Its labels are those of the first of ours that went into it. */
struct row {
    const struct dfp_sample *sample;
    uint32_t node;
};

struct pprof {
    FILE *out;
    const struct dfp_profile *profile;
    struct dfp_export_stacks stacks;
    struct dfp_interner strings;
    DFP_ARRAY(struct column) columns;
    DFP_ARRAY(struct row) rows;
    DFP_ARRAY(int64_t) values; /* by row, then column */
    uint32_t *first_tag;

    dfp_u64_array location_ids; /* these are of the sample being written */
    DFP_ARRAY(Pprof__Label) labels;
    DFP_ARRAY(Pprof__Label *) label_list;
    struct dfp_buffer path;
};

#define MESSAGE(type, name, ...)                                                                             \
    (&(Pprof__##type){PROTOBUF_C_MESSAGE_INIT(&pprof__##name##__descriptor), __VA_ARGS__})
#define put_fields(w, ...) dfp_put_message((w)->out, MESSAGE(Profile, profile, __VA_ARGS__))
#define put_entry(w, field, entry) put_fields(w, .n_##field = 1, .field = &(__typeof__(entry)){entry})

static int64_t string(struct pprof *w, const char *text)
{
    return dfp_intern(&w->strings, text, strlen(text));
}

static int64_t string_of(struct pprof *w, uint32_t text)
{
    return string(w, dfp_text(w->profile, text));
}

/* ---- Sample types ---- */

static void add_column(struct pprof *w, struct column column, const char *name, const char *unit)
{
    put_entry(w, sample_type,
              MESSAGE(ValueType, value_type, string(w, name),
                      string(w, strcmp(unit, DFP_UNIT_SAMPLES) ? unit : "count")));
    dfp_push(&w->columns, column);
}

/* Each of Go's two pairs is a count of objects, and then their space. */
static const char *add_heap_columns(struct pprof *w, const struct dfp_series *series)
{
    enum dfp_weight_id weight = dfp_heap_weight_of(w->profile, series);
    const char *name = dfp_weights[weight].pprof_name ?: dfp_weights[weight].name;

    if (weight != DFP_WEIGHT_PEAK)
        add_column(w, (struct column){series, 0},
                   weight == DFP_WEIGHT_LIVE ? "inuse_objects" : "alloc_objects", DFP_UNIT_COUNT);
    add_column(w, (struct column){series, 1}, name, DFP_UNIT_BYTES);
    return name;
}

/* With a weight of the heap, the file is a heap profile as Go writes one, and has the peak only if asked. */
static void put_heap_sample_types(struct pprof *w)
{
    const struct dfp_profile *p = w->profile;

    for (enum dfp_weight_id id = DFP_WEIGHT_ALLOCATED; id <= DFP_WEIGHT_PEAK; id++) {
        const struct dfp_series *series = dfp_series_of(p, id);
        if (series == dfp_weight_series(p))
            put_fields(w, .default_sample_type = string(w, add_heap_columns(w, series)));
        else if (id != DFP_WEIGHT_PEAK)
            add_heap_columns(w, series);
    }
    put_fields(w, .period = (int64_t)p->capture.heap_sample_bytes,
               .period_type = MESSAGE(ValueType, value_type, string(w, "space"), string(w, DFP_UNIT_BYTES)));
}

/* Our "cpu" counts samples, where pprof's tools expect "samples" to, and "cpu" to be time. */
static void put_sample_types(struct pprof *w)
{
    const struct dfp_profile *p = w->profile;
    bool has_period = false;

    dfp_each (series, &p->series) {
        const char *name = dfp_text(p, series->name), *unit = dfp_text(p, series->unit);
        bool counts_time = series->period_ns && !dfp_series_unit_ns(p, series);
        bool is_cpu = counts_time && series == dfp_series_of(p, DFP_WEIGHT_CPU) &&
                      !dfp_series_of(p, DFP_WEIGHT_SAMPLES);
        bool is_default = series == &p->series.items[p->default_series];
        if (series->flags & DFP_SERIES_MISSING && !is_default)
            continue;
        if (series->flags & DFP_SERIES_HEAP) {
            add_heap_columns(w, series);
            continue;
        }
        name = is_cpu ? "samples" : name;
        add_column(w, (struct column){series, 1}, name, unit);
        if (is_cpu)
            add_column(w, (struct column){series, (int64_t)series->period_ns}, "cpu", DFP_UNIT_NANOSECONDS);
        if (is_default)
            put_fields(w, .default_sample_type = string(w, name));
        if (counts_time && !has_period)
            put_fields(w, .period = (int64_t)series->period_ns,
                       .period_type =
                           MESSAGE(ValueType, value_type, string(w, "cpu"), string(w, DFP_UNIT_NANOSECONDS)));
        has_period = has_period || counts_time;
    }
}

/* ---- Samples ---- */

static uint32_t extend_kind(struct dfp_map *kinds, uint32_t kind, uint32_t step, uint32_t a, uint32_t b)
{
    uint32_t *longer = dfp_map_slot(kinds, (uint64_t)kind << 32 | step, (uint64_t)a << 32 | b);
    return *longer = *longer ? *longer : (uint32_t)kinds->len + 1;
}

/* Scopes of one kind give the same labels. Kind 0 is no scope, and 1 an ambiguous one. */
static uint32_t *classify_scopes(const struct pprof *w)
{
    enum { NAME, TAG };
    const struct dfp_profile *p = w->profile;
    uint32_t *kind = dfp_alloc(p->scopes.len, sizeof *kind);
    struct dfp_map kinds = {0};

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        kind[i] = extend_kind(&kinds, kind[scope->parent], NAME, scope->path, scope->result);
        for (uint32_t t = w->first_tag[i]; t < w->first_tag[i + 1]; t++)
            kind[i] = extend_kind(&kinds, kind[i], TAG, p->tags.items[t].key, p->tags.items[t].value);
    }
    dfp_map_free(&kinds);
    return kind;
}

static void sum_samples(struct pprof *w)
{
    uint32_t *kinds = classify_scopes(w);
    struct dfp_map places = {0};

    for (uint32_t i = 0; i < w->columns.len; i++) {
        struct column column = w->columns.items[i];
        uint32_t *blocks = column.factor ? NULL : dfp_blocks_of_samples(w->profile, column.series);
        double owed = 0; /* passed from sample to sample, so that rounding keeps the total */
        dfp_each (sample, &column.series->samples) {
            if (!sample->weight)
                continue;
            uint64_t node = dfp_export_place(&w->stacks, sample);
            uint32_t kind =
                sample->scope ? kinds[sample->scope] : (sample->flags & DFP_SAMPLE_AMBIGUOUS) != 0;
            uint32_t *place =
                dfp_map_slot(&places, node << 32 | kind, (uint64_t)sample->thread << 32 | sample->labels);
            if (!*place) {
                *place = dfp_push(&w->rows, (struct row){sample, (uint32_t)node}) + 1;
                dfp_resize(&w->values, (size_t)w->rows.len * w->columns.len);
            }
            int64_t value = sample->weight * column.factor;
            if (blocks) {
                owed += dfp_block_allocations(
                    &w->profile->blocks.items[blocks[sample - column.series->samples.items]]);
                value = DFP_MIN(dfp_whole(owed), sample->weight);
                owed -= (double)value;
            }
            w->values.items[(*place - 1) * w->columns.len + i] += value;
        }
        free(blocks);
    }
    dfp_map_free(&places);
    free(kinds);
}

/* An inner scope's value hides an outer one's. */
static void add_label(struct pprof *w, const char *key, const char *text)
{
    Pprof__Label *added = MESSAGE(Label, label, .key = string(w, key), .str = string(w, text));

    dfp_each (label, &w->labels)
        if (label->key == added->key)
            return;
    if (added->str)
        dfp_push(&w->labels, *added);
}

static void add_scope_labels(struct pprof *w, uint32_t innermost)
{
    const struct dfp_profile *p = w->profile;
    dfp_u32_array names = {0};

    dfp_path_names(p, p->scopes.items[innermost].path, &names);
    w->path.len = 0;
    dfp_each (name, &names)
        dfp_buffer_printf(&w->path, "%s%s", name > names.items ? "/" : "", dfp_text(p, *name));
    add_label(w, "operation", dfp_text(p, names.items[0]));
    add_label(w, "scope", dfp_buffer_text(&w->path));
    for (uint32_t scope = innermost; scope; scope = p->scopes.items[scope].parent) {
        add_label(w, "result", dfp_text(p, p->scopes.items[scope].result));
        for (uint32_t i = w->first_tag[scope]; i < w->first_tag[scope + 1]; i++)
            add_label(w, dfp_text(p, p->tags.items[i].key), dfp_text(p, p->tags.items[i].value));
    }
    dfp_array_free(&names);
}

static void gather_labels(struct pprof *w, const struct dfp_sample *sample)
{
    const struct dfp_profile *p = w->profile;

    w->labels.len = 0;
    for (const struct dfp_label *own = &p->labels.items[sample->labels]; own > p->labels.items;
         own = &p->labels.items[own->parent])
        dfp_push(&w->labels, *MESSAGE(Label, label, string_of(w, own->key), string_of(w, own->text),
                                      own->text ? 0 : own->number, string_of(w, own->unit)));
    if (sample->thread)
        add_label(w, "thread", dfp_thread_name(p, sample->thread));
    if (sample->scope)
        add_scope_labels(w, sample->scope);
    else if (p->scopes.len > 1)
        add_label(w, "scope", sample->flags & DFP_SAMPLE_AMBIGUOUS ? "[ambiguous]" : "[unattributed]");
}

/* With the labels that have been gathered. */
static void put_sample(struct pprof *w, uint32_t call, int64_t *values, size_t count)
{
    dfp_export_locations(&w->stacks, call, &w->location_ids);
    w->label_list.len = 0;
    dfp_each (label, &w->labels)
        dfp_push(&w->label_list, label);
    put_entry(w, sample,
              MESSAGE(Sample, sample, w->location_ids.len, w->location_ids.items, count, values,
                      w->label_list.len, w->label_list.items));
}

static void put_samples(struct pprof *w)
{
    for (uint32_t i = 0; i < w->rows.len; i++) {
        gather_labels(w, w->rows.items[i].sample);
        put_sample(w, w->rows.items[i].node, w->values.items + (size_t)i * w->columns.len, w->columns.len);
    }
}

/* ---- Code ---- */

static void put_location(struct pprof *w, uint32_t id)
{
    struct dfp_location location = dfp_export_location(&w->stacks, id);
    Pprof__Line *lines = dfp_alloc(location.count, sizeof *lines),
                **list = dfp_alloc(location.count, sizeof *list);

    for (uint32_t i = 0; i < location.count; i++) {
        const struct dfp_call_site *site = &w->stacks.sites.items[dfp_location_site(&location, i)];
        lines[i] = *MESSAGE(Line, line, site->callee, site->line);
        list[i] = &lines[i];
    }
    put_entry(w, location,
              MESSAGE(Location, location, id, location.module, location.address, location.count, list));
    free(list);
    free(lines);
}

/* Addresses are each binary's own, so its mapping starts at 0. The flags keep pprof from naming them anew. */
static void put_code(struct pprof *w)
{
    const struct dfp_profile *p = w->profile;

    for (uint32_t i = 1; i < p->modules.len; i++)
        put_entry(w, mapping,
                  MESSAGE(Mapping, mapping, .id = i, .memory_limit = UINT64_MAX,
                          .filename = string_of(w, p->modules.items[i].path),
                          .build_id = string_of(w, p->modules.items[i].build_id), .has_functions = true,
                          .has_filenames = true, .has_line_numbers = true, .has_inline_frames = true));
    for (uint32_t i = 1; i <= w->stacks.locations.entries.len; i++)
        put_location(w, i);
    for (uint32_t i = 1; i < w->stacks.callees.len; i++) {
        const struct dfp_callee *callee = &w->stacks.callees.items[i];
        const struct dfp_function *function = dfp_callee_function(&w->stacks, i);
        put_entry(w, function,
                  MESSAGE(Function, function, i, string(w, callee->name), string_of(w, function->symbol),
                          string_of(w, callee->file), function->line));
    }
}

/* Writes the strings, and frees everything. */
static void finish(struct pprof *w)
{
    for (uint32_t i = 0; i <= w->strings.entries.len; i++)
        put_entry(w, string_table, (char *)dfp_interned(&w->strings, i).text);

    void *arrays[] = {w->columns.items,      w->rows.items,   w->values.items,     w->first_tag,
                      w->location_ids.items, w->labels.items, w->label_list.items, w->path.data};
    for (size_t i = 0; i < DFP_COUNT(arrays); i++)
        free(arrays[i]);
    dfp_interner_free(&w->strings);
    dfp_export_stacks_deinit(&w->stacks);
}

int dfp_pprof_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                    struct dfp_error *err)
{
    if (!dfp_export_series(profile, DFP_ANY_WEIGHTS, err))
        return err->code;
    struct pprof w = {.out = out, .profile = profile, .first_tag = dfp_first_rows(profile, &profile->tags)};
    int64_t start_ns = dfp_unix_ns_at(profile, profile->capture.from_ns);

    dfp_export_stacks_init(&w.stacks, profile, options, DFP_STACKS_BY_FRAME);
    (dfp_weighs_heap(profile) ? put_heap_sample_types : put_sample_types)(&w);
    sum_samples(&w);
    put_samples(&w);
    put_code(&w);
    put_fields(&w, .time_nanos = DFP_MAX(start_ns, 0),
               .duration_nanos = (int64_t)(profile->capture.to_ns - profile->capture.from_ns));
    put_entry(&w, comment, string(&w, dfp_export_title(profile, options)));
    finish(&w);
    return 0;
}

/* ---- For a store ---- */

/* Pyroscope takes two profiles with one time and the same labels for copies, so each part starts a
 * millisecond after the last. */
void dfp_pprof_write_part(FILE *out, const struct dfp_store_part *part)
{
    const struct dfp_store_profile *store = part->whole;
    const struct dfp_store_weight *weight = &store->weights.items[store->rows.items[part->first].weight];
    struct pprof w = {.out = out, .profile = store->profile};
    struct dfp_arena arena = {0};

    dfp_export_stacks_init(&w.stacks, w.profile, &(struct dfp_export_options){0}, DFP_STACKS_BY_FRAME);
    add_column(&w, (struct column){weight->series, 1}, weight->type, weight->unit);
    if (weight->counts_cpu_samples)
        add_column(&w, (struct column){weight->series, weight->period}, weight->period_type,
                   weight->period_unit);
    put_fields(&w, .period = weight->period,
               .period_type = MESSAGE(ValueType, value_type, string(&w, weight->period_type),
                                      string(&w, weight->period_unit)),
               .time_nanos = dfp_add_saturating(store->unix_ns, (int64_t)(part->number * DFP_MS)),
               .duration_nanos = (int64_t)store->duration_ns);
    for (const struct dfp_store_row *row = &store->rows.items[part->first];
         row < store->rows.items + part->end; row++) {
        const struct dfp_store_context *context = &store->contexts.items[row->context];
        w.labels.len = 0;
        dfp_each (label, &context->labels)
            add_label(&w, dfp_store_word(&arena, label->key), label->value);
        if (context->trace_id)
            add_label(&w, "trace_id", context->trace_id);
        if (context->span_id)
            add_label(&w, "span_id", context->span_id);
        put_sample(&w, dfp_export_place(&w.stacks, row->sample),
                   (int64_t[]){row->value, row->value * weight->period}, w.columns.len);
    }
    put_code(&w);
    finish(&w);
    dfp_arena_free(&arena);
}
