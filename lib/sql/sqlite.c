/* The embedded engine. */
#include "sql/engine.h"

#include "base/map.h"
#include "base/text.h"
#include "sql/pending.h"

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
    struct dfp_pending_rows pending[DFP_SQL_TABLE_COUNT];
    dfp_sql_table_set stored; /* those that have some rows in the database */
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

/* Storing a row costs more than most queries spend on it. So rows wait, up to this much a table, and a
 * statement that only passes over the samples once reads them where they are. */
enum { PENDING_LIMIT_BYTES = 64 << 20 };

/* Runs a script in which each %1$s is the table's name. */
static int run_for_table(sqlite3 *db, const char *format, unsigned table, struct dfp_error *err)
{
    char *script = dfp_format(format, dfp_sql_tables[table]->name);
    int rc = run_script(db, script, err);

    free(script);
    return rc;
}

/* A temporary table hides the stored one of its name, until hide_pending. */
static int show_pending(sqlite3 *db, unsigned table, struct dfp_error *err)
{
    return run_for_table(db, "CREATE VIRTUAL TABLE temp.%1$s USING pending", table, err);
}

static void hide_pending(sqlite3 *db, unsigned table)
{
    run_for_table(db, "DROP TABLE IF EXISTS temp.%1$s", table, &(struct dfp_error){0});
}

/* After a failure, none is stored and all still wait. */
static int store_pending(struct sqlite_engine *sqlite, unsigned table, struct dfp_error *err)
{
    if (!sqlite->pending[table].bytes.len)
        return 0;
    int rc = show_pending(sqlite->db, table, err);
    if (rc < 0)
        return rc;
    rc = run_for_table(sqlite->db, "INSERT INTO main.%1$s SELECT * FROM temp.%1$s", table, err);
    hide_pending(sqlite->db, table);
    if (rc >= 0) {
        dfp_pending_free(&sqlite->pending[table]);
        sqlite->stored |= (dfp_sql_table_set)1 << table;
    }
    return rc;
}

struct adder {
    struct dfp_sql_rows rows;
    struct sqlite_engine *sqlite;
    unsigned table;
    int rc;
    struct dfp_error *err;
};

static void add_row(struct dfp_sql_rows *rows, const struct dfp_sql_value *values, size_t count)
{
    struct adder *adder = (struct adder *)rows;
    struct dfp_pending_rows *pending = &adder->sqlite->pending[adder->table];

    if (adder->rc < 0)
        return;
    dfp_pending_add(pending, values, count);
    if (pending->bytes.len > PENDING_LIMIT_BYTES)
        adder->rc = store_pending(adder->sqlite, adder->table, adder->err);
}

static int add_table(struct dfp_sql_engine *engine, const struct dfp_sql_source *source, unsigned table,
                     struct dfp_error *err)
{
    struct adder adder = {{source, add_row}, (struct sqlite_engine *)engine, table, 0, err};
    bool may_wait = table == DFP_SQL_TABLE_samples || table == DFP_SQL_TABLE_stack_samples;

    dfp_sql_tables[table]->fill(&adder.rows, &source->profile);
    return adder.rc < 0 || may_wait ? adder.rc : store_pending(adder.sqlite, table, err);
}

/* Whether the statement changes nothing, and its outermost loop is its only one over a virtual table.
 * Anywhere else, rows could be read many times, and SQLite makes indexes only for stored ones. */
static bool scans_once(sqlite3 *db, const char *text)
{
    char *explained = dfp_format("EXPLAIN QUERY PLAN %s", text);
    sqlite3_stmt *plan = NULL;
    bool once =
        sqlite3_prepare_v2(db, explained, -1, &plan, NULL) == SQLITE_OK && sqlite3_stmt_readonly(plan);
    int steps = 0;

    for (; once && sqlite3_step(plan) == SQLITE_ROW; steps++) {
        const char *step = (const char *)sqlite3_column_text(plan, 3);
        once = step && !steps == (strstr(step, " VIRTUAL TABLE ") != NULL);
    }
    sqlite3_finalize(plan);
    free(explained);
    return once && steps;
}

/* Shows the pending rows in place of their table, if the statement would not know the difference. */
static bool try_in_place(struct sqlite_engine *sqlite, unsigned table, const char *text)
{
    struct dfp_pending_rows *pending = &sqlite->pending[table];

    if (!pending->bytes.len || sqlite->stored >> table & 1 || !dfp_sql_names_once(text, table, DFP_SQLITE) ||
        show_pending(sqlite->db, table, &(struct dfp_error){0}) < 0)
        return false;
    pending->planned = false;
    if (scans_once(sqlite->db, text) && pending->planned)
        return true;
    hide_pending(sqlite->db, table);
    return false;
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

static int run_statement(struct dfp_sql_engine *engine, const char *text, struct dfp_sql_results *results,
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

static int execute(struct dfp_sql_engine *engine, const char *text, struct dfp_sql_results *results,
                   struct dfp_error *err)
{
    struct sqlite_engine *sqlite = (struct sqlite_engine *)engine;
    unsigned in_place = DFP_SQL_TABLE_COUNT;
    int rc = 0;

    for (unsigned table = 0; table < DFP_SQL_TABLE_COUNT && rc >= 0; table++) {
        if (in_place == DFP_SQL_TABLE_COUNT && try_in_place(sqlite, table, text))
            in_place = table;
        else
            rc = store_pending(sqlite, table, err);
    }
    rc = rc < 0 ? rc : run_statement(engine, text, results, err);
    if (in_place < DFP_SQL_TABLE_COUNT)
        hide_pending(sqlite->db, in_place);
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
    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT; i++)
        dfp_pending_free(&sqlite->pending[i]);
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
                        NULL) != SQLITE_OK ||
        dfp_pending_register(sqlite->db, sqlite->pending) != SQLITE_OK)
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
