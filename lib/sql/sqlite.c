/* The embedded engine. */
#include "sql/engine.h"

#include "base/map.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <sqlite3.h>
#include <string.h>

enum { KEPT_ANSWERS = 100000 };

struct answer {
    sqlite3_value *value;
};

/* SQLite has no macros, so each is a function that runs a statement of its own. */
struct macro {
    const struct dfp_sql_definition *definition;
    sqlite3_stmt *statement;
    struct dfp_map known; /* from an id to its place in `answers`, plus 1; for one statement of the user's */
    DFP_ARRAY(struct answer) answers;
};

struct sqlite_engine {
    struct dfp_sql_engine engine;
    sqlite3 *db;
    DFP_ARRAY(struct macro) macros;
};

static int fail(sqlite3 *db, struct dfp_error *err)
{
    const char *message = sqlite3_errmsg(db);
    const char *remedy = sqlite3_errcode(db) != SQLITE_ERROR ? NULL
                         : !strncmp(message, "no such table", 13) || !strncmp(message, "no such column", 14)
                             ? "'.tables' and '.schema TABLE' show what there is"
                         : !strncmp(message, "no such function", 16) ||
                                 !strncmp(message, "unrecognized", 12) || strstr(message, "syntax error")
                             ? "if this is DuckDB's SQL, add --engine duckdb"
                             : NULL;
    return dfp_fail(err, -EINVAL, remedy, "%s", message);
}

static int run_script(sqlite3 *db, const char *script, struct dfp_error *err)
{
    return sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(db, err);
}

/* ---- Rows in ---- */

/* Starting and ending a statement costs as much as storing a row, so each one stores many. */
enum { BATCH_ROWS = 32 };

struct inserter {
    struct dfp_sql_rows rows;
    sqlite3 *db;
    const char *table;
    size_t columns;
    DFP_ARRAY(struct dfp_sql_value) batch; /* a text's `number` is its place in `texts` */
    struct dfp_buffer texts;
    sqlite3_stmt *statement;
    int status;
};

static int prepare_insert(struct inserter *in)
{
    struct dfp_buffer text = {0};

    dfp_buffer_printf(&text, "INSERT OR FAIL INTO main.%s VALUES (?", in->table);
    for (size_t i = 1; i < in->batch.len; i++)
        dfp_buffer_printf(&text, i % in->columns ? ", ?" : "), (?");
    dfp_buffer_printf(&text, ")");
    sqlite3_finalize(in->statement);
    int status = sqlite3_prepare_v2(in->db, dfp_buffer_text(&text), -1, &in->statement, NULL);
    dfp_buffer_free(&text);
    return status;
}

static void insert_batch(struct inserter *in)
{
    int count = (int)in->batch.len;

    if (in->status == SQLITE_OK && (!in->statement || sqlite3_bind_parameter_count(in->statement) != count))
        in->status = prepare_insert(in);
    for (int i = 0; i < count && in->status == SQLITE_OK; i++) {
        const struct dfp_sql_value *value = &in->batch.items[i];
        if (value->kind == DFP_SQL_NULL)
            sqlite3_bind_null(in->statement, i + 1);
        else if (value->kind == DFP_SQL_TEXT)
            sqlite3_bind_text(in->statement, i + 1, (char *)in->texts.data + value->number, -1,
                              SQLITE_STATIC);
        else
            sqlite3_bind_int64(in->statement, i + 1, value->number);
    }
    if (in->status == SQLITE_OK) {
        sqlite3_step(in->statement);
        in->status = sqlite3_reset(in->statement);
    }
    in->batch.len = 0;
    in->texts.len = 0;
}

static void insert_row(struct dfp_sql_rows *rows, const struct dfp_sql_value *values, size_t count)
{
    struct inserter *in = (struct inserter *)rows;

    in->columns = count;
    for (size_t i = 0; i < count; i++) {
        dfp_push(&in->batch, values[i]);
        if (values[i].kind == DFP_SQL_TEXT) {
            dfp_last(&in->batch)->number = (int64_t)in->texts.len;
            dfp_buffer_append(&in->texts, values[i].text, strlen(values[i].text) + 1);
        }
    }
    if (in->batch.len == BATCH_ROWS * count)
        insert_batch(in);
}

static int add_table(struct dfp_sql_engine *engine, const struct dfp_sql_source *source, unsigned table,
                     struct dfp_error *err)
{
    sqlite3 *db = ((struct sqlite_engine *)engine)->db;
    struct inserter in = {.rows = {source, insert_row}, .db = db, .table = dfp_sql_tables[table]->name};
    int rc = run_script(db, "SAVEPOINT adding", err);

