/* A row is a varint with a bit for each column that differs from the row above, and then each of those: a
 * byte for its kind, and its number or its text. */
#include "sql/pending.h"

#include <string.h>

static bool is_as_above(const struct dfp_pending_rows *rows, const struct dfp_sql_value *value,
                        const struct dfp_sql_value *above)
{
    if (value->kind != above->kind)
        return false;
    return value->kind == DFP_SQL_TEXT ? !strcmp(value->text, (const char *)rows->bytes.data + above->number)
                                       : value->kind == DFP_SQL_NULL || value->number == above->number;
}

void dfp_pending_add(struct dfp_pending_rows *rows, const struct dfp_sql_value *values, size_t count)
{
    uint64_t changed = 0;

    for (size_t i = 0; i < count; i++)
        changed |= (uint64_t)!is_as_above(rows, &values[i], &rows->last[i]) << i;
    dfp_buffer_varint(&rows->bytes, changed);
    for (; changed; changed &= changed - 1) {
        const struct dfp_sql_value *value = &values[__builtin_ctzll(changed)];
        struct dfp_sql_value *last = &rows->last[value - values];
        *last = *value;
        dfp_buffer_varint(&rows->bytes, value->kind);
        if (value->kind == DFP_SQL_TEXT) {
            last->number = (int64_t)rows->bytes.len;
            dfp_buffer_append(&rows->bytes, value->text, strlen(value->text) + 1);
        } else {
            dfp_buffer_varint(&rows->bytes, (uint64_t)value->number);
        }
    }
}

void dfp_pending_free(struct dfp_pending_rows *rows)
{
    dfp_buffer_free(&rows->bytes);
    *rows = (struct dfp_pending_rows){0};
}

/* ---- The virtual table ---- */

struct table {
    sqlite3_vtab base;
    struct dfp_pending_rows *rows;
};

struct cursor {
    sqlite3_vtab_cursor base;
    const uint8_t *next, *end;
    int64_t row; /* from 1, as a stored table's rowid; 0 past the end */
    struct dfp_sql_value values[DFP_SQL_MOST_COLUMNS];
};

/* The words are the module's name, the database's and the table's. */
static int connect_table(sqlite3 *db, void *tables, int count, const char *const *words, sqlite3_vtab **made,
                         char **message)
{
    (void)count, (void)message;
    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT; i++) {
        if (strcmp(words[2], dfp_sql_tables[i]->name) != 0)
            continue;
        char *schema = dfp_format("CREATE TABLE x (%s, profile_id BIGINT)", dfp_sql_tables[i]->columns);
        int status = sqlite3_declare_vtab(db, schema);
        free(schema);
        if (status == SQLITE_OK) {
            struct table *table = dfp_alloc(1, sizeof *table);
            table->rows = (struct dfp_pending_rows *)tables + i;
            *made = &table->base;
        }
        return status;
    }
    return SQLITE_ERROR;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

/* There is only the whole scan. SQLite takes a stored table to have about as many rows. */
static int plan(sqlite3_vtab *table, sqlite3_index_info *index)
{
    ((struct table *)table)->rows->planned = true;
    index->estimatedRows = 1 << 20;
    index->estimatedCost = 1 << 20;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
    (void)table;
    *made = dfp_alloc(1, sizeof(struct cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

static inline uint64_t take_varint(const uint8_t **at)
{
    uint64_t number = 0;

    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    const uint8_t *at = cursor->next;

    cursor->row = at == cursor->end ? 0 : cursor->row + 1;
    for (uint64_t changed = cursor->row ? take_varint(&at) : 0; changed; changed &= changed - 1) {
        struct dfp_sql_value *value = &cursor->values[__builtin_ctzll(changed)];
        value->kind = *at++;
        if (value->kind == DFP_SQL_TEXT) {
            value->text = (const char *)at;
            at += strlen(value->text) + 1;
        } else {
            value->number = (int64_t)take_varint(&at);
        }
    }
    cursor->next = at;
    return SQLITE_OK;
}

static int first_row(sqlite3_vtab_cursor *base, int index, const char *index_name, int count,
                     sqlite3_value **arguments)
{
    const struct dfp_buffer *bytes = &((struct table *)base->pVtab)->rows->bytes;

    (void)index, (void)index_name, (void)count, (void)arguments;
    *(struct cursor *)base = (struct cursor){
        .base = *base, .next = bytes->data, .end = bytes->len ? bytes->data + bytes->len : bytes->data};
    return next_row(base);
}

static int is_past_end(sqlite3_vtab_cursor *cursor)
{
    return !((struct cursor *)cursor)->row;
}

static int give_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    const struct dfp_sql_value *value = &((struct cursor *)cursor)->values[column];

    if (value->kind == DFP_SQL_TEXT)
        sqlite3_result_text(context, value->text, -1, SQLITE_STATIC);
    else if (value->kind != DFP_SQL_NULL)
        sqlite3_result_int64(context, value->number);
    return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
    *rowid = ((struct cursor *)cursor)->row;
    return SQLITE_OK;
}

int dfp_pending_register(sqlite3 *db, struct dfp_pending_rows *tables)
{
    static const sqlite3_module module = {.xCreate = connect_table,
                                          .xConnect = connect_table,
                                          .xBestIndex = plan,
                                          .xDisconnect = disconnect_table,
                                          .xDestroy = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = first_row,
                                          .xNext = next_row,
                                          .xEof = is_past_end,
                                          .xColumn = give_column,
                                          .xRowid = give_rowid};

    return sqlite3_create_module(db, "pending", &module, tables);
}
