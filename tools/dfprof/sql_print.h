/* Prints a statement's result as a table, CSV or JSON. */
#pragma once

#include "sql/engine.h"
#include "table.h"

#define CLI_SQL_FORMATS "table|csv|json"
enum cli_sql_format { CLI_SQL_TABLE, CLI_SQL_CSV, CLI_SQL_JSON };
extern const char *const cli_sql_format_names[3];

struct cli_sql_printer {
    struct dfp_sql_results results;
    size_t rows; /* with the headings */
    struct cli_table table;
    DFP_ARRAY(char *) json_keys;
    bool to_terminal;
};

void cli_sql_print_begin(struct cli_sql_printer *printer, enum cli_sql_format format);
void cli_sql_print_end(struct cli_sql_printer *printer);