    if (rc < 0)
        return rc;
    dfp_sql_tables[table]->fill(&in.rows, &source->profile);
    if (in.batch.len)
        insert_batch(&in);
    rc = in.status == SQLITE_OK ? 0 : fail(db, err);
    sqlite3_finalize(in.statement);
    dfp_array_free(&in.batch);
    dfp_buffer_free(&in.texts);
    return rc < 0 ? rc : run_script(db, "RELEASE adding", err);
}

/* ---- Rows out ---- */

/* Appends the cell's text and a NUL. */
static struct dfp_sql_cell read_cell(sqlite3_stmt *statement, int column, struct dfp_buffer *texts)
{
    int type = sqlite3_column_type(statement, column);
    bool number = type == SQLITE_INTEGER ||
                  (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column)));
    const char *text = (const char *)sqlite3_column_text(statement, column);

    dfp_text_repair(texts, text ? text : "", (size_t)sqlite3_column_bytes(statement, column));
    dfp_buffer_append(texts, "", 1);
    return (struct dfp_sql_cell){.kind = type == SQLITE_NULL ? DFP_CELL_NULL
                                         : number            ? DFP_CELL_NUMBER
                                                             : DFP_CELL_TEXT};
}

static struct dfp_sql_cell read_name(sqlite3_stmt *statement, int column, struct dfp_buffer *texts)
{
    const char *name = sqlite3_column_name(statement, column);

    dfp_text_repair(texts, name, strlen(name));
    dfp_buffer_append(texts, "", 1);
    return (struct dfp_sql_cell){.kind = DFP_CELL_TEXT};
}

static void send_row(sqlite3_stmt *statement,
                     struct dfp_sql_cell (*read)(sqlite3_stmt *, int, struct dfp_buffer *),
                     struct dfp_sql_results *results)
{
    int count = sqlite3_column_count(statement);
    struct dfp_sql_cell *cells = dfp_alloc((size_t)count, sizeof *cells);
    struct dfp_buffer texts = {0};

    for (int i = 0; i < count; i++)
        cells[i] = read(statement, i, &texts);
    for (int i = 0; i < count; i++)
        cells[i].text = i ? strchr(cells[i - 1].text, 0) + 1 : (const char *)texts.data;
    results->row(results, cells, (size_t)count);
    dfp_buffer_free(&texts);
    free(cells);
}

static void forget_answers(struct sqlite_engine *sqlite)
{
    dfp_each (macro, &sqlite->macros) {
        dfp_each (answer, &macro->answers)
            sqlite3_value_free(answer->value);
        dfp_array_free(&macro->answers);
        dfp_map_free(&macro->known);
    }
}

static int execute(struct dfp_sql_engine *engine, const char *text, struct dfp_sql_results *results,
                   struct dfp_error *err)
{
    sqlite3 *db = ((struct sqlite_engine *)engine)->db;
    sqlite3_stmt *statement;

    if (sqlite3_prepare_v2(db, text, -1, &statement, NULL) != SQLITE_OK)
        return fail(db, err);
    if (!statement) /* only a comment */
        return 0;
    int status = sqlite3_step(statement);
    bool wanted =
        results && sqlite3_column_count(statement) && (status == SQLITE_ROW || status == SQLITE_DONE);
    if (wanted)
        send_row(statement, read_name, results);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement))
        if (wanted)
            send_row(statement, read_cell, results);
    int rc = status == SQLITE_DONE ? 0 : fail(db, err);
    sqlite3_finalize(statement);
    forget_answers((struct sqlite_engine *)engine);
    return rc;
}

static size_t statement_length(const char *text)
{
    for (const char *end = text; (end = strchr(end, ';'));) {
        char *statement = dfp_format("%.*s", (int)(++end - text), text);
        bool complete = sqlite3_complete(statement);
        free(statement);
        if (complete)
            return (size_t)(end - text);
    }
    return 0;
}

/* ---- Macros ---- */

/* Gives a copy of the one value that the macro's statement selects. It is NULL for none, and after an error.
 */
