/* Rows wait as they were given. A flush encodes the tables from last to first, because encoding a reference
 * is what brings the row that it names into the file. */
#include "artifact/writer.h"

#include "artifact/container.h"
#include "artifact/section.h"
#include "base/memory.h"
#include "profile/heap.h"

#include <errno.h>

struct table_state {
    struct dfp_buffer waiting; /* struct dfp_row */
    dfp_u32_array file_ids;    /* by index in the caller's tables; 0 when not in the file */
    uint32_t last_file_id;
    struct dfp_buffer section, last_section;
};

struct dfp_writer {
    const struct dfp_profile *tables;
    struct dfp_container_writer file;
    struct table_state state[DFP_TABLE_END];
    size_t waiting_bytes;
    struct dfp_buffer text, sections; /* the new strings; the chunk */
    uint32_t new_texts;
    struct dfp_interner passing_texts; /* tag values of this chunk that are not in the tables */
    dfp_u32_array passing_ids;
    dfp_u32_array modules; /* those in the file, in its order */
    DFP_ARRAY(bool) sources_written;
    uint32_t late_names_seen;
    uint32_t stat_names[DFP_STAT_COUNT]; /* as file ids */
    dfp_u32_array ancestors;
    struct dfp_section_encoder encoder;
    struct dfp_error failure;
};

static dfp_id_resolver to_file_ids;

struct dfp_writer *dfp_writer_open(int fd, const char *name, const struct dfp_profile *tables)
{
    struct dfp_writer *w = dfp_alloc(1, sizeof *w);

    w->tables = tables;
    w->encoder = (struct dfp_section_encoder){.resolve = to_file_ids, .context = w};
    w->file.fd = fd;
    w->file.name = dfp_format("%s", name);
    return w;
}

struct dfp_writer *dfp_writer_open_memory(struct dfp_buffer *out, const struct dfp_profile *tables)
{
    struct dfp_writer *w = dfp_writer_open(-1, "the profile", tables);

    w->file.memory = out;
    return w;
}

void dfp_writer_close(struct dfp_writer *w)
{
    if (!w)
        return;
    for (struct table_state *state = w->state; state < w->state + DFP_TABLE_END; state++) {
        dfp_buffer_free(&state->waiting);
        dfp_array_free(&state->file_ids);
        dfp_buffer_free(&state->section);
        dfp_buffer_free(&state->last_section);
    }
    dfp_buffer_free(&w->text);
    dfp_buffer_free(&w->sections);
    dfp_interner_free(&w->passing_texts);
    dfp_array_free(&w->passing_ids);
    dfp_array_free(&w->modules);
    dfp_array_free(&w->sources_written);
    dfp_array_free(&w->ancestors);
    dfp_section_encoder_deinit(&w->encoder);
    free((char *)w->file.name);
    dfp_container_writer_deinit(&w->file);
    free(w);
}

/* ---- Rows and their ids ---- */

static inline void *add_sized_row(struct dfp_writer *w, enum dfp_table table, uint64_t id, uint64_t scope,
                                  const void *body, size_t body_size)
{
    struct dfp_buffer *waiting = &w->state[table].waiting;
    size_t size = dfp_row_size(table);
    struct dfp_row *row = (struct dfp_row *)dfp_buffer_room(waiting, size);

    row->id = id;
    row->scope = scope;
    waiting->len += size;
    w->waiting_bytes += size;
    return memcpy(row->body, body, body_size);
}

#define add_row(w, table, id, scope, body) add_sized_row(w, table, id, scope, body, sizeof *(body))

static const char *table_entry(const struct dfp_writer *w, enum dfp_table table, uint32_t index)
{
    return dfp_schema_array(table, w->tables)->items + index * dfp_schemas[table].body_size;
}

static void add_entry(struct dfp_writer *w, enum dfp_table table, uint32_t file_id, uint32_t index)
{
    add_sized_row(w, table, file_id, 0, table_entry(w, table, index), dfp_schemas[table].body_size);
}

