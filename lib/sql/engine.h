/* A database of profiles, in the embedded SQLite or in an installed duckdb. Each holds the whole schema from
 * the start, and a table's rows are added only when a statement needs them. */
#pragma once

#include "sql/schema.h"

struct dfp_sql_cell {
    enum { DFP_CELL_NULL, DFP_CELL_NUMBER, DFP_CELL_BOOLEAN, DFP_CELL_TEXT } kind;
    const char *text; /* valid UTF-8; a number or boolean is spelled as in JSON */
};

/* Takes a statement's result: first the columns' names, then each row. The cells last only for the call. */
struct dfp_sql_results {
    void (*row)(struct dfp_sql_results *results, const struct dfp_sql_cell *cells, size_t count);
};

struct dfp_sql_engine {
    enum dfp_sql_dialect dialect;
    int (*add_table)(struct dfp_sql_engine *engine, const struct dfp_sql_source *source, unsigned table,
                     struct dfp_error *err);
    /* The length of the first statement, with its semicolon; 0 when the text does not complete one. */
    size_t (*statement_length)(const char *text);
    /* Runs one statement. `results` may be NULL. */
    int (*execute)(struct dfp_sql_engine *engine, const char *statement, struct dfp_sql_results *results,
                   struct dfp_error *err);
    /* Writes the database to a new file. */
    int (*save)(struct dfp_sql_engine *engine, const char *path, struct dfp_error *err);
    void (*close)(struct dfp_sql_engine *engine);
};

/* *engine is set whatever the result, and must be closed. */
int dfp_sqlite_open(struct dfp_sql_engine **engine, struct dfp_error *err);
int dfp_duckdb_open(struct dfp_sql_engine **engine, struct dfp_error *err);

/* Stops the statement that is running. Safe in a signal handler. */
void dfp_sqlite_interrupt(struct dfp_sql_engine *engine);
/* Runs duckdb's own shell on this terminal, over the rows added. Nothing may have been executed before. */
int dfp_duckdb_shell(struct dfp_sql_engine *engine, const char *mode, struct dfp_error *err);

int dfp_sql_add(struct dfp_sql_engine *engine, struct dfp_sql_source *source, dfp_sql_table_set tables,
                struct dfp_error *err);
/* "-" is stdout. An earlier file is replaced only by a whole one. */
int dfp_sql_save(struct dfp_sql_engine *engine, const char *path, struct dfp_error *err);
/* Writes folder/TABLE.parquet for each table of a DuckDB engine. */
int dfp_sql_save_parquet(struct dfp_sql_engine *engine, const char *folder, bool no_clobber,
                         struct dfp_error *err);
