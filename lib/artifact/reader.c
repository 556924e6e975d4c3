/* A section is decoded into rows whose every field has been checked against the schema, and those then go to
 * the profile. Ids in the file are indexes in the profile, except those of text, stacks and scopes. */
#include "artifact/reader.h"

#include "artifact/column.h"
#include "artifact/container.h"
#include "artifact/serials.h"
#include "artifact/summing.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/heap.h"
#include "profile/totals.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>

enum { DEPTH_LIMIT = 1 << 16, SERIES_LIMIT = 1 << 10, META_LIMIT = 1 << 12 };

/* Rows are decoded this many at a time, so that they stay in the first-level cache from column to column. */
enum { BLOCK_ROWS = DFP_SUMMED_AT_ONCE };

enum { MANY_SAMPLES = 1 << 12, MOST_SAMPLES_EXPECTED = 1000000 };

#define MISFIT_COLUMN "has a column that does not hold its rows"

struct reader {
    struct dfp_container_reader file;
    struct dfp_profile *profile;
    struct dfp_error *err;
    dfp_u32_array texts, stacks; /* the profile's id for each of the file's, which may repeat itself */
    struct dfp_serials serials;
    uint64_t latest_ns; /* of any sample or scope */
    bool head_only;     /* the tables after the metadata are passed over */
    bool sums;
    struct dfp_summer summer;

    enum dfp_table table; /* the section being read */
    size_t count, row_size;
    struct dfp_buffer rows;
    struct dfp_column_decoder columns[DFP_MOST_COLUMNS];
};

static struct dfp_row *row_at(const struct reader *r, size_t i)
{
    return (struct dfp_row *)(r->rows.data + i * r->row_size);
}

#define each_row(row, r)                                                                                     \
    for (struct dfp_row *row = row_at(r, 0), *end_ = row_at(r, (r)->count); row < end_;                      \
         row = (struct dfp_row *)((char *)row + (r)->row_size))

static int refuse(const struct reader *r, const char *fault)
{
    return dfp_fail(r->err, -EBADMSG, NULL, "the %s table %s", dfp_schemas[r->table].name, fault);
}

/* ---- Bytes to checked rows ---- */

static int read_text(struct reader *r, struct dfp_cursor *in, size_t count)
{
    uint64_t encoding;
    struct dfp_cursor bytes = dfp_column_next(in, &encoding);

    for (size_t i = 0; i < count && !bytes.bad; i++) {
        const char *text = dfp_cursor_text(&bytes);
        uint32_t id = dfp_profile_text(r->profile, text);
        if (strcmp(dfp_text(r->profile, id), text) != 0)
            return refuse(r, "holds a string that is not UTF-8");
        dfp_push(&r->texts, id);
    }
    bool sound = encoding == DFP_ENCODING_TEXT && !bytes.bad && !dfp_cursor_left(&bytes);
    return sound ? 0 : refuse(r, "does not hold its strings");
}

/* Gives the count of references that name a row, up to the first that does not. */
static size_t to_ids(struct reader *r, enum dfp_table named, const uint64_t *numbers, uint64_t *ids,
                     size_t count)
{
    size_t i = 0;

    if (named == DFP_TABLE_SCOPE) {
        bool optional = r->table == DFP_TABLE_SAMPLE || r->table == DFP_TABLE_BLOCK;
        for (; i < count; i++)
            if (!(ids[i] = numbers[i] ? *dfp_serials_slot(&r->serials, numbers[i]) : 0) &&
                (numbers[i] || !optional))
                break;
    } else if (named == DFP_TABLE_TEXT || named == DFP_TABLE_STACK) {
        const dfp_u32_array known = named == DFP_TABLE_TEXT ? r->texts : r->stacks;
        for (; i < count && numbers[i] < known.len; i++)
            ids[i] = known.items[numbers[i]];
    } else {
        for (uint32_t len = dfp_schema_array(named, r->profile)->len; i < count && numbers[i] < len; i++)
            ids[i] = numbers[i];
    }
    return i;
}

/* Turns a column's numbers into the values of its fields, in the rows from `first`. Gives the count of those
 * that are in range, up to the first that is not. */
