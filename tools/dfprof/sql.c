#include "sql.h"

#include "base/arena.h"
#include "base/file.h"
#include "profile/redact.h"
#include "prompt.h"
#include "sql/session.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct request {
    struct cli_input input;
    dfp_text_array files;
    const char *query, *output;
    int dialect, format;
};

/* ---- Profiles in ---- */

/* A pattern such as fleet/run-* takes in the metadata beside the profiles too. */
static void drop_metadata_files(const char *const *paths, size_t count, dfp_text_array *kept)
{
    static const char suffix[] = ".json";
    struct dfp_interner given = {0};

    for (size_t i = 0; i < count; i++)
        dfp_intern(&given, paths[i], strlen(paths[i]));
    for (size_t i = 0; i < count; i++) {
        size_t stem = strlen(paths[i]) - DFP_MIN(strlen(paths[i]), sizeof suffix - 1);
        if (strcmp(paths[i] + stem, suffix) != 0 || !dfp_intern_find(&given, paths[i], stem))
            dfp_push(kept, paths[i]);
    }
    dfp_interner_free(&given);
}

/* A run of one file may go by its folder's name. */
static const char *run_path(const struct dfp_run_files *run)
{
    return run->paths.len == 1 ? run->paths.items[0] : run->name;
}

/* It also keeps any output from replacing the metadata beside them. */
static int find_runs(const struct cli_input *input, const char *const *paths, size_t count,
                     dfp_run_files_array *runs, struct dfp_error *err)
{
    dfp_text_array profiles = {0};
    struct dfp_arena arena = {0};

    if (!count)
        return dfp_fail(err, -EINVAL, "name at least one file", "no profile was given");
    drop_metadata_files(paths, count, &profiles);
    int rc = cli_input_find_runs(input, profiles.items, profiles.len, runs, err);
    dfp_each (run, runs)
        dfp_protect_input(dfp_arena_format(&arena, "%s.json", run_path(run)));
    dfp_arena_free(&arena);
    dfp_array_free(&profiles);
    return rc;
}

static bool removes_waits(const struct dfp_load_options *options)
{
    const struct dfp_filter *filter = &options->filter;

    return filter->scope || filter->tags.len || filter->result || filter->slower_than_ns || filter->thread ||
           filter->pid || dfp_window_is_set(&options->window) || filter->include.len || filter->exclude.len;
}

/* Fills these tables one profile at a time, so that a fleet need not fit in memory. With none, it keeps the
 * profiles in the session instead. */
static int load(struct dfp_sql_session *session, const struct cli_input *input,
                const dfp_run_files_array *runs, dfp_sql_table_set tables, bool redact, struct dfp_error *err)
{
    int rc = 0;

    for (uint32_t i = 0; i < runs->len && rc >= 0; i++) {
        const struct dfp_run_files *run = &runs->items[i];
        struct dfp_sql_source source = {.profile_id = i + 1,
                                        .path = run_path(run),
                                        .redacted = redact,
                                        .waits_removed = removes_waits(&input->load)};
        rc = cli_input_load_run(input, run, &source.profile, err);
        if (rc < 0 && runs->len > 1 && !strstr(err->cause, source.path))
            dfp_fail(err, rc, err->remedy, "%s: %s", source.path, err->cause);
        if (rc >= 0 && redact)
            dfp_profile_redact(&source.profile);
        if (rc >= 0 && tables)
            rc = dfp_sql_add(session->engine, &source, tables, err);
        if (tables)
            dfp_sql_source_deinit(&source);
        else
            dfp_push(&session->sources, source);
    }
    session->filled = tables;
    return rc;
}

int cli_export_parquet(const struct cli_input *input, const dfp_text_array *paths,
                       struct cli_parquet_options options, struct dfp_error *err)
{
    struct dfp_sql_session session = {0};
    dfp_run_files_array runs = {0};

    if (!*options.folder || !strcmp(options.folder, "-"))
        return dfp_fail(err, -EINVAL, "name a folder with -o", "Parquet takes a file for each table");
    int rc = find_runs(input, paths->items, paths->len, &runs, err);
    if (rc >= 0)
        rc = dfp_duckdb_open(&session.engine, err);
    if (rc >= 0)
        rc = load(&session, input, &runs, DFP_SQL_ALL_TABLES, options.redact, err);
    if (rc >= 0)
        rc = dfp_sql_save_parquet(session.engine, options.folder, options.no_clobber, err);
    dfp_sql_session_deinit(&session);
    dfp_run_files_free_all(&runs);
    return rc;
}

/* ---- The command ---- */

