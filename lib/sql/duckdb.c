/* Drives an installed duckdb program. Rows, statements, results and messages pass through scratch files, so
 * that its stdin and stdout carry only our own commands and the word that says one is done. */
#include "sql/engine.h"

#include "base/file.h"
#include "base/text.h"
#include "sql/duckdb_text.h"
#include "sql/scratch.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOW_TO_INSTALL                                                                                       \
    "install DuckDB's command-line client, 1.5 or later (duckdb.org, or conda-forge's duckdb-cli), on "      \
    "PATH, or set DFPROF_DUCKDB to it"

enum { LINE_ROOM_BYTES = 1 << 18 };

struct duckdb_engine {
    struct dfp_sql_engine engine;
    pid_t pid;
    int socket;                                   /* its stdin and stdout */
    struct dfp_scratch messages;                  /* its stderr */
    struct dfp_scratch rows[DFP_SQL_TABLE_COUNT]; /* CSV that it has not loaded yet */
    size_t longest_rows[DFP_SQL_TABLE_COUNT];     /* in bytes */
};

static int spawn(pid_t *pid, const char *mode, const char *init_path,
                 const posix_spawn_file_actions_t *actions, struct dfp_error *err)
{
    const char *program = getenv("DFPROF_DUCKDB");
    program = program && *program ? program : "duckdb";
    /* -init also keeps ~/.duckdbrc from being read. */
    const char *words[] = {program, mode, "-init", init_path, NULL};
    int code = posix_spawnp(pid, program, actions, NULL, (char *const *)words, environ);

    if (!code)
        return 0;
    *pid = 0;
    return dfp_fail(err, -code, HOW_TO_INSTALL, "cannot run %s: %s", program, strerror(code));
}

static void write_setup(struct dfp_buffer *script)
{
    /* With no repository to ask, a plain INSTALL fails too. */
    char *settings = sqlite3_mprintf("SET autoinstall_known_extensions = false;\n"
                                     "SET custom_extension_repository = '/nonexistent';\n"
                                     "SET temp_directory = '%q/dfprof-duckdb-%d';\n"
                                     "SET enable_progress_bar = false;\n",
                                     dfp_scratch_root(), getpid());

    dfp_buffer_printf(script, "%s", settings);
    sqlite3_free(settings);
    dfp_sql_write_schema(script, DFP_DUCKDB);
    dfp_duckdb_write_macros(script);
}

static int write_script(struct dfp_scratch *file, const char *text, struct dfp_error *err)
{
    int rc = dfp_scratch_open(file, err);

    if (rc < 0)
        return rc;
    fprintf(file->stream, "%s\n", text);
    return dfp_scratch_flush(file, err);
}

/* ---- Rows in ---- */

struct row_writer {
    struct dfp_sql_rows rows;
    FILE *stream;
    struct dfp_buffer line;
    size_t *longest;
};

static void write_row(struct dfp_sql_rows *rows, const struct dfp_sql_value *values, size_t count)
{
    struct row_writer *writer = (struct row_writer *)rows;

    writer->line.len = 0;
    dfp_duckdb_write_row(&writer->line, values, count);
    *writer->longest = DFP_MAX(*writer->longest, writer->line.len);
    fwrite_unlocked(writer->line.data, 1, writer->line.len, writer->stream);
}

static int add_table(struct dfp_sql_engine *engine, const struct dfp_sql_source *source, unsigned table,
                     struct dfp_error *err)
{
    struct duckdb_engine *duckdb = (struct duckdb_engine *)engine;
    struct dfp_scratch *file = &duckdb->rows[table];
    int rc = file->stream ? 0 : dfp_scratch_open(file, err);

    if (rc < 0)
        return rc;
    struct row_writer writer = {
        .rows = {source, write_row}, .stream = file->stream, .longest = &duckdb->longest_rows[table]};
    dfp_sql_tables[table]->fill(&writer.rows, &source->profile);
    dfp_buffer_free(&writer.line);
    return dfp_scratch_flush(file, err);
}