static uint32_t parent_of(const struct dfp_writer *w, enum dfp_table table, uint32_t index)
{
    return table == DFP_TABLE_STACK     ? w->tables->stacks.items[index].parent
           : table == DFP_TABLE_LABEL   ? w->tables->labels.items[index].parent
           : table == DFP_TABLE_PROCESS ? w->tables->processes.items[index].parent
                                        : 0;
}

static uint32_t add_text(struct dfp_writer *w, const char *text)
{
    dfp_buffer_append(&w->text, text, strlen(text) + 1);
    w->new_texts++;
    return ++w->state[DFP_TABLE_TEXT].last_file_id;
}

static inline uint32_t known_id(const struct dfp_writer *w, enum dfp_table table, uint64_t index)
{
    const dfp_u32_array *file_ids = &w->state[table].file_ids;
    return index < file_ids->len ? file_ids->items[index] : 0;
}

/* Brings an entry into the file, after any of its ancestors that are not there yet. */
static uint32_t bring_in(struct dfp_writer *w, enum dfp_table table, uint32_t index)
{
    struct table_state *state = &w->state[table];

    for (uint32_t next = index; next && !known_id(w, table, next); next = parent_of(w, table, next))
        dfp_push(&w->ancestors, next);
    while (w->ancestors.len) {
        uint32_t next = w->ancestors.items[--w->ancestors.len];
        uint32_t id =
            table == DFP_TABLE_TEXT ? add_text(w, dfp_text(w->tables, next)) : ++state->last_file_id;
        if (next >= state->file_ids.len)
            dfp_resize(&state->file_ids, (size_t)next + 1);
        state->file_ids.items[next] = id;
        if (table == DFP_TABLE_MODULE)
            dfp_push(&w->modules, next);
        else if (table != DFP_TABLE_TEXT)
            add_entry(w, table, id, next);
    }
    return known_id(w, table, index);
}

static inline uint32_t file_id(struct dfp_writer *w, enum dfp_table table, uint64_t index)
{
    uint32_t id = known_id(w, table, index);
    return id || !index ? id : bring_in(w, table, (uint32_t)index);
}

static void restate(struct dfp_writer *w, enum dfp_table table, uint32_t index)
{
    if (known_id(w, table, index))
        add_entry(w, table, known_id(w, table, index), index);
    else
        bring_in(w, table, index);
}

void dfp_writer_scope(struct dfp_writer *w, uint64_t serial, uint64_t parent, const struct dfp_scope *scope)
{
    struct dfp_scope *row = add_row(w, DFP_TABLE_SCOPE, serial, parent, scope);

    if (!(scope->flags & DFP_SCOPE_SUMMARY))
        row->calls = row->duration_ns = row->own_ns = 0;
    w->file.at.tally.scope_rows++;
}

static void add_tag(struct dfp_writer *w, uint64_t scope, uint32_t key, uint32_t value_in_file)
{
    struct dfp_tag row = {.key = file_id(w, DFP_TABLE_TEXT, key), .value = value_in_file};
    add_row(w, DFP_TABLE_TAG, 0, scope, &row);
}

void dfp_writer_tag(struct dfp_writer *w, uint64_t scope, const struct dfp_tag *tag)
{
    add_tag(w, scope, tag->key, file_id(w, DFP_TABLE_TEXT, tag->value));
}

void dfp_writer_tag_text(struct dfp_writer *w, uint64_t scope, uint32_t key, const char *value)
{
    uint32_t passing = dfp_intern(&w->passing_texts, value, strlen(value));

    if (passing > w->passing_ids.len)
        dfp_push(&w->passing_ids, add_text(w, value));
    add_tag(w, scope, key, passing ? w->passing_ids.items[passing - 1] : 0);
}

void dfp_writer_counter(struct dfp_writer *w, uint64_t scope, const struct dfp_counter *counter)
{
    add_row(w, DFP_TABLE_COUNTER, 0, scope, counter);
}

