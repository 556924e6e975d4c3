#include "inspect_session.h"

#include "base/memory.h"
#include "prompt.h"
#include "render/json/header.h"
#include "render/json/overview.h"
#include "render/json/scopes.h"
#include "render/text/table.h"

#include <errno.h>
#include <string.h>

static void print_json(const struct dfp_header *header, const struct dfp_inspection *inspection,
                       const struct dfp_first_view *first)
{
    json_t *answer = dfp_json_header(header);

    if (first)
        dfp_json_set_first_view(answer, header->profile, first);
    dfp_json_set_inspection(answer, header->profile, inspection);
    dfp_json_print(stdout, answer);
    json_decref(answer);
}

static void print_text(const struct inspect_session *session, const struct dfp_inspection *inspection,
                       const struct dfp_first_view *first)
{
    dfp_print_inspection(stdout, session->header, inspection, first, &session->columns);
    if (!first)
        return;
    putchar('\n');
    dfp_print_styled(stdout, DFP_DIM, "%s",
                     session->interactive
                         ? "'open ID' opens a row, and 'help' lists the commands."
                         : "Open a row with --semantic ID or --function ID, or explore with --interactive.");
    putchar('\n');
}

int inspect_show(struct inspect_session *session, const struct dfp_view *view, bool overview,
                 struct dfp_error *err)
{
    struct dfp_arena arena = {0};
    struct dfp_inspection inspection;
    int rc = dfp_inspect(&inspection, &arena, &session->inspector, view, err);
    const struct dfp_first_view *first =
        rc >= 0 && overview ? dfp_first_view_of(&arena, session->header, &session->inspector.whole) : NULL;

    if (rc >= 0 && session->as_json)
        print_json(session->header, &inspection, first);
    else if (rc >= 0)
        print_text(session, &inspection, first);
    dfp_arena_free(&arena);
    return rc;
}

/* ---- Commands. Each works on a copy of the view, which is kept only once it has shown. ---- */

struct request {
    struct inspect_session *session;
    struct dfp_view view;
    const char *argument;
    bool overview;
};

static int open_row(struct request *request, struct dfp_error *err)
{
    bool bare = !request->argument[strspn(request->argument, "0123456789:")];
    char *id = dfp_format("%s%s",
                          !bare                            ? ""
                          : strchr(request->argument, ':') ? "function:"
                                                           : "semantic:",
                          request->argument);
    int rc = dfp_view_open(&request->view, &request->session->inspector, id, err);

    free(id);
    return rc;
}

static int go_up(struct request *request, struct dfp_error *err)
{
    return dfp_view_up(&request->view, &request->session->inspector, err);
}

static int go_to_root(struct request *request, struct dfp_error *err)
{
    request->overview = !request->view.outline.filter;
    return dfp_view_open(&request->view, &request->session->inspector, "semantic:0", err);
}

static int set_sort(struct request *request, struct dfp_error *err)
{
    return dfp_find_column(request->session->inspector.whole.profile, request->argument,
                           &request->view.outline.sort, err);
}

/* With no argument it clears the filter. */
static int set_filter(struct request *request, struct dfp_error *err)
{
    (void)err;
    request->view.outline.filter = *request->argument ? request->argument : NULL;
    return 0;
}

static int parse_count(const char *text, uint64_t *count, struct dfp_error *err)
{
    return dfp_parse_count(text, count) ? 0
                                        : dfp_fail(err, -EINVAL, NULL, "'%.80s' is not a whole number", text);
}

static int set_limit(struct request *request, struct dfp_error *err)
{
    request->view.outline.brief = false;
    return parse_count(request->argument, &request->view.outline.limit, err);
}

static int set_depth(struct request *request, struct dfp_error *err)
{
    request->view.outline.depth = UINT64_MAX;
    return strcmp(request->argument, "all")
               ? parse_count(request->argument, &request->view.outline.depth, err)
               : 0;
}