/* The longer that lines may be, the larger the parts into which duckdb splits a file among its threads. */
static void write_loads(struct duckdb_engine *duckdb, struct dfp_buffer *script)
{
    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT; i++)
        if (duckdb->rows[i].stream && ftell(duckdb->rows[i].stream) > 0)
            dfp_buffer_printf(script,
                              "COPY memory.main.%s FROM '%s' (FORMAT csv, AUTO_DETECT false, HEADER false, "
                              "QUOTE '\"', ESCAPE '\"', NEW_LINE '\\n', ALLOW_QUOTED_NULLS false, "
                              "MAX_LINE_SIZE %zu);\n",
                              dfp_sql_tables[i]->name, duckdb->rows[i].path,
                              duckdb->longest_rows[i] + LINE_ROOM_BYTES);
}

/* ---- Statements ---- */

/* False when duckdb has gone. */
static bool converse(struct duckdb_engine *duckdb, const char *script_path, const char *result_path)
{
    char *commands = dfp_format(".output %s\n.read %s\n.output\n.print done\n", result_path, script_path);
    char reply = 0;

    send(duckdb->socket, commands, strlen(commands), MSG_NOSIGNAL);
    free(commands);
    while (reply != '\n')
        if (read(duckdb->socket, &reply, 1) != 1)
            return false;
    return true;
}

/* What duckdb wrote on stderr since the last call is the error. Its first paragraph is the cause. */
static int check_messages(struct duckdb_engine *duckdb, bool alive, struct dfp_error *err)
{
    struct dfp_buffer message = {0};
    int rc = dfp_read_file(duckdb->messages.path, SIZE_MAX, &message, err);

    if (rc >= 0 && message.len) {
        char *text = (char *)dfp_buffer_text(&message), *excerpt = strstr(text, "\nLINE ");
        size_t len = excerpt ? (size_t)(excerpt - text) : message.len;
        while (len && text[len - 1] == '\n')
            len--;
        for (char *at = text; (at = strchr(at, '\n'));)
            *at = ' ';
        rc = dfp_fail(err, -EINVAL, NULL, "duckdb: %.*s", (int)len, text);
    } else if (rc >= 0 && !alive) {
        rc = dfp_fail(err, -EPIPE, "check that it runs by itself, and has enough memory", "duckdb stopped");
    }
    dfp_buffer_free(&message);
    rewind(duckdb->messages.stream);
    return ftruncate(fileno(duckdb->messages.stream), 0) < 0 && rc >= 0
               ? dfp_fail(err, -errno, NULL, "cannot empty a temporary file: %s", strerror(errno))
               : rc;
}

static int read_result(const char *path, struct dfp_sql_results *results, struct dfp_error *err)
{
    struct dfp_buffer raw = {0}, text = {0};
    int rc = dfp_read_file(path, SIZE_MAX, &raw, err);

    dfp_text_repair(&text, dfp_buffer_text(&raw), raw.len);
    dfp_buffer_free(&raw);
    if (rc >= 0)
        rc = dfp_duckdb_read_result((char *)dfp_buffer_text(&text), results, err);
    dfp_buffer_free(&text);
    return rc;
}

static int run_script(struct duckdb_engine *duckdb, const char *text, struct dfp_sql_results *results,
                      struct dfp_error *err)
{
    struct dfp_scratch script = {0}, result = {0};
    int rc = write_script(&script, text, err);

    if (rc >= 0)
        rc = dfp_scratch_open(&result, err);
    if (rc >= 0)
        rc = check_messages(duckdb, converse(duckdb, script.path, result.path), err);
    if (rc >= 0 && results)
        rc = read_result(result.path, results, err);
    dfp_scratch_close(&script);
    dfp_scratch_close(&result);
    return rc;
}

static int execute(struct dfp_sql_engine *engine, const char *statement, struct dfp_sql_results *results,
                   struct dfp_error *err)
{
    struct duckdb_engine *duckdb = (struct duckdb_engine *)engine;
    struct dfp_buffer loads = {0}, script = {0};

