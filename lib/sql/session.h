/* Runs SQL statements and dot commands, and prints their results on stdout. */
#pragma once

#include "sql/print.h"

struct dfp_sql_session {
    struct dfp_sql_engine *engine;
    enum dfp_sql_format format;
    /* Profiles kept in memory, whose rows go into a table when a statement first names it. */
    DFP_ARRAY(struct dfp_sql_source) sources;
    dfp_sql_table_set filled;
    struct dfp_buffer pending; /* the lines of a statement that has not ended yet */
    bool on_terminal;          /* Ctrl-C then stops only the statement */
    bool quit;
};

/* Stops at the first error. */
int dfp_sql_run_text(struct dfp_sql_session *session, const char *text, struct dfp_error *err);
/* Adds a line to what is pending, and runs what that completes. */
int dfp_sql_run_line(struct dfp_sql_session *session, const char *line, struct dfp_error *err);
void dfp_sql_session_deinit(struct dfp_sql_session *session);