static const struct command {
    const char *name, *argument, *help;
    int (*change)(struct request *request, struct dfp_error *err); /* NULL: it shows no view */
} commands[] = {
    {"open", "ID", "open a row or a slow call; a scope's name will do", open_row},
    {"up", "", "go to the row above", go_up},
    {"root", "", "go back to the top", go_to_root},
    {"sort", "KEY", "duration, inclusive-cpu, self-cpu, name, start or any column", set_sort},
    {"filter", "TEXT", "only rows whose name matches, and the path to each", set_filter},
    {"clear", "", "remove the filter", set_filter},
    {"limit", "N", "the most rows to show; 0 shows all", set_limit},
    {"depth", "N|all", "the levels to show", set_depth},
    {"help", "", "show this list", NULL},
    {"quit", "", "leave", NULL},
};

static json_t *usage_of(const struct command *command)
{
    return json_sprintf("%s%s%s", command->name, *command->argument ? " " : "", command->argument);
}

static void print_help(void)
{
    struct dfp_table table = {0};

    dfp_table_column(&table, "", 0);
    dfp_table_column(&table, "", 0);
    for (const struct command *command = commands; command < commands + DFP_COUNT(commands); command++) {
        dfp_cell(&table, "%s%s%s", command->name, *command->argument ? " " : "", command->argument);
        dfp_cell(&table, "%s", command->help);
    }
    dfp_table_print(&table, stdout);
}

static void print_help_as_json(void)
{
    json_t *list = json_array(), *answer = json_pack("{so}", "commands", list);

    for (const struct command *command = commands; command < commands + DFP_COUNT(commands); command++)
        json_array_append_new(list, json_pack("{so ss}", "usage", usage_of(command), "help", command->help));
    dfp_json_print(stdout, answer);
    json_decref(answer);
}

/* An error is a response like any other, so it goes to stdout. */
static void print_error(const struct inspect_session *session, const struct dfp_error *err)
{
    if (session->as_json) {
        json_t *answer = json_pack("{so ss?}", "error", dfp_json_repaired(err->cause), "remedy", err->remedy);
        dfp_json_print(stdout, answer);
        json_decref(answer);
    } else {
        dfp_print_styled(stdout, DFP_RED, "error: %s%s%s", err->cause, err->remedy ? "; " : "",
                         err->remedy ? err->remedy : "");
        putchar('\n');
    }
}

/* Cuts the line into a command and its argument. NULL when it is not a sound one. */
static const struct command *parse(char *line, const char **argument, struct dfp_error *err)
{
    size_t len = strlen(line);

    while (len && strchr(" \t", line[len - 1]))
        line[--len] = 0;
    const char *name = strsep(&line, " \t");
    *argument = line ? line + strspn(line, " \t") : "";
    for (const struct command *command = commands; command < commands + DFP_COUNT(commands); command++) {
        if (strcmp(name, command->name) != 0)
            continue;
        if (!*command->argument == !**argument)
            return command;
        dfp_fail(err, -EINVAL, NULL, "%s takes %s", name,
                 *command->argument ? command->argument : "no argument");
        return NULL;
    }
    dfp_fail(err, -EINVAL, "'help' lists them", "there is no command '%.80s'", name);
    return NULL;
}

/* False after `quit`. *filter keeps the text that the view's filter points to. */
static bool respond(struct inspect_session *session, char *line, char **filter)
{
    struct request request = {.session = session, .view = session->view};
    struct dfp_error err;
    const struct command *command = parse(line, &request.argument, &err);

    if (command && !command->change) {
        if (!strcmp(command->name, "quit"))
            return false;
        (session->as_json ? print_help_as_json : print_help)();
    } else if (!command || command->change(&request, &err) < 0 ||
               inspect_show(session, &request.view, request.overview, &err) < 0) {
        print_error(session, &err);
    } else {
        char *kept = request.view.outline.filter ? dfp_format("%s", request.view.outline.filter) : NULL;
        free(*filter);
        session->view = request.view;
        session->view.outline.filter = *filter = kept;
    }
    return true;
}

static void end_response(void)
{
    puts("-- end --");
    fflush(stdout);
}

void inspect_interact(struct inspect_session *session)
{
    struct cli_prompt prompt;
    char *filter = NULL;
    bool more = true;

    end_response();
    cli_prompt_open(&prompt);
    for (const char *line; more && !ferror(stdout) && (line = cli_prompt_read(&prompt, "dfprof> "));) {
        if (prompt.cancelled)
            continue;
        char *words = dfp_format("%s", line + strspn(line, " \t"));
        more = !*words || respond(session, words, &filter);
        free(words);
        end_response();
    }
    cli_prompt_close(&prompt);
    free(filter);
}
