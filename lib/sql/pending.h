/* Rows that SQLite has not stored yet, packed, and the virtual table through which it reads them. */
#pragma once

#include "sql/schema.h"

#include <sqlite3.h>

enum { DFP_SQL_MOST_COLUMNS = 64 };

/* A zeroed one is empty. */
struct dfp_pending_rows {
    struct dfp_buffer bytes;
    struct dfp_sql_value last[DFP_SQL_MOST_COLUMNS]; /* a text's `number` is its place in `bytes` */
    bool planned; /* set when SQLite prepares a statement that reads them */
};

void dfp_pending_add(struct dfp_pending_rows *rows, const struct dfp_sql_value *values, size_t count);
void dfp_pending_free(struct dfp_pending_rows *rows);

/* After this, "CREATE VIRTUAL TABLE temp.NAME USING pending" shows the rows of the schema's table of that
 * name. `tables` has an entry for each of those. Gives SQLite's status. */
int dfp_pending_register(sqlite3 *db, struct dfp_pending_rows *tables);
