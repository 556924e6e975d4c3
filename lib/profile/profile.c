#include "profile/profile.h"

#include "base/text.h"

#include <string.h>

const char *const dfp_stat_names[DFP_STAT_COUNT] = {
#define X(enumerator, name) name,
    DFP_STATS(X)
#undef X
};

void dfp_profile_init(struct dfp_profile *profile)
{
    *profile = (struct dfp_profile){.capture.start_unix_ns = DFP_UNMEASURED};
    for (int stat = 0; stat < DFP_STAT_COUNT; stat++)
        profile->capture.stats[stat] = DFP_UNMEASURED;
    dfp_resize(&profile->modules, 1);
    dfp_resize(&profile->functions, 1);
    dfp_resize(&profile->frames, 1);
    dfp_resize(&profile->stacks, 1);
    dfp_resize(&profile->processes, 1);
    dfp_resize(&profile->threads, 1);
    dfp_resize(&profile->scopes, 1);
    dfp_resize(&profile->paths, 1);
    dfp_resize(&profile->labels, 1);
    profile->processes.items[0].rank = -1;
}

void dfp_profile_deinit(struct dfp_profile *p)
{
    dfp_each (series, &p->series)
        free(series->samples.items);
    void *tables[] = {p->meta.items,
                      p->notices.items,
                      p->modules.items,
                      p->functions.items,
                      p->frames.items,
                      p->stacks.items,
                      p->sources.items,
                      p->late_names.items,
                      p->processes.items,
                      p->threads.items,
                      p->scopes.items,
                      p->paths.items,
                      p->tags.items,
                      p->counters.items,
                      p->visits.items,
                      p->buckets.items,
                      p->labels.items,
                      p->series.items,
                      p->lock_waits.items,
                      p->holders.items,
                      p->blocks.items,
                      p->block_ends.items,
                      p->resident.items,
                      p->heap_history.items,
                      p->go_metrics.items,
                      p->goroutine_transitions.items,
                      p->processor_transitions.items};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        free(tables[i]);
    dfp_row_index_free(&p->module_index);
    dfp_row_index_free(&p->function_index);
    dfp_row_index_free(&p->frame_index);
    dfp_row_index_free(&p->stack_index);
    dfp_row_index_free(&p->label_index);
    dfp_row_index_free(&p->path_index);
    dfp_arena_free(&p->code.arena);
    dfp_array_free(&p->code.own);
    dfp_interner_free(&p->strings);
    *p = (struct dfp_profile){0};
}

uint32_t dfp_profile_text_n(struct dfp_profile *profile, const char *text, size_t len)
{
    uint32_t id = dfp_intern_find(&profile->strings, text, len);
    if (id || !len)
        return id;

    struct dfp_buffer valid = {0};
    dfp_text_repair(&valid, text, len);
    id = dfp_intern(&profile->strings, valid.data, valid.len);
    dfp_buffer_free(&valid);
    return id;
}

uint32_t dfp_profile_text(struct dfp_profile *profile, const char *text)
{
    return text ? dfp_profile_text_n(profile, text, strlen(text)) : 0;
}

/* What makes two rows the same row. */
struct row_key {
    uint64_t a, b, c;
};

typedef struct row_key row_key_fn(const void *row);

struct wanted_row {
    const char *rows;
    size_t size;
    row_key_fn *key_of;
    struct row_key key;
};

static inline bool has_key(const void *context, uint32_t id)
{
    const struct wanted_row *wanted = context;
    struct row_key key = wanted->key_of(wanted->rows + id * wanted->size);

    return key.a == wanted->key.a && key.b == wanted->key.b && key.c == wanted->key.c;
}

/* The index of the first row like this one, which is `at` if there was none. */
static inline uint32_t index_row(struct dfp_row_index *index, const char *rows, size_t size,
                                 row_key_fn *key_of, const void *row, uint32_t at)
{
    struct wanted_row wanted = {rows, size, key_of, key_of(row)};
    uint64_t hash =
        dfp_hash_pair(wanted.key.a, wanted.key.c ? dfp_hash_pair(wanted.key.b, wanted.key.c) : wanted.key.b);
    uint32_t found = dfp_index_find(&index->ids, hash, has_key, &wanted);

    if (!found)
        dfp_index_add(&index->ids, hash, at);
    return found ? found : at;
}

/* The equal row's index; or `len`, where the caller must then append it. */
static inline uint32_t find_row(struct dfp_row_index *index, const void *rows, uint32_t len, size_t size,
                                row_key_fn *key_of, const void *row)
{
    for (uint32_t i = index->rows ? index->rows : 1; i < len; i++)
        index_row(index, rows, size, key_of, (const char *)rows + i * size, i);
    uint32_t id = index_row(index, rows, size, key_of, row, len);
    index->rows = len + (id == len);
    return id;
}

void dfp_row_index_free(struct dfp_row_index *index)
{
    dfp_index_free(&index->ids);
    index->rows = 0;
}

#define FIND_OR_ADD(index, table, key_of, row)                                                               \
    __extension__({                                                                                          \
        uint32_t id_ = find_row(index, (table)->items, (table)->len, sizeof(row), key_of, &(row));           \
        id_ == (table)->len ? dfp_push(table, row) : id_;                                                    \
    })

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static struct row_key module_key(const void *row)
{
    const struct dfp_module *module = row;
    return (struct row_key){module->path, module->build_id, 0};
}

