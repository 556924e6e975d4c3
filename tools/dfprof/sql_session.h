/* Runs SQL statements and dot commands, from an argument, a pipe or a terminal. */
#pragma once

#include "sql_print.h"

struct cli_sql_session {
    struct dfp_sql_engine *engine;
    enum cli_sql_format format;
    /* Profiles kept in memory, whose rows go into a table when a statement first names it. */
    DFP_ARRAY(struct dfp_sql_source) sources;
    dfp_sql_table_set filled;
    bool quit;
};

/* Stops at the first error. */
int cli_sql_run_text(struct cli_sql_session *session, const char *text, struct dfp_error *err);
/* From a terminal it prints an error and goes on; from a pipe it stops. */
int cli_sql_run_input(struct cli_sql_session *session, struct dfp_error *err);
void cli_sql_session_deinit(struct cli_sql_session *session);