/* From a terminal it prints an error and goes on; from a pipe it stops. */
static int run_input(struct dfp_sql_session *session, struct dfp_error *err)
{
    struct cli_prompt prompt;
    const char *line;
    int rc = 0;

    cli_prompt_open(&prompt);
    session->on_terminal = prompt.editor;
    if (session->on_terminal)
        fputs("End a statement with a semicolon. .tables lists the tables, .help says more, .quit leaves.\n",
              stderr);
    while (rc >= 0 && !session->quit &&
           (line = cli_prompt_read(&prompt, session->pending.len ? "...> " : "sql> "))) {
        if (prompt.cancelled)
            session->pending.len = 0;
        rc = dfp_sql_run_line(session, line, err);
        if (rc < 0 && session->on_terminal && !session->quit) {
            cli_fail(err);
            rc = 0;
        }
    }
    if (rc >= 0 && !session->on_terminal)
        rc = dfp_sql_run_text(session, dfp_buffer_text(&session->pending), err);
    cli_prompt_close(&prompt);
    return rc;
}

static int answer(const struct request *request, const dfp_run_files_array *runs,
                  struct dfp_sql_session *session, struct dfp_error *err)
{
    bool duckdb = request->dialect == DFP_DUCKDB;
    bool in_shell = duckdb && !request->query && !request->output && isatty(STDIN_FILENO);
    dfp_sql_table_set tables =
        request->output || in_shell ? DFP_SQL_ALL_TABLES
        : request->query ? dfp_sql_tables_named(request->query, (enum dfp_sql_dialect)request->dialect)
                         : 0;
    int rc = (duckdb ? dfp_duckdb_open : dfp_sqlite_open)(&session->engine, err);

    if (rc >= 0)
        rc = load(session, &request->input, runs, tables, false, err);
    if (rc < 0)
        return rc;
    if (in_shell)
        return dfp_duckdb_shell(session->engine,
                                request->format ? dfp_sql_format_names[request->format] : NULL, err);
    if (request->query)
        rc = dfp_sql_run_text(session, request->query, err);
    else if (!request->output)
        rc = run_input(session, err);
    return rc >= 0 && request->output ? dfp_sql_save(session->engine, request->output, err) : rc;
}

/* One bare word is more likely a mistyped file than a query. */
static bool looks_like_query(const char *operand)
{
    bool is_command = operand[0] == '.' && !strchr(operand, '/');
    return access(operand, F_OK) != 0 && (is_command || strpbrk(operand, " \t\n(*;"));
}

static int run(struct request *request, struct dfp_error *err)
{
    struct dfp_sql_session session = {.format = (enum dfp_sql_format)request->format};
    dfp_run_files_array runs = {0};

    if (!request->query && request->files.len && looks_like_query(*dfp_last(&request->files)))
        request->query = request->files.items[--request->files.len];
    if (request->query && request->output && !strcmp(request->output, "-"))
        return dfp_fail(err, -EINVAL, "name a file with -o",
                        "the result and the database cannot share stdout");
    int rc = find_runs(&request->input, request->files.items, request->files.len, &runs, err);
    if (rc >= 0 && request->output && strcmp(request->output, "-") != 0) /* before a query prints anything */
        rc = dfp_check_replaceable(request->output, NULL, err);
    if (rc >= 0)
        rc = answer(request, &runs, &session, err);
    dfp_sql_session_deinit(&session);
    dfp_run_files_free_all(&runs);
    return rc;
}

int cli_sql(int argc, char **argv)
{
    struct request request = {0};
    const struct cli_option options[] = {
        {"query", 'q', CLI_TEXT, &request.query, "SQL", "the query, when it could be taken for a file"},
        {"engine", 0, CLI_CHOICE, &request.dialect, "sqlite|duckdb",
         "the built-in SQLite (default), or an installed duckdb"},
        {"format", 0, CLI_CHOICE, &request.format, DFP_SQL_FORMATS,
         "how results are printed (default: table)"},
        {"output", 'o', CLI_TEXT, &request.output, "DATABASE", "keep the tables in a database file"},
        {0}};
    const struct cli_syntax syntax = {
        .usage = "sql FILE... [[-q] QUERY] [options]",
        .about =
            "Loads profiles side by side into SQL tables and runs the query, or with none reads statements\n"
            "from stdin. '.tables' lists the tables; 'man dfprof-sql' describes them. For example:\n\n"
            "  dfprof sql app.dfprofile 'SELECT name, self FROM function_totals LIMIT 10'\n",
        .options = {options, cli_input_init(&request.input)}};
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &request.files);
    int rc = run(&request, &err);
    cli_input_deinit(&request.input);
    dfp_array_free(&request.files);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}