static size_t to_values(struct reader *r, const struct dfp_column *column, size_t first,
                        const uint64_t *numbers, uint64_t *values, size_t count)
{
    uint64_t limit = column->limit;
    size_t i = 0;

    switch (column->kind) {
    case DFP_COLUMN_NUMBER:
        for (; i < count && numbers[i] <= limit; i++)
            values[i] = numbers[i];
        break;
    case DFP_COLUMN_SIGNED:
        for (; i < count && (column->width == sizeof(int64_t) || numbers[i] <= UINT32_MAX); i++)
            values[i] = dfp_unzigzag(numbers[i]);
        break;
    case DFP_COLUMN_FLAGS:
        for (; i < count; i++)
            values[i] = numbers[i] & limit;
        break;
    case DFP_COLUMN_LENGTH:
        for (; i < count && numbers[i] <= limit; i++)
            if ((values[i] = numbers[i] + dfp_field_get(row_at(r, first + i), column - 1)) > limit)
                break;
        break;
    case DFP_COLUMN_PARENT:
        for (; i < count && numbers[i] < row_at(r, first + i)->id; i++)
            values[i] = numbers[i] ? row_at(r, first + i)->id - numbers[i] : 0;
        break;
    case DFP_COLUMN_REFERENCE:
        return to_ids(r, (enum dfp_table)limit, numbers, values, count);
    }
    return i;
}

/* Fills a column's fields in some rows. `numbers` holds those of the column to its left, and gets its own. */
static int read_column(struct reader *r, size_t place, size_t first, uint64_t *numbers, size_t count)
{
    const struct dfp_column *column = &dfp_schemas[r->table].columns[place];
    struct dfp_column_decoder *decoder = &r->columns[place];
    bool same = decoder->encoding == DFP_ENCODING_CONSTANT && column->kind != DFP_COLUMN_LENGTH &&
                column->kind != DFP_COLUMN_PARENT;
    size_t distinct = same ? 1 : count;
    uint64_t values[BLOCK_ROWS];

    dfp_column_decode(decoder, numbers, count);
    if (decoder->bytes.bad)
        return refuse(r, MISFIT_COLUMN);
    size_t sound = to_values(r, column, first, numbers, values, distinct);
    if (sound < distinct)
        return dfp_fail(r->err, -EBADMSG, NULL, "%s.%s is %" PRIu64 ", which %s", dfp_schemas[r->table].name,
                        column->name, numbers[sound],
                        column->kind == DFP_COLUMN_REFERENCE ? "names no row" : "is out of range");
    if (!same || values[0] || column->offset < sizeof(struct dfp_row))
        dfp_fields_set(row_at(r, first), r->row_size, column, values, !same, count);
    return 0;
}

/* Reads the section's next r->count rows. */
static int read_rows(struct reader *r)
{
    const struct dfp_schema *schema = &dfp_schemas[r->table];
    uint64_t next_id = r->table == DFP_TABLE_STACK ? r->stacks.len
                       : schema->place             ? dfp_schema_array(r->table, r->profile)->len
                                                   : 0;
    int rc = 0;

    dfp_buffer_room(&r->rows, r->count * r->row_size);
    for (size_t first = 0; first < r->count && rc == 0; first += BLOCK_ROWS) {
        size_t count = DFP_MIN(r->count - first, BLOCK_ROWS);
        uint64_t numbers[BLOCK_ROWS] = {0};
        memset(row_at(r, first), 0, count * r->row_size);
        for (size_t i = 0; next_id && i < count; i++)
            row_at(r, first + i)->id = next_id + first + i;
        for (size_t i = 0; i < schema->column_count && rc == 0; i++)
            rc = read_column(r, i, first, numbers, count);
    }
    return rc;
}

/* ---- Rows to the profile ---- */

/* Replaces the entry at `index`, or appends it. */
static void *put_entry(struct reader *r, size_t index, const struct dfp_row *row)
{
    struct dfp_any_array *array = dfp_schema_array(r->table, r->profile);
    size_t size = dfp_schemas[r->table].body_size;

    if (index >= array->cap)
        array->items = dfp_array_grow(array->items, &array->cap, index + 1, size);
    array->len += index == array->len;
    return memcpy(array->items + index * size, row->body, size);
}

static void *append_entry(struct reader *r, const struct dfp_row *row)
{
    return put_entry(r, dfp_schema_array(r->table, r->profile)->len, row);
}

static int take_capture(struct reader *r)
{
    const struct dfp_capture_row *row = (const void *)row_at(r, r->count - 1)->body;
    struct dfp_capture *capture = &r->profile->capture;

    capture->sampler = row->sampler;
    capture->sample_hz = row->sample_hz;
    capture->start_unix_ns = DFP_MAX(row->start_unix_ns, DFP_UNMEASURED);
    capture->from_ns = row->from_ns;
    capture->to_ns = row->to_ns;
    capture->heap_sample_bytes = row->heap_sample_bytes;
    r->profile->default_series = row->default_series;
    r->profile->narrowed = row->narrowed;
    return 0;
}