    write_loads(duckdb, &loads);
    int rc = loads.len ? run_script(duckdb, dfp_buffer_text(&loads), NULL, err) : 0;
    dfp_buffer_free(&loads);
    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT; i++)
        dfp_scratch_close(&duckdb->rows[i]);
    dfp_duckdb_write_statement(&script, statement);
    if (rc >= 0)
        rc = run_script(duckdb, dfp_buffer_text(&script), results, err);
    dfp_buffer_free(&script);
    return rc;
}

static int save(struct dfp_sql_engine *engine, const char *path, struct dfp_error *err)
{
    char *script = sqlite3_mprintf(
        "ATTACH %Q AS dfprof_saved; COPY FROM DATABASE memory TO dfprof_saved; DETACH dfprof_saved;", path);
    int rc = execute(engine, script, NULL, err);

    sqlite3_free(script);
    return rc;
}

/* ---- The process ---- */

static int start(struct duckdb_engine *duckdb, struct dfp_error *err)
{
    static const char modes[] = ".mode quote\n.separator ,\n.headers on\n.highlight off\n";
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return dfp_fail(err, -errno, NULL, "cannot connect to duckdb: %s", strerror(errno));
    duckdb->socket = ends[0];
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(duckdb->messages.stream), STDERR_FILENO);
    int rc = spawn(&duckdb->pid, "-batch", "/dev/null", &actions, err);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    send(duckdb->socket, modes, sizeof modes - 1, MSG_NOSIGNAL);
    return rc;
}

static void stop(struct duckdb_engine *duckdb)
{
    if (duckdb->socket >= 0)
        close(duckdb->socket);
    if (duckdb->pid)
        waitpid(duckdb->pid, NULL, 0);
    duckdb->socket = -1;
    duckdb->pid = 0;
}

static void close_engine(struct dfp_sql_engine *engine)
{
    struct duckdb_engine *duckdb = (struct duckdb_engine *)engine;

    stop(duckdb);
    dfp_scratch_close(&duckdb->messages);
    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT; i++)
        dfp_scratch_close(&duckdb->rows[i]);
    free(duckdb);
}

int dfp_duckdb_open(struct dfp_sql_engine **engine, struct dfp_error *err)
{
    struct duckdb_engine *duckdb = dfp_alloc(1, sizeof *duckdb);
    struct dfp_buffer setup = {0};

    duckdb->engine = (struct dfp_sql_engine){DFP_DUCKDB, add_table, dfp_duckdb_statement_length,
                                             execute,    save,      close_engine};
    duckdb->socket = -1;
    *engine = &duckdb->engine;
    write_setup(&setup);
    int rc = dfp_scratch_open(&duckdb->messages, err);
    if (rc >= 0)
        rc = start(duckdb, err);
    if (rc >= 0 && (rc = run_script(duckdb, dfp_buffer_text(&setup), NULL, err)) < 0)
        err->remedy = HOW_TO_INSTALL;
    dfp_buffer_free(&setup);
    return rc;
}

int dfp_duckdb_shell(struct dfp_sql_engine *engine, const char *mode, struct dfp_error *err)
{
    struct duckdb_engine *duckdb = (struct duckdb_engine *)engine;
    struct dfp_buffer setup = {0};
    struct dfp_scratch script = {0};
    pid_t shell;
    int status = 0;

    stop(duckdb);
    write_setup(&setup);
    write_loads(duckdb, &setup);
    if (mode)
        dfp_buffer_printf(&setup, ".mode %s\n", mode);
    int rc = write_script(&script, dfp_buffer_text(&setup), err);
    if (rc >= 0)
        rc = spawn(&shell, "-interactive", script.path, NULL, err);
    if (rc >= 0) {
        signal(SIGINT, SIG_IGN); /* Ctrl-C is for the shell's query */
        waitpid(shell, &status, 0);
    }
    if (WIFSIGNALED(status))
        rc = dfp_fail(err, -EPIPE, NULL, "duckdb stopped: %s", strsignal(WTERMSIG(status)));
    dfp_scratch_close(&script);
    dfp_buffer_free(&setup);
    return rc;
}