void dfp_writer_visit(struct dfp_writer *w, uint64_t scope, const struct dfp_visit *visit)
{
    add_row(w, DFP_TABLE_VISIT, 0, scope, visit);
}

void dfp_writer_bucket(struct dfp_writer *w, uint64_t scope, const struct dfp_bucket *bucket)
{
    add_row(w, DFP_TABLE_BUCKET, 0, scope, bucket);
}

void dfp_writer_sample(struct dfp_writer *w, uint32_t series, uint64_t scope, const struct dfp_sample *sample)
{
    add_row(w, DFP_TABLE_SAMPLE, series, scope, sample);
    w->file.at.tally.sample_rows++;
    w->file.at.tally.sample_weight += (uint64_t)sample->weight;
}

void dfp_writer_block(struct dfp_writer *w, uint64_t scope, const struct dfp_block *block)
{
    add_row(w, DFP_TABLE_BLOCK, 0, scope, block);
}

void dfp_writer_block_end(struct dfp_writer *w, const struct dfp_block_end *end)
{
    add_row(w, DFP_TABLE_BLOCK_END, 0, 0, end);
}

void dfp_writer_resident(struct dfp_writer *w, const struct dfp_resident *resident)
{
    add_row(w, DFP_TABLE_RESIDENT, 0, 0, resident);
}

void dfp_writer_notice(struct dfp_writer *w, const struct dfp_notice *notice)
{
    add_row(w, DFP_TABLE_NOTICE, 0, 0, notice);
}

void dfp_writer_thread(struct dfp_writer *w, uint32_t thread)
{
    restate(w, DFP_TABLE_PROCESS, w->tables->threads.items[thread].process);
    restate(w, DFP_TABLE_THREAD, thread);
}

size_t dfp_writer_pending(const struct dfp_writer *w)
{
    return w->waiting_bytes + w->text.len;
}

void dfp_writer_forget_stacks(struct dfp_writer *w)
{
    dfp_array_free(&w->state[DFP_TABLE_STACK].file_ids);
}

/* ---- The tables that are read at each flush ---- */

static void add_capture(struct dfp_writer *w)
{
    const struct dfp_capture *capture = &w->tables->capture;
    struct dfp_capture_row row = {capture->from_ns,       capture->to_ns,
                                  capture->start_unix_ns, capture->sampler,
                                  capture->sample_hz,     w->tables->default_series,
                                  w->tables->narrowed,    capture->heap_sample_bytes};

    add_row(w, DFP_TABLE_CAPTURE, 0, 0, &row);
}

static void add_stats(struct dfp_writer *w)
{
    for (int stat = 0; stat < DFP_STAT_COUNT; stat++) {
        if (w->tables->capture.stats[stat] < 0)
            continue;
        if (!w->stat_names[stat])
            w->stat_names[stat] = add_text(w, dfp_stat_names[stat]);
        struct dfp_stat_row row = {(uint64_t)w->tables->capture.stats[stat], w->stat_names[stat]};
        add_row(w, DFP_TABLE_STAT, 0, 0, &row);
    }
}

/* A source is written once a function or a frame has named its file. */
static void add_sources(struct dfp_writer *w)
{
    dfp_resize(&w->sources_written, w->tables->sources.len);
    for (uint32_t i = 0; i < w->tables->sources.len; i++) {
        if (!w->sources_written.items[i] && known_id(w, DFP_TABLE_TEXT, w->tables->sources.items[i].file)) {
            add_entry(w, DFP_TABLE_SOURCE, 0, i);
            w->sources_written.items[i] = true;
        }
    }
}

/* Adds all the rows of a table that is stated whole, and says whether this is one. */
static bool add_whole_table(struct dfp_writer *w, enum dfp_table table)
{
    switch (table) {
    case DFP_TABLE_CAPTURE:
        add_capture(w);
        return true;
    case DFP_TABLE_STAT:
        add_stats(w);
        return true;
    case DFP_TABLE_META:
    case DFP_TABLE_SERIES:
        for (uint32_t i = 0; i < dfp_schema_array(table, w->tables)->len; i++)
            add_entry(w, table, 0, i);
        return true;
    case DFP_TABLE_MODULE:
        dfp_each (module, &w->modules)
            add_entry(w, table, 0, *module);
        return true;
    default:
        return false;
    }
}

