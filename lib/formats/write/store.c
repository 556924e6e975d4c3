#include "formats/write/store.h"

#include "analysis/findings/header.h"
#include "formats/write/writer.h"
#include "profile/wall_clock.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { TRACE_ID_DIGITS = 32, SPAN_ID_DIGITS = 16, LONGEST_VALUE = 1024 };

/* A scope's context before it is spelled out is an array of ids: these, then the text of each chosen tag. */
enum { PATH, TRACE_ID, SPAN_ID, FIRST_TAG };

struct builder {
    struct dfp_arena *arena;
    const struct dfp_profile *profile;
    const dfp_text_array *tags;
    struct dfp_store_profile *store;
    uint64_t bad_ids;
};

const char *dfp_store_word(struct dfp_arena *arena, const char *text)
{
    char *word =
        dfp_arena_adopt(arena, dfp_format("%s%s", !*text || isdigit((unsigned char)*text) ? "_" : "", text));

    for (char *c = word; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    return word;
}

int dfp_store_check_labels(const struct dfp_store_options *options, struct dfp_error *err)
{
    dfp_each (label, &options->labels) {
        size_t key_len = strcspn(*label, "=");
        if (!key_len || strlen(*label) <= key_len + 1)
            return dfp_fail(err, -EINVAL, NULL, "--label takes KEY=VALUE, not '%s'", *label);
        for (const char **earlier = options->labels.items; earlier < label; earlier++)
            if (!strncmp(*earlier, *label, key_len + 1))
                return dfp_fail(err, -EINVAL, NULL, "--label gives '%.*s' twice", (int)key_len, *label);
    }
    return 0;
}

/* ---- Labels ---- */

/* Valid UTF-8 of a length that stores take. */
static const char *label_text(struct dfp_arena *arena, const char *text, size_t len)
{
    struct dfp_buffer valid = {0};

    dfp_text_repair(&valid, text, len);
    if (valid.len > LONGEST_VALUE)
        for (valid.len = LONGEST_VALUE; (valid.data[valid.len] & 0xc0) == 0x80;)
            valid.len--;
    return dfp_arena_adopt(arena, (char *)dfp_buffer_text(&valid));
}

static void add_label(struct dfp_arena *arena, dfp_store_labels *labels, const char *key, const char *value)
{
    dfp_each (label, labels)
        if (!strcmp(label->key, key))
            return;
    if (value && *value)
        dfp_add(arena, labels, (struct dfp_store_label){key, label_text(arena, value, strlen(value))});
}

static void describe(struct builder *b, const struct dfp_store_options *options)
{
    const struct dfp_profile *p = b->profile;
    const char *service = options->service ? options->service : dfp_title(p);
    struct dfp_store_profile *store = b->store;

    store->service = service && *service ? label_text(b->arena, service, strlen(service)) : "unknown_service";
    store->host = dfp_profile_meta(p, "host", false);
    store->unix_ns = DFP_MAX(dfp_unix_ns_at(p, p->capture.from_ns), 0);
    store->duration_ns = p->capture.to_ns - p->capture.from_ns;
    dfp_each (label, &options->labels) {
        const char *value = strchr(*label, '=') + 1;
        add_label(b->arena, &store->labels, label_text(b->arena, *label, (size_t)(value - 1 - *label)),
                  value);
    }
    add_label(b->arena, &store->labels, "rank", dfp_profile_meta(p, "rank", false));
}

/* A tag may not hide one of the other labels. */
static const char *tag_key(const struct builder *b, const char *tag)
{
    static const char *const ours[] = {"operation",    "phase",    "host",   "host_name",
                                       "service_name", "trace_id", "span_id"};
    const char *word = dfp_store_word(b->arena, tag);
    bool taken = !strncmp(word, "__", 2);

    for (size_t i = 0; i < DFP_COUNT(ours); i++)
        taken |= !strcmp(word, ours[i]);
    dfp_each (label, &b->store->labels)
        taken |= !strcmp(word, dfp_store_word(b->arena, label->key));
    return taken ? dfp_arena_format(b->arena, "tag_%s", word) : label_text(b->arena, tag, strlen(tag));
}

static void add_context(struct builder *b, const uint32_t *ids, const char *const *tag_keys)
{
    const struct dfp_profile *p = b->profile;
    struct dfp_store_context context = {.trace_id = dfp_text_or_null(p, ids[TRACE_ID]),
                                        .span_id = dfp_text_or_null(p, ids[SPAN_ID])};
    struct dfp_buffer phase = {0};
    dfp_u32_array names = {0};

    dfp_path_names(p, ids[PATH], &names);
    for (uint32_t i = 1; i < names.len && phase.len <= LONGEST_VALUE; i++)
        dfp_buffer_printf(&phase, "%s%s", i > 1 ? "/" : "", dfp_text(p, names.items[i]));
    add_label(b->arena, &context.labels, "operation", names.len ? dfp_text(p, names.items[0]) : NULL);
    add_label(b->arena, &context.labels, "phase", dfp_buffer_text(&phase));
    for (uint32_t i = 0; i < b->tags->len; i++)
        add_label(b->arena, &context.labels, tag_keys[i], dfp_text(p, ids[FIRST_TAG + i]));
    dfp_add(b->arena, &b->store->contexts, context);
    dfp_buffer_free(&phase);
    dfp_array_free(&names);
}

static void apply_tag(struct builder *b, const struct dfp_tag *tag, uint32_t *ids)
{
    const char *key = dfp_text(b->profile, tag->key), *value = dfp_text(b->profile, tag->value);
    size_t digits = !strcmp(key, "trace_id") ? TRACE_ID_DIGITS : !strcmp(key, "span_id") ? SPAN_ID_DIGITS : 0;

    if (digits && strspn(value, "0123456789abcdefABCDEF") == digits && !value[digits])
        ids[digits == TRACE_ID_DIGITS ? TRACE_ID : SPAN_ID] = tag->value;
    else if (digits)
        b->bad_ids++;
    for (uint32_t i = 0; i < b->tags->len; i++)
        if (!strcmp(key, b->tags->items[i]))
            ids[FIRST_TAG + i] = tag->value;
}

/* Gives each scope's context. A scope has its parent's tags, unless it sets its own. Context 0 is no scope's.
 */
static uint32_t *add_contexts(struct builder *b)
{
    const struct dfp_profile *p = b->profile;
    size_t size = (FIRST_TAG + (size_t)b->tags->len) * sizeof(uint32_t);
    uint32_t *of_scope = dfp_arena_alloc(b->arena, p->scopes.len, sizeof *of_scope),
             *ids = dfp_arena_alloc(b->arena, 1, size);
    const char **tag_keys = dfp_arena_alloc(b->arena, b->tags->len, sizeof *tag_keys);
    struct dfp_interner known = {0};

    for (uint32_t i = 0; i < b->tags->len; i++)
        tag_keys[i] = tag_key(b, b->tags->items[i]);
    for (uint32_t scope = 0, tag = 0; scope < p->scopes.len; scope++) {
        if (scope)
            memcpy(ids, dfp_interned(&known, of_scope[p->scopes.items[scope].parent] + 1).text, size);
        ids[PATH] = p->scopes.items[scope].path;
        for (; tag < p->tags.len && p->tags.items[tag].scope == scope; tag++)
            apply_tag(b, &p->tags.items[tag], ids);
        of_scope[scope] = dfp_intern(&known, ids, size) - 1;
        if (of_scope[scope] == b->store->contexts.len)
            add_context(b, ids, tag_keys);
    }
    dfp_interner_free(&known);
    return of_scope;
}

/* ---- Weights ---- */

static struct dfp_store_weight weight_of(const struct builder *b, const struct dfp_series *series)
{
    const struct dfp_profile *p = b->profile;
    const struct dfp_weight *known = dfp_weight_named(dfp_text(p, series->name));
    const char *type =
        known && known->pprof_name ? known->pprof_name : dfp_store_word(b->arena, dfp_text(p, series->name));
    bool counts = dfp_has_unit(p, series, DFP_UNIT_SAMPLES) || dfp_has_unit(p, series, DFP_UNIT_COUNT);
    const char *unit = counts ? DFP_UNIT_COUNT : dfp_store_word(b->arena, dfp_text(p, series->unit));

    if (counts && series->period_ns)
        return (struct dfp_store_weight){
            series, "samples", unit, "cpu", DFP_UNIT_NANOSECONDS, (int64_t)series->period_ns, true};
    if (known && known->pprof_name)
        return (struct dfp_store_weight){series, type, unit, "space", DFP_UNIT_BYTES, 1, false};
    return (struct dfp_store_weight){series, type, unit, type, unit, 1, false};
}

/* Where CPU time is there as a time, the counts of its samples would have a store count it twice. A
 * store adds up or averages its profiles over time, which makes no sense of a peak. */
static bool is_wanted(const struct dfp_profile *p, const struct dfp_series *series)
{
    if (series->flags & DFP_SERIES_HEAP && series == dfp_series_of(p, DFP_WEIGHT_PEAK))
        return series == dfp_weight_series(p);
    return !(series->flags & DFP_SERIES_MISSING) &&
           (series != dfp_series_of(p, DFP_WEIGHT_SAMPLES) || !dfp_series_of(p, DFP_WEIGHT_CPU));
}

static void add_weight(struct builder *b, const struct dfp_series *series, const uint32_t *context_of_scope)
{
    struct dfp_store_profile *store = b->store;
    struct dfp_map places = {0};

    if (!is_wanted(b->profile, series))
        return;
    dfp_each (sample, &series->samples) {
        if (!sample->weight)
            continue;
        uint32_t context = context_of_scope[sample->scope],
                 *place = dfp_map_slot(&places, sample->stack, context);
        if (!*place) {
            dfp_add(b->arena, &store->rows, (struct dfp_store_row){0, sample, store->weights.len, context});
            *place = store->rows.len;
        }
        store->rows.items[*place - 1].value += sample->weight;
    }
    dfp_add(b->arena, &store->weights, weight_of(b, series));
    dfp_map_free(&places);
}

struct dfp_store_profile *dfp_store_profile_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                               const struct dfp_export_options *options)
{
    struct builder b = {arena, p, &options->store.tags,
                        dfp_keep(arena, (struct dfp_store_profile){.profile = p}), 0};

    describe(&b, &options->store);
    const uint32_t *context_of_scope = add_contexts(&b);
    if (p->series.len)
        add_weight(&b, dfp_weight_series(p), context_of_scope);
    dfp_each (series, &p->series)
        if (series != dfp_weight_series(p))
            add_weight(&b, series, context_of_scope);
    if (b.bad_ids)
        dfp_export_note(
            options, "tags that link to no trace, as a trace_id must be 32 hex digits and a span_id 16: %s",
            dfp_count_text((int64_t)b.bad_ids).text);
    return b.store;
}