static int take_stats(struct reader *r)
{
    each_row (row, r) {
        const struct dfp_stat_row *stat = (const void *)row->body;
        for (int i = 0; i < DFP_STAT_COUNT; i++)
            if (!strcmp(dfp_text(r->profile, stat->name), dfp_stat_names[i]))
                r->profile->capture.stats[i] = (int64_t)stat->value;
    }
    return 0;
}

static int take_whole_table(struct reader *r, size_t first, size_t limit)
{
    if (r->count > limit)
        return refuse(r, "has more rows than the format allows");
    for (size_t i = 0; i < r->count; i++)
        put_entry(r, first + i, row_at(r, i));
    return 0;
}

static int take_series(struct reader *r)
{
    for (size_t i = 0; i < r->count; i++) {
        struct dfp_series *series = (void *)row_at(r, i)->body;
        series->total = DFP_MAX(series->total, DFP_UNMEASURED);
        if (i < r->profile->series.len)
            series->samples = r->profile->series.items[i].samples;
    }
    return take_whole_table(r, 0, SERIES_LIMIT);
}

static int take_stacks(struct reader *r)
{
    each_row (row, r) {
        const struct dfp_stack *stack = (const void *)row->body;
        dfp_push(&r->stacks, dfp_profile_stack(r->profile, r->stacks.items[stack->parent], stack->frame));
    }
    return 0;
}

static int take_late_names(struct reader *r)
{
    each_row (row, r) {
        const struct dfp_late_name *late = (const void *)row->body;
        if (!late->frame || !late->replacement)
            return refuse(r, "names no frame");
        r->profile->frames.items[late->frame] = r->profile->frames.items[late->replacement];
    }
    return 0;
}

static int take_numbered(struct reader *r)
{
    each_row (row, r) {
        if (!row->id || row->id > dfp_schema_array(r->table, r->profile)->len)
            return refuse(r, "skips an id");
        put_entry(r, row->id, row);
    }
    return 0;
}

/* A scope's row may come before its parent's, so all get their places first. */
static int take_scopes(struct reader *r)
{
    each_row (row, r) {
        uint32_t *slot = dfp_serials_slot(&r->serials, row->id);
        *slot = *slot ? *slot : r->profile->scopes.len;
        row->id = *slot;
        const struct dfp_scope *scope = put_entry(r, *slot, row);
        if (scope->own_ns > scope->duration_ns)
            return refuse(r, "has a summary whose own time exceeds its duration");
        r->latest_ns = DFP_MAX(r->latest_ns, scope->end_ns);
        if (scope->flags & DFP_SCOPE_CROSSED)
            r->summer.crossed_to_ns = DFP_MAX(r->summer.crossed_to_ns, scope->end_ns);
    }
    each_row (row, r) {
        uint32_t parent = row->scope ? *dfp_serials_slot(&r->serials, row->scope) : 0;
        if (row->scope && !parent)
            return refuse(r, "names a parent that has no row");
        r->profile->scopes.items[row->id].parent = parent;
    }
    r->file.at.tally.scope_rows += r->count;
    return 0;
}

/* Takes the rows from `first` that are of one series, and gives the place after them. */
static size_t take_run(struct reader *r, struct dfp_series *series, size_t first)
{
    uint64_t id = row_at(r, first)->id, weight = 0, latest_ns = r->latest_ns;
    uint32_t had = series->samples.len;
    size_t end = first;

    /* Room that is never used costs nothing, while growing in small steps copies. */
    if (had >= MANY_SAMPLES)
        dfp_reserve(&series->samples, DFP_MIN(r->file.file.len / 3, MOST_SAMPLES_EXPECTED));
    dfp_reserve(&series->samples, had + r->count - first);
    for (struct dfp_sample *sample = series->samples.items + had; end < r->count && row_at(r, end)->id == id;
         end++, sample++) {
        const struct dfp_row *row = row_at(r, end);
        memcpy(sample, row->body, sizeof *sample);
        sample->scope = (uint32_t)row->scope;
        weight += (uint64_t)sample->weight;
        latest_ns = DFP_MAX(latest_ns, sample->time_ns);
    }
    series->samples.len += (uint32_t)(end - first);
    r->file.at.tally.sample_weight += weight;
    r->latest_ns = latest_ns;
    if (r->sums && dfp_may_sum(r->profile, series))
        dfp_sum_samples(&r->summer, r->profile, series, had);
    return end;
}