/* ---- Encoding ---- */

/* Serials, and the texts of statistics and tags, are already as the file has them. */
static void to_file_ids(void *writer, enum dfp_table table, enum dfp_table named, uint64_t *ids, size_t count)
{
    const dfp_u32_array *file_ids = &((struct dfp_writer *)writer)->state[named].file_ids;
    dfp_u32_array known = *file_ids;

    if (named == DFP_TABLE_SCOPE || table == DFP_TABLE_STAT || table == DFP_TABLE_TAG)
        return;
    for (size_t i = 0; i < count; i++) {
        if (ids[i] < known.len && known.items[ids[i]]) {
            ids[i] = known.items[ids[i]];
        } else if (ids[i]) {
            ids[i] = bring_in(writer, named, (uint32_t)ids[i]);
            known = *file_ids;
        }
    }
}

static void encode_table(struct dfp_writer *w, enum dfp_table table)
{
    struct table_state *state = &w->state[table];
    bool whole = add_whole_table(w, table);
    size_t count = state->waiting.len / dfp_row_size(table);

    if (!count)
        return;
    dfp_section_encode(&w->encoder, table, &state->waiting, &state->section);
    state->waiting.len = 0;

    if (whole && state->section.len == state->last_section.len &&
        !memcmp(state->section.data, state->last_section.data, state->section.len)) {
        state->section.len = 0;
        return;
    }
    if (whole) {
        state->last_section.len = 0;
        dfp_buffer_append(&state->last_section, state->section.data, state->section.len);
    }
    w->file.at.tally.rows += count;
}

/* A frame is never used again once it has a late name, so one that is not in the file by now never will be.
 */
static void encode_late_names(struct dfp_writer *w)
{
    for (; w->late_names_seen < w->tables->late_names.len; w->late_names_seen++)
        if (known_id(w, DFP_TABLE_FRAME, w->tables->late_names.items[w->late_names_seen].frame))
            add_entry(w, DFP_TABLE_LATE_NAME, 0, w->late_names_seen);
    encode_table(w, DFP_TABLE_LATE_NAME);
}

static void encode_text(struct dfp_writer *w)
{
    if (!w->new_texts)
        return;
    dfp_section_encode_text(&w->text, w->new_texts, &w->state[DFP_TABLE_TEXT].section);
    w->file.at.tally.rows += w->new_texts;
    w->text.len = w->new_texts = w->passing_ids.len = 0;
    dfp_interner_free(&w->passing_texts);
}

int dfp_writer_flush(struct dfp_writer *w, struct dfp_error *err)
{
    for (enum dfp_table table = DFP_TABLE_END - 1; table > DFP_TABLE_TEXT; table--) {
        if (table == DFP_TABLE_FRAME)
            encode_late_names(w);
        encode_table(w, table);
    }
    add_sources(w);
    encode_table(w, DFP_TABLE_SOURCE);
    encode_text(w);

    w->sections.len = w->waiting_bytes = 0;
    for (struct table_state *state = w->state; state < w->state + DFP_TABLE_END; state++) {
        dfp_buffer_append(&w->sections, state->section.data, state->section.len);
        state->section.len = 0;
    }
    if (!w->failure.code && w->sections.len)
        dfp_container_write_chunk(&w->file, &w->sections, &w->failure);
    if (w->failure.code)
        *err = w->failure;
    return w->failure.code;
}

int dfp_writer_finish(struct dfp_writer *w, struct dfp_error *err)
{
    if (dfp_writer_flush(w, err) == 0 && dfp_container_write_end(&w->file, &w->failure) < 0)
        *err = w->failure;
    return w->failure.code;
}

