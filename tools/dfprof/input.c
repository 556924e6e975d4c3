#include "input.h"

#include <string.h>

const struct cli_option *cli_input_init(struct cli_input *input)
{
    struct dfp_filter *filter = &input->load.filter;
    struct dfp_window_options *window = &input->load.window;
    const struct cli_option options[] = {
        {"scope", 0, CLI_TEXT, &filter->scope, "NAME", "only this scope, or path such as query/parse"},
        {"tag", 0, CLI_LIST, &filter->tags, "KEY[=VALUE]", "only scopes with this tag"},
        {"result", 0, CLI_TEXT, &filter->result, "TEXT", "only scopes that ended with this result"},
        {"slower-than", 0, CLI_DURATION, &filter->slower_than_ns, "TIME", "only operations slower than this"},
        {"thread", 0, CLI_TEXT, &filter->thread, "NAME|TID|hottest", "only this thread"},
        {"pid", 0, CLI_COUNT, &filter->pid, "PID", "only this process"},
        {"from", 0, CLI_TEXT, &window->from, "TIME", "only from this time: 1.5s, 14:02:10, or ISO 8601"},
        {"to", 0, CLI_TEXT, &window->to, "TIME", "only up to this time"},
        {"last", 0, CLI_TEXT, &window->last, "TIME", "only this long before the end, or before --to"},
        {"include", 0, CLI_LIST, &filter->include, "FUNCTION", "only stacks that hold a matching function"},
        {"exclude", 0, CLI_LIST, &filter->exclude, "FUNCTION", "leave out stacks that hold one"},
        {"own-code", 0, CLI_FLAG, &input->load.folding.system_code, NULL,
         "charge libraries to their nearest own caller"},
        {"own", 0, CLI_LIST, &input->load.own, "PATTERN", "this function, file or binary is own code"},
        {"not-own", 0, CLI_LIST, &input->load.not_own, "PATTERN", "this one is not"},
        {"fold-inlined", 0, CLI_FLAG, &input->load.folding.inlined, NULL,
         "charge inlined functions to their callers"},
        {"ranks", 0, CLI_TEXT, &input->load.ranks, "LIST", "only these MPI ranks, such as 0,2-5"},
        {"weight", 0, CLI_TEXT, &input->load.weight, "NAME",
         "cpu, blocked, holding, allocated, live and others"},
        {"sample-type", 0, CLI_TEXT, &input->load.weight, "NAME", "the same, for a pprof's sample types"},
        {"binary", 0, CLI_LIST, &input->load.binaries, "FILE", "name raw addresses from this binary"},
        {"symbol-dir", 0, CLI_LIST, &input->load.symbol_dirs, "DIR",
         "look here for binaries and debug files"},
        {0}};

    _Static_assert(sizeof options <= sizeof input->options, "the table of options must fit");
    *input = (struct cli_input){0};
    return memcpy(input->options, options, sizeof options);
}

void cli_input_deinit(struct cli_input *input)
{
    dfp_load_options_deinit(&input->load);
}

int cli_input_find_runs(const struct cli_input *input, const char *const *paths, size_t count,
                        dfp_run_files_array *runs, struct dfp_error *err)
{
    return dfp_find_runs(&input->load, paths, count, runs, err);
}

static int print_warnings(dfp_warning_array *warnings, int rc)
{
    dfp_each (warning, warnings)
        cli_warn("%s", *warning);
    dfp_warnings_free(warnings);
    return rc;
}

int cli_input_load_run(const struct cli_input *input, const struct dfp_run_files *run,
                       struct dfp_profile *profile, struct dfp_error *err)
{
    dfp_warning_array warnings = {0};
    return print_warnings(&warnings, dfp_load_run(&input->load, run, profile, &warnings, err));
}

int cli_input_load(const struct cli_input *input, const char *const *paths, size_t count,
                   struct dfp_profile *profile, struct dfp_error *err)
{
    dfp_warning_array warnings = {0};
    return print_warnings(&warnings, dfp_load(&input->load, paths, count, profile, &warnings, err));
}

void cli_warn_lines(struct dfp_buffer *lines)
{
    for (char *rest = (char *)dfp_buffer_text(lines), *line; (line = strsep(&rest, "\n"));)
        if (*line)
            cli_warn("%s", line);
}
