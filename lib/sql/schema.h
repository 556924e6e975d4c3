/* The whole schema: tables, and the views and macros over them, in both engines' words. */
#pragma once

#include "sql/table.h"

enum dfp_sql_dialect { DFP_SQLITE, DFP_DUCKDB };

enum {
#define X(name) DFP_SQL_TABLE_##name,
    DFP_SQL_TABLES(X)
#undef X
        DFP_SQL_TABLE_COUNT
};

/* Bit i stands for dfp_sql_tables[i]. */
typedef uint32_t dfp_sql_table_set;
#define DFP_SQL_ALL_TABLES ((UINT32_C(1) << DFP_SQL_TABLE_COUNT) - 1)

extern const struct dfp_sql_table *const dfp_sql_tables[DFP_SQL_TABLE_COUNT];

/* A view, or a macro: a query that gives one value and calls its parameters $a and $b. */
struct dfp_sql_definition {
    const char *name;
    int parameters;     /* DFP_SQL_VIEW for a view */
    const char *sqlite; /* NULL: DuckDB only */
    const char *duckdb; /* NULL: as for SQLite; "": DuckDB has it built in */
};

enum { DFP_SQL_VIEW = -1 };

/* Each comes after what it uses, and a zeroed row ends them. Macros of one name are neighbours. */
extern const struct dfp_sql_definition dfp_sql_definitions[];

/* NULL when that engine does not need it. */
const char *dfp_sql_definition_text(const struct dfp_sql_definition *definition,
                                    enum dfp_sql_dialect dialect);
/* Appends the statements that create the empty tables and the views. */
void dfp_sql_write_schema(struct dfp_buffer *out, enum dfp_sql_dialect dialect);
/* The tables that SQL text can read, directly or through views and macros. It errs towards too many. */
dfp_sql_table_set dfp_sql_tables_named(const char *text, enum dfp_sql_dialect dialect);
/* Whether it spells the table's name once, and can reach it in no other way. */
bool dfp_sql_names_once(const char *text, unsigned table, enum dfp_sql_dialect dialect);