/* ---- A whole profile ---- */

enum { CHUNK_WAITING_BYTES = 2 << 20 };

/* A failure sticks, and the last flush reports it. */
static void flush_when_full(struct dfp_writer *w)
{
    struct dfp_error ignored;

    if (dfp_writer_pending(w) > CHUNK_WAITING_BYTES)
        dfp_writer_flush(w, &ignored);
}

static void write_events(struct dfp_writer *w, enum dfp_table table)
{
    for (uint32_t i = 0; i < dfp_schema_array(table, w->tables)->len; i++) {
        const char *body = table_entry(w, table, i);
        uint32_t scope = 0;
        if (dfp_schemas[table].scope_end)
            memcpy(&scope, body + dfp_schemas[table].scope_end - sizeof scope, sizeof scope);
        add_sized_row(w, table, 0, scope, body, dfp_schemas[table].body_size);
        flush_when_full(w);
    }
}

static void write_rows(struct dfp_writer *w, const struct dfp_profile *profile)
{
    for (uint32_t i = 1; i < profile->scopes.len; i++) {
        dfp_writer_scope(w, i, profile->scopes.items[i].parent, &profile->scopes.items[i]);
        flush_when_full(w);
    }
    dfp_each (tag, &profile->tags) {
        dfp_writer_tag(w, tag->scope, tag);
        flush_when_full(w);
    }
    write_events(w, DFP_TABLE_COUNTER);
    write_events(w, DFP_TABLE_VISIT);
    write_events(w, DFP_TABLE_BUCKET);
    for (uint32_t i = 0; i < profile->series.len; i++) {
        dfp_each (sample, &profile->series.items[i].samples) {
            dfp_writer_sample(w, i, sample->scope, sample);
            flush_when_full(w);
        }
    }
    write_events(w, DFP_TABLE_GOROUTINE_TRANSITION);
    write_events(w, DFP_TABLE_PROCESSOR_TRANSITION);
    write_events(w, DFP_TABLE_GO_METRIC);
    write_events(w, DFP_TABLE_BLOCK);
    write_events(w, DFP_TABLE_RESIDENT);
}

int dfp_artifact_write(int fd, const char *name, const struct dfp_profile *profile, struct dfp_error *err)
{
    if (profile->capture.to_ns > DFP_TIME_LIMIT_NS)
        return dfp_fail(err, -E2BIG, "check the times in the input",
                        "cannot write %s: a .dfprofile covers at most 73 years", name);

    /* Scopes get new serials here, so the file can no longer be joined to the other pieces of its capture. */
    struct dfp_profile unjoinable = *profile;
    unjoinable.meta = (__typeof__(profile->meta)){0};
    dfp_each (meta, &profile->meta)
        if (meta->custom || strcmp(dfp_text(profile, meta->key), "piece") != 0)
            dfp_push(&unjoinable.meta, *meta);
    unjoinable.series = (__typeof__(profile->series)){0};
    dfp_each (series, &profile->series)
        dfp_push(&unjoinable.series, *series);
    dfp_heap_remove_series(&unjoinable);

    struct dfp_writer *w = dfp_writer_open(fd, name, &unjoinable);
    static const enum dfp_table kept_whole[] = {DFP_TABLE_MODULE, DFP_TABLE_PROCESS, DFP_TABLE_THREAD};
    for (size_t i = 0; i < DFP_COUNT(kept_whole); i++)
        for (uint32_t index = 1; index < dfp_schema_array(kept_whole[i], profile)->len; index++)
            bring_in(w, kept_whole[i], index);
    write_events(w, DFP_TABLE_NOTICE);
    dfp_writer_flush(w, err);
    write_rows(w, &unjoinable);

    int rc = profile->capture.complete ? dfp_writer_finish(w, err) : dfp_writer_flush(w, err);
    dfp_writer_close(w);
    dfp_array_free(&unjoinable.meta);
    dfp_array_free(&unjoinable.series);
    return rc;
}