static int take_samples(struct reader *r)
{
    for (size_t i = 0; i < r->count; i = take_run(r, &r->profile->series.items[row_at(r, i)->id], i))
        if (row_at(r, i)->id >= r->profile->series.len)
            return refuse(r, "names a series that has no row");
    r->file.at.tally.sample_rows += r->count;
    return 0;
}

static int take_rows(struct reader *r)
{
    switch (r->table) {
    case DFP_TABLE_CAPTURE:
        return take_capture(r);
    case DFP_TABLE_STAT:
        return take_stats(r);
    case DFP_TABLE_META:
        return take_whole_table(r, 0, META_LIMIT);
    case DFP_TABLE_SERIES:
        return take_series(r);
    case DFP_TABLE_MODULE:
        return take_whole_table(r, 1, SIZE_MAX);
    case DFP_TABLE_STACK:
        return take_stacks(r);
    case DFP_TABLE_LATE_NAME:
        return take_late_names(r);
    case DFP_TABLE_PROCESS:
    case DFP_TABLE_THREAD:
        return take_numbered(r);
    case DFP_TABLE_SCOPE:
        return take_scopes(r);
    case DFP_TABLE_SAMPLE:
        return take_samples(r);
    default:
        each_row (row, r) {
            char *entry = append_entry(r, row);
            if (dfp_schemas[r->table].scope_end)
                memcpy(entry + dfp_schemas[r->table].scope_end - sizeof(uint32_t), &row->scope,
                       sizeof(uint32_t));
        }
        return 0;
    }
}

/* Samples, which are most of a file, are taken a block at a time. Other rows may need their whole section. */
static int read_table(struct reader *r, struct dfp_cursor *in, size_t rows, size_t stored_columns)
{
    size_t columns = dfp_schemas[r->table].column_count;
    int rc = 0;

    r->row_size = dfp_row_size(r->table);
    for (size_t i = 0; i < columns; i++)
        r->columns[i] = i < stored_columns ? dfp_column_open(in) : (struct dfp_column_decoder){0};
    for (; rows && rc >= 0; rows -= r->count) {
        r->count = r->table == DFP_TABLE_SAMPLE ? DFP_MIN(rows, BLOCK_ROWS) : rows;
        rc = read_rows(r);
        for (size_t i = 0; i < columns && rc >= 0 && r->count == rows; i++)
            rc = dfp_cursor_left(&r->columns[i].bytes) ? refuse(r, MISFIT_COLUMN) : 0;
        rc = rc < 0 ? rc : take_rows(r);
    }
    return rc;
}

static int read_section(struct reader *r, struct dfp_cursor *in)
{
    uint64_t table = dfp_cursor_varint(in), rows = dfp_cursor_varint(in), columns = dfp_cursor_varint(in);
    struct dfp_cursor body = *in;

    for (uint64_t i = 0, encoding; i < columns && !in->bad; i++)
        dfp_column_next(in, &encoding);
    if (in->bad || !columns)
        return dfp_fail(r->err, -EBADMSG, NULL, "a section does not fit its chunk");
    int rc = dfp_container_admit_rows(&r->file, rows, r->err);
    if (rc < 0 || !rows || !table || table >= DFP_TABLE_END)
        return rc;
    if (r->head_only && table > DFP_TABLE_META)
        return 0;
    r->table = (enum dfp_table)table;
    return table == DFP_TABLE_TEXT ? read_text(r, &body, rows) : read_table(r, &body, rows, columns);
}

/* ---- The file as a whole ---- */

/* Whatever had not ended when the file did lasts to its end. */
static void close_lifetimes(struct dfp_profile *p)
{
    uint64_t running_to_ns = p->capture.sampler == DFP_SAMPLER_IMPORTED ? 0 : p->capture.to_ns;

    dfp_each_row (process, &p->processes)
        process->end_ns = DFP_MAX(process->start_ns, process->end_ns ? process->end_ns : running_to_ns);
    dfp_each_row (thread, &p->threads)
        thread->end_ns = DFP_MAX(thread->start_ns, thread->end_ns ? thread->end_ns : running_to_ns);
}

static int check_depth(struct reader *r, enum dfp_table table, size_t parent_offset)
{
    const struct dfp_any_array *array = dfp_schema_array(table, r->profile);
    uint32_t *depth = dfp_alloc(array->len, sizeof *depth), deepest = 0;

    for (uint32_t i = 1, parent; i < array->len; i++) {
        memcpy(&parent, array->items + i * dfp_schemas[table].body_size + parent_offset, sizeof parent);
        depth[i] = depth[parent] + 1;
        deepest = DFP_MAX(deepest, depth[i]);
    }
    free(depth);
    r->table = table;
    return deepest > DEPTH_LIMIT ? refuse(r, "nests more than 65,536 deep") : 0;
}

