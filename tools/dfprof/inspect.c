/* The ranked tree of operations, phases and functions. */
#include "inspect_session.h"

#include "base/memory.h"
#include "input.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { DEFAULT_ROWS = 30 };

struct arguments {
    const char *semantic, *function, *slowest, *sort, *columns;
};

/* An option's id may leave out its kind, which the option gives. */
static int open_option(struct inspect_session *session, const char *kind, const char *id,
                       struct dfp_error *err)
{
    if (!id)
        return 0;
    bool bare = isdigit((unsigned char)*id) && !id[strspn(id, "0123456789:")];
    char *whole = bare ? dfp_format("%s:%s", kind, id) : dfp_format("%s", id);
    int rc = dfp_view_open(&session->view, &session->inspector, whole, err);
    free(whole);
    return rc;
}

static int choose_columns(struct inspect_session *session, const char *list, struct dfp_error *err)
{
    session->columns.after_defaults = !list || *list == '+';
    char *names = dfp_format("%s", list ? list + session->columns.after_defaults : ""),
         *rest = list ? names : NULL;
    int rc = 0;

    for (struct dfp_column column; rest && rc >= 0;) {
        const char *name = strsep(&rest, ",");
        rc = dfp_find_column(session->inspector.whole.profile, name + strspn(name, " +"), &column, err);
        if (rc >= 0)
            dfp_push(&session->columns.chosen, column);
    }
    free(names);
    return rc;
}

static int choose_view(struct inspect_session *session, const struct arguments *arguments,
                       struct dfp_error *err)
{
    if (arguments->semantic && arguments->function)
        return dfp_fail(err, -EINVAL, "a function's id holds its scope's",
                        "--semantic and --function cannot be combined");
    const struct dfp_rollup *rollup = &session->inspector.whole;
    const char *sort = arguments->sort                                                   ? arguments->sort
                       : dfp_ranks_by_weight(rollup) || dfp_weighs_heap(rollup->profile) ? "inclusive-cpu"
                                                                                         : "duration";
    int rc = dfp_find_column(rollup->profile, sort, &session->view.outline.sort, err);

    rc = rc < 0 ? rc : choose_columns(session, arguments->columns, err);
    rc = rc < 0 ? rc : open_option(session, "slowest", arguments->slowest, err);
    rc = rc < 0 ? rc : open_option(session, "semantic", arguments->semantic, err);
    rc = rc < 0 ? rc : open_option(session, "function", arguments->function, err);
    if (rc >= 0 && arguments->slowest && !session->view.call.scope)
        return dfp_fail(err, -EINVAL, "give --slowest S:N, and open only rows under semantic:S",
                        "the row to open is not inside the call '%s'", arguments->slowest);
    return rc;
}

static int run(struct inspect_session *session, const struct dfp_profile *profile,
               const struct arguments *arguments, struct dfp_error *err)
{
    const struct dfp_outline_options *outline = &session->view.outline;
    struct dfp_arena arena = {0};

    session->header = dfp_header_of(&arena, profile);
    dfp_inspector_init(&session->inspector, profile, outline->all_frames);
    int rc = choose_view(session, arguments, err);
    rc = rc < 0
             ? rc
             : inspect_show(session, &session->view, dfp_is_root(outline->opened) && !outline->filter, err);
    if (rc >= 0 && session->interactive)
        inspect_interact(session);
    dfp_inspector_deinit(&session->inspector);
    dfp_arena_free(&arena);
    dfp_array_free(&session->columns.chosen);
    return rc;
}

static int load(const struct cli_input *input, const dfp_text_array *paths, bool interactive,
                struct dfp_profile *profile, struct dfp_error *err)
{
    dfp_each (path, paths) {
        if (interactive && !strcmp(*path, "-")) {
            dfp_profile_init(profile);
            return dfp_fail(err, -EINVAL, "give the profile as a file",
                            "--interactive reads its commands from standard input");
        }
    }
    return cli_input_load(input, paths->items, paths->len, profile, err);
}

int cli_inspect(int argc, char **argv)
{
    struct inspect_session session = {.view.outline = {.depth = UINT64_MAX, .limit = UINT64_MAX}};
    struct dfp_outline_options *outline = &session.view.outline;
    struct arguments arguments = {0};
    struct cli_input input;
    const struct cli_option options[] = {
        {"semantic", 0, CLI_TEXT, &arguments.semantic, "ID", "open an operation or phase, by its id or name"},
        {"function", 0, CLI_TEXT, &arguments.function, "S:F", "open a function, by its id"},
        {"slowest", 0, CLI_TEXT, &arguments.slowest, "S:N", "open the Nth slowest call of scope S"},
        {"depth", 0, CLI_COUNT, &outline->depth, "N", "the levels to show below the top rows"},
        {"limit", 'n', CLI_COUNT, &outline->limit, "N", "the most rows to show (30); 0 shows all"},
        {"sort", 0, CLI_TEXT, &arguments.sort, "KEY",
         "duration, inclusive-cpu, self-cpu, name, start or any column"},
        {"columns", 0, CLI_TEXT, &arguments.columns, "LIST",
         "such as calls,p99,active or a counter; +LIST adds them"},
        {"filter", 0, CLI_TEXT, &outline->filter, "TEXT",
         "only rows whose name matches, and the path to each"},
        {"full-symbols", 0, CLI_FLAG, &outline->full_names, NULL, "do not shorten names"},
        {"all-frames", 0, CLI_FLAG, &outline->all_frames, NULL,
         "do not fold chains of callers, or recursion"},
        {"interactive", 'i', CLI_FLAG, &session.interactive, NULL, "read commands from standard input"},
        {"json", 0, CLI_FLAG, &session.as_json, NULL, "print JSON"},
        {0}};
    const struct cli_syntax syntax = {
        .usage = "inspect FILE... [options]",
        .about = "Ranks operations and phases by their exact time, with the sampled "
                 "functions under each,\nthe largest hotspots, and findings. Every row "
                 "has an id that opens it.\n",
        .options = {options, cli_input_init(&input)}};
    dfp_text_array paths = {0};
    struct dfp_profile profile;
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &paths);
    input.load.ignores_times = true;
    outline->brief = outline->limit == UINT64_MAX;
    outline->limit = outline->brief ? DEFAULT_ROWS : outline->limit;
    int rc = load(&input, &paths, session.interactive, &profile, &err);
    if (rc >= 0)
        dfp_rank_without_idle(&profile);
    rc = rc < 0 ? rc : run(&session, &profile, &arguments, &err);
    dfp_profile_deinit(&profile);
    cli_input_deinit(&input);
    dfp_array_free(&paths);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}
