/* Prints a statement's result as a table, CSV or JSON. */
#pragma once

#include "render/text/table.h"
#include "sql/engine.h"

#define DFP_SQL_FORMATS "table|csv|json"
enum dfp_sql_format { DFP_SQL_AS_TABLE, DFP_SQL_AS_CSV, DFP_SQL_AS_JSON };
extern const char *const dfp_sql_format_names[3];

struct dfp_sql_printer {
    struct dfp_sql_results results;
    size_t rows; /* with the headings */
    struct dfp_table table;
    DFP_ARRAY(char *) json_keys;
    bool to_terminal;
};

void dfp_sql_print_begin(struct dfp_sql_printer *printer, enum dfp_sql_format format);
void dfp_sql_print_end(struct dfp_sql_printer *printer);
