#include "sql/session.h"

#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <string.h>

#define BLANKS " \t\r\n"

static struct dfp_sql_engine *running; /* for the signal handler */

static void interrupt(int number)
{
    (void)number;
    dfp_sqlite_interrupt(running);
}

static int execute(struct dfp_sql_session *session, const char *statement, struct dfp_error *err)
{
    struct dfp_sql_printer printer;
    struct sigaction outer;
    bool interruptible = session->on_terminal && session->engine->dialect == DFP_SQLITE;

    running = session->engine;
    dfp_sql_print_begin(&printer, session->format);
    if (interruptible)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, &outer);
    int rc = session->engine->execute(session->engine, statement, &printer.results, err);
    if (interruptible)
        sigaction(SIGINT, &outer, NULL);
    dfp_sql_print_end(&printer);
    return rc;
}

static int run_statement(struct dfp_sql_session *session, const char *statement, struct dfp_error *err)
{
    dfp_sql_table_set wanted = dfp_sql_tables_named(statement, session->engine->dialect) & ~session->filled;
    int rc = 0;

    dfp_each (source, &session->sources)
        if (wanted && rc >= 0)
            rc = dfp_sql_add(session->engine, source, wanted, err);
    session->filled |= wanted;
    session->quit = rc < 0; /* a half-filled table would give wrong answers */
    return rc < 0 ? rc : execute(session, statement, err);
}

/* ---- Dot commands ---- */

static int show_tables(struct dfp_sql_session *session, const char *argument, struct dfp_error *err)
{
    (void)argument;
    return execute(session,
                   "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name", err);
}

static int show_schema(struct dfp_sql_session *session, const char *table, struct dfp_error *err)
{
    static const char *const listings[] = {
        [DFP_SQLITE] = "SELECT t.name AS \"table\", c.name AS \"column\", c.type FROM sqlite_master t, "
                       "pragma_table_info(t.name) c WHERE %Q IN ('', t.name) ORDER BY 1, c.cid",
        [DFP_DUCKDB] =
            "SELECT table_name AS \"table\", column_name AS \"column\", data_type AS type FROM "
            "information_schema.columns WHERE %Q IN ('', table_name) ORDER BY 1, ordinal_position"};
    char *statement = sqlite3_mprintf(listings[session->engine->dialect], table);
    int rc = execute(session, statement, err);

    sqlite3_free(statement);
    return rc;
}

static int set_mode(struct dfp_sql_session *session, const char *name, struct dfp_error *err)
{
    for (size_t i = 0; i < DFP_COUNT(dfp_sql_format_names); i++)
        if (!strcmp(name, dfp_sql_format_names[i])) {
            session->format = (enum dfp_sql_format)i;
            return 0;
        }
    return dfp_fail(err, -EINVAL, NULL, ".mode takes " DFP_SQL_FORMATS ", not '%s'", name);
}

static int show_help(struct dfp_sql_session *session, const char *argument, struct dfp_error *err)
{
    (void)session, (void)argument, (void)err;
    puts(".tables                 list the tables and views\n"
         ".schema [TABLE]         list their columns\n"
         ".mode " DFP_SQL_FORMATS "    choose how results are printed\n"
         ".quit                   leave\n"
         "A statement ends with a semicolon. Try: SELECT * FROM function_totals LIMIT 10;\n"
         "'man dfprof-sql' describes the tables, with worked queries.");
    return 0;
}

static int quit(struct dfp_sql_session *session, const char *argument, struct dfp_error *err)
{
    (void)argument, (void)err;
    session->quit = true;
    return 0;
}

static int run_command(struct dfp_sql_session *session, char *line, struct dfp_error *err)
{
    static const struct {
        const char *name;
        int (*run)(struct dfp_sql_session *session, const char *argument, struct dfp_error *err);
    } commands[] = {{".tables", show_tables}, {".schema", show_schema}, {".mode", set_mode},
                    {".help", show_help},     {".quit", quit},          {".exit", quit}};
    const char *name = strtok_r(line, BLANKS ";", &line), *argument = strtok_r(NULL, BLANKS ";", &line);

    for (size_t i = 0; i < DFP_COUNT(commands); i++)
        if (!strcmp(name, commands[i].name))
            return commands[i].run(session, argument ? argument : "", err);
    return dfp_fail(err, -EINVAL, "'.help' lists them", "there is no command %s", name);
}

/* ---- Input ---- */

static const char *skip_comments(const char *text)
{
    for (;;) {
        text += strspn(text, BLANKS);
        if (strncmp(text, "--", 2) != 0)
            return text;
        text = strchrnul(text, '\n');
    }
}

/* Runs what is complete, and moves *text past it. With `last`, no more will come, so all of it is. */
static int run_complete(struct dfp_sql_session *session, const char **text, bool last, struct dfp_error *err)
{
    int rc = 0;

    while (rc >= 0 && !session->quit && *(*text = skip_comments(*text))) {
        bool is_command = **text == '.';
        size_t len = is_command ? strcspn(*text, "\n") : session->engine->statement_length(*text);
        if (!len && !last)
            break;
        char *item = dfp_format("%.*s", (int)(len ? len : strlen(*text)), *text);
        *text += strlen(item);
        rc = is_command ? run_command(session, item, err) : run_statement(session, item, err);
        free(item);
    }
    return rc;
}

int dfp_sql_run_text(struct dfp_sql_session *session, const char *text, struct dfp_error *err)
{
    return run_complete(session, &text, true, err);
}

int dfp_sql_run_line(struct dfp_sql_session *session, const char *line, struct dfp_error *err)
{
    struct dfp_buffer *pending = &session->pending;
    bool cannot_finish = pending->len && !strchr(line, ';');

    dfp_buffer_printf(pending, "%s\n", line);
    if (cannot_finish)
        return 0;
    const char *rest = dfp_buffer_text(pending);
    int rc = run_complete(session, &rest, false, err);
    pending->len = rc < 0 ? 0 : strlen(rest);
    memmove(pending->data, rest, pending->len);
    return rc;
}

void dfp_sql_session_deinit(struct dfp_sql_session *session)
{
    if (session->engine)
        session->engine->close(session->engine);
    dfp_each (source, &session->sources)
        dfp_sql_source_deinit(source);
    dfp_array_free(&session->sources);
    dfp_buffer_free(&session->pending);
}