static struct row_key function_key(const void *row)
{
    const struct dfp_function *function = row;
    return (struct row_key){pair(function->name, function->module), function->file, 0};
}

static struct row_key frame_key(const void *row)
{
    const struct dfp_frame *frame = row;
    return (struct row_key){frame->address, pair(frame->function, frame->flags),
                            pair(frame->file, frame->line)};
}

static struct row_key stack_key(const void *row)
{
    const struct dfp_stack *stack = row;
    return (struct row_key){stack->parent, stack->frame, 0};
}

static struct row_key label_key(const void *row)
{
    const struct dfp_label *label = row;
    return (struct row_key){(uint64_t)label->number, pair(label->parent, label->key),
                            pair(label->text, label->unit)};
}

static struct row_key path_key(const void *row)
{
    const struct dfp_path *path = row;
    return (struct row_key){path->parent, path->name, 0};
}

uint32_t dfp_profile_module(struct dfp_profile *profile, struct dfp_module module)
{
    return FIND_OR_ADD(&profile->module_index, &profile->modules, module_key, module);
}

uint32_t dfp_profile_function(struct dfp_profile *profile, struct dfp_function function)
{
    return FIND_OR_ADD(&profile->function_index, &profile->functions, function_key, function);
}

uint32_t dfp_profile_frame(struct dfp_profile *profile, struct dfp_frame frame)
{
    return FIND_OR_ADD(&profile->frame_index, &profile->frames, frame_key, frame);
}

uint32_t dfp_profile_stack(struct dfp_profile *profile, uint32_t parent, uint32_t frame)
{
    struct dfp_stack stack = {parent, frame};
    return FIND_OR_ADD(&profile->stack_index, &profile->stacks, stack_key, stack);
}

uint32_t dfp_profile_label(struct dfp_profile *profile, struct dfp_label label)
{
    return FIND_OR_ADD(&profile->label_index, &profile->labels, label_key, label);
}

uint32_t dfp_profile_path(struct dfp_profile *profile, uint32_t parent, uint32_t name)
{
    struct dfp_path path = {parent, name};
    return FIND_OR_ADD(&profile->path_index, &profile->paths, path_key, path);
}

uint32_t dfp_profile_synthetic_frame(struct dfp_profile *profile, const char *name)
{
    struct dfp_function function = {.name = dfp_profile_text(profile, name), .flags = DFP_FUNCTION_SYNTHETIC};

    if (!strcmp(name, DFP_KERNEL_NAME))
        function.flags |= DFP_FUNCTION_KERNEL;
    return dfp_profile_frame(profile,
                             (struct dfp_frame){.function = dfp_profile_function(profile, function)});
}

uint32_t dfp_profile_add_series(struct dfp_profile *profile, const char *name, const char *unit,
                                uint64_t period_ns, uint32_t flags)
{
    return dfp_push(&profile->series, (struct dfp_series){.name = dfp_profile_text(profile, name),
                                                          .unit = dfp_profile_text(profile, unit),
                                                          .flags = flags,
                                                          .period_ns = period_ns,
                                                          .total = DFP_UNMEASURED});
}

struct dfp_series *dfp_profile_series(const struct dfp_profile *profile, const char *name)
{
    dfp_each (series, &profile->series)
        if (!strcmp(dfp_text(profile, series->name), name))
            return series;
    return NULL;
}

static struct dfp_meta *find_meta(const struct dfp_profile *profile, const char *key, bool custom)
{
    dfp_each (meta, &profile->meta)
        if (meta->custom == custom && !strcmp(dfp_text(profile, meta->key), key))
            return meta;
    return NULL;
}

void dfp_profile_set_meta(struct dfp_profile *profile, const char *key, const char *value, bool custom)
{
    struct dfp_meta meta = {dfp_profile_text(profile, key), dfp_profile_text(profile, value), custom};
    struct dfp_meta *old = find_meta(profile, dfp_text(profile, meta.key), custom);

    if (old)
        *old = meta;
    else
        dfp_push(&profile->meta, meta);
}

const char *dfp_profile_meta(const struct dfp_profile *profile, const char *key, bool custom)
{
    const struct dfp_meta *meta = find_meta(profile, key, custom);
    return meta ? dfp_text(profile, meta->value) : NULL;
}

const struct dfp_label *dfp_profile_find_label(const struct dfp_profile *profile, uint32_t labels,
                                               const char *key)
{
    for (; labels; labels = profile->labels.items[labels].parent)
        if (!strcmp(dfp_text(profile, profile->labels.items[labels].key), key))
            return &profile->labels.items[labels];
    return NULL;
}

static void reverse(dfp_u32_array *ids)
{
    for (uint32_t low = 0, high = ids->len; low + 1 < high; low++, high--) {
        uint32_t id = ids->items[low];
        ids->items[low] = ids->items[high - 1];
        ids->items[high - 1] = id;
    }
}

void dfp_stack_frames(const struct dfp_profile *profile, uint32_t stack, dfp_u32_array *frames)
{
    for (frames->len = 0; stack; stack = profile->stacks.items[stack].parent)
        dfp_push(frames, profile->stacks.items[stack].frame);
    reverse(frames);
}

void dfp_path_names(const struct dfp_profile *profile, uint32_t path, dfp_u32_array *names)
{
    for (names->len = 0; path; path = profile->paths.items[path].parent)
        dfp_push(names, profile->paths.items[path].name);
    reverse(names);
}