static sqlite3_value *run_macro(sqlite3_context *context, struct macro *macro, int count,
                                sqlite3_value **arguments)
{
    sqlite3 *db = sqlite3_context_db_handle(context);
    const char *name = macro->definition->name;
    sqlite3_value *value = NULL;

    if (!macro->statement &&
        sqlite3_prepare_v2(db, macro->definition->sqlite, -1, &macro->statement, NULL) != SQLITE_OK) {
        sqlite3_result_error(context, sqlite3_errmsg(db), -1);
        return NULL;
    }
    for (int i = 0; i < count; i++)
        sqlite3_bind_value(macro->statement, i + 1, arguments[i]);
    int status = sqlite3_step(macro->statement);
    if (status == SQLITE_ROW) {
        if (!(value = sqlite3_value_dup(sqlite3_column_value(macro->statement, 0))))
            dfp_out_of_memory();
        status = sqlite3_step(macro->statement);
    }
    if (status != SQLITE_DONE) {
        char *message =
            status == SQLITE_ROW
                ? dfp_format("%s() has an answer for each profile; use %s(profile_id)", name, name)
                : dfp_format("%s", sqlite3_errmsg(db));
        sqlite3_result_error(context, message, -1);
        free(message);
        sqlite3_value_free(value);
        value = NULL;
    }
    sqlite3_reset(macro->statement);
    return value;
}

/* Many samples share a stack, so the answer for an id is worked out once. */
static void call_macro(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct macro *macro = sqlite3_user_data(context);
    bool keep = count == 1 && sqlite3_value_type(arguments[0]) == SQLITE_INTEGER;
    uint64_t id = keep ? (uint64_t)sqlite3_value_int64(arguments[0]) : 0;
    uint32_t place = keep ? dfp_map_get(&macro->known, id, 0) : 0;
    sqlite3_value *value =
        place ? macro->answers.items[place - 1].value : run_macro(context, macro, count, arguments);

    if (value)
        sqlite3_result_value(context, value);
    if (place)
        return;
    if (keep && value && macro->answers.len < KEPT_ANSWERS) {
        dfp_push(&macro->answers, (struct answer){value});
        *dfp_map_slot(&macro->known, id, 0) = macro->answers.len;
    } else {
        sqlite3_value_free(value);
    }
}

static int define_macros(struct sqlite_engine *sqlite, struct dfp_error *err)
{
    for (const struct dfp_sql_definition *definition = dfp_sql_definitions; definition->name; definition++)
        if (definition->parameters != DFP_SQL_VIEW && definition->sqlite)
            dfp_push(&sqlite->macros, (struct macro){.definition = definition});
    dfp_each (macro, &sqlite->macros)
        if (sqlite3_create_function(sqlite->db, macro->definition->name, macro->definition->parameters,
                                    SQLITE_UTF8 | SQLITE_DETERMINISTIC, macro, call_macro, NULL,
                                    NULL) != SQLITE_OK)
            return fail(sqlite->db, err);
    return 0;
}

/* ---- The engine ---- */

static int save(struct dfp_sql_engine *engine, const char *path, struct dfp_error *err)
{
    char *statement = sqlite3_mprintf("VACUUM INTO %Q", path);
    int rc = execute(engine, statement, NULL, err);

    sqlite3_free(statement);
    return rc;
}

static void close_engine(struct dfp_sql_engine *engine)
{
    struct sqlite_engine *sqlite = (struct sqlite_engine *)engine;

    dfp_each (macro, &sqlite->macros)
        sqlite3_finalize(macro->statement);
    sqlite3_close(sqlite->db);
    dfp_array_free(&sqlite->macros);
    free(sqlite);
}

int dfp_sqlite_open(struct dfp_sql_engine **engine, struct dfp_error *err)
{
    struct sqlite_engine *sqlite = dfp_alloc(1, sizeof *sqlite);
    struct dfp_buffer schema = {0};

    sqlite->engine =
        (struct dfp_sql_engine){DFP_SQLITE, add_table, statement_length, execute, save, close_engine};
    *engine = &sqlite->engine;
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* which takes a lock in each allocation */
    /* A database with an empty name stays in memory up to its cache size, and spills to a nameless file.
     * That size is also the sorter's run, and GROUP BY is fastest when a run fits the processor's cache. */
    if (sqlite3_open_v2("", &sqlite->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return fail(sqlite->db, err);
    dfp_buffer_printf(&schema, "PRAGMA cache_size = -2048; PRAGMA journal_mode = MEMORY;");
    dfp_sql_write_schema(&schema, DFP_SQLITE);
    dfp_buffer_printf(&schema, "CREATE INDEX label_sets_by_id ON label_sets (label_set_id);");
    int rc = run_script(sqlite->db, dfp_buffer_text(&schema), err);
    dfp_buffer_free(&schema);
    return rc < 0 ? rc : define_macros(sqlite, err);
}

void dfp_sqlite_interrupt(struct dfp_sql_engine *engine)
{
    sqlite3_interrupt(((struct sqlite_engine *)engine)->db);
}