static int check_series(struct reader *r)
{
    r->table = DFP_TABLE_SERIES;
    if (r->profile->default_series && r->profile->default_series >= r->profile->series.len)
        return refuse(r, "lacks the default series");
    dfp_each (series, &r->profile->series)
        if (series->flags & DFP_SERIES_INTERVAL)
            dfp_each (sample, &series->samples)
                if ((uint64_t)sample->weight > DFP_TIME_LIMIT_NS - sample->time_ns)
                    return refuse(r, "has an interval whose length is out of range");
    return 0;
}

static int conclude(struct reader *r, struct dfp_part *part)
{
    struct dfp_capture *capture = &r->profile->capture;
    uint64_t flushed_ns = capture->to_ns;

    capture->complete = r->file.ended;
    dfp_serials_order_scopes(&r->serials, r->profile, &part->serials);
    capture->to_ns = DFP_MAX(capture->to_ns, r->latest_ns);
    dfp_heap_settle(r->profile, flushed_ns);
    close_lifetimes(r->profile);
    if (check_depth(r, DFP_TABLE_STACK, offsetof(struct dfp_stack, parent)) < 0 ||
        check_depth(r, DFP_TABLE_LABEL, offsetof(struct dfp_label, parent)) < 0 ||
        check_depth(r, DFP_TABLE_SCOPE, offsetof(struct dfp_scope, parent)) < 0 || check_series(r) < 0)
        return r->err->code;
    return dfp_profile_check_sums(r->profile, r->err);
}

bool dfp_artifact_detect(const void *data, size_t len)
{
    return len && !memcmp(data, DFP_ARTIFACT_MAGIC, DFP_MIN(len, DFP_ARTIFACT_MAGIC_BYTES));
}

static int read_bytes(const void *data, size_t len, const char *name, bool head_only, struct dfp_part *part,
                      struct dfp_artifact_extent *extent, struct dfp_error *err)
{
    struct reader r = {.file.file = {.data = data, .len = len},
                       .profile = &part->profile,
                       .err = err,
                       .head_only = head_only,
                       .sums = part->sums};
    struct dfp_cursor sections;
    uint64_t chunks = 0;
    int rc = 0;

    if (r.sums)
        dfp_summer_init(&r.summer, len);
    dfp_push(&r.texts, 0);
    dfp_push(&r.stacks, 0);
    for (; rc >= 0 && (rc = dfp_container_next(&r.file, &sections, err)) > 0; chunks++)
        while (rc >= 0 && dfp_cursor_left(&sections))
            rc = read_section(&r, &sections);
    if (rc == 0)
        rc = conclude(&r, part);
    if (rc == -EBADMSG)
        dfp_fail(err, rc, err->remedy ? err->remedy : "copy or record it again",
                 "%s is damaged at offset %" PRIu64 ": %s", name, r.file.chunk_offset, err->cause);
    else if (rc < 0)
        dfp_fail(err, rc, err->remedy, "cannot read %s: %s", name, err->cause);
    if (extent)
        *extent = (struct dfp_artifact_extent){chunks, r.file.at.offset};

    dfp_container_reader_deinit(&r.file);
    dfp_serials_free(&r.serials);
    dfp_array_free(&r.texts);
    dfp_array_free(&r.stacks);
    dfp_summer_deinit(&r.summer);
    dfp_buffer_free(&r.rows);
    return rc;
}

int dfp_artifact_read(const void *data, size_t len, const char *name, struct dfp_part *part,
                      struct dfp_artifact_extent *extent, struct dfp_error *err)
{
    return read_bytes(data, len, name, false, part, extent, err);
}

int dfp_artifact_peek(const char *path, struct dfp_profile *profile, struct dfp_error *err)
{
    struct dfp_buffer head = {0};
    struct dfp_part part = {.profile = *profile};

    dfp_container_read_head(path, &head);
    int rc = read_bytes(head.data, head.len, path, true, &part, NULL, err);
    *profile = part.profile;
    dfp_array_free(&part.serials);
    dfp_buffer_free(&head);
    return rc;
}

bool dfp_artifact_await_writer(int fd, uint64_t deadline_ns)
{
    const struct timespec pause = dfp_timespec(10 * DFP_MS);

    while (!dfp_container_has_end(fd)) {
        if (flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            flock(fd, LOCK_UN);
            return false;
        }
        if (dfp_now_ns() >= deadline_ns)
            return true;
        nanosleep(&pause, NULL);
    }
    return false;
}
