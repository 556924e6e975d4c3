#include "render/json/diff.h"
#include "analysis/compare/run_summary.h"
#include "input.h"
#include "render/text/diff.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

struct request {
    struct cli_input input;
    dfp_text_array base, next, scopes;
    double fail_above;
    bool json, strict;
    struct dfp_diff_layout layout;
};

/* The shared --scope would keep only the last of several, and a gate must not forget one. */
static void take_over_scope_option(struct request *request)
{
    for (struct cli_option *option = request->input.options; option->name; option++) {
        if (!strcmp(option->name, "scope")) {
            option->kind = CLI_LIST;
            option->target = &request->scopes;
            option->help = "compare and test only this scope; may be repeated";
        }
    }
}

static int parse(struct request *request, int argc, char **argv, struct dfp_error *err)
{
    const struct cli_option options[] = {
        {"vs", 0, CLI_OPERANDS, &request->next, "NEW...", "the new runs"},
        {"fail-above", 0, CLI_NUMBER, &request->fail_above, "PERCENT",
         "exit 1 when a scope is slower, or by a heap weight larger, by more"},
        {"strict", 0, CLI_FLAG, &request->strict, NULL, "with --fail-above, also exit 1 when inconclusive"},
        {"json", 0, CLI_FLAG, &request->json, NULL, "print JSON, with every row"},
        {"markdown", 0, CLI_FLAG, &request->layout.markdown, NULL, "print Markdown"},
        {"limit", 0, CLI_COUNT, &request->layout.limit, "N", "rows in a table; 0 for all (default 25)"},
        {0}};
    const struct cli_syntax syntax = {
        .usage = "diff BASE NEW [options]\n       dfprof diff BASE... --vs NEW... [options]",
        .about =
            "Compares runs in absolute time, and says when a change is only noise. A run is a file, or a\n"
            "folder of ranks. Five runs a side give the best estimate of the noise.\n",
        .options = {options, cli_input_init(&request->input)}};

    take_over_scope_option(request);
    cli_parse(&syntax, argc, argv, &request->base);
    if (!request->next.len && request->base.len == 2)
        dfp_push(&request->next, request->base.items[--request->base.len]);
    if (!request->base.len || !request->next.len)
        return dfp_fail(err, -EINVAL, "use 'dfprof diff BASE NEW', or 'dfprof diff BASE... --vs NEW...'",
                        "name the runs on both sides");
    if (request->strict && isnan(request->fail_above))
        return dfp_fail(err, -EINVAL, "add --fail-above PERCENT", "--strict needs a budget");
    if (request->json && request->layout.markdown)
        return dfp_fail(err, -EINVAL, NULL, "choose one of --json and --markdown");
    return 0;
}

static int add_side(const struct cli_input *input, const dfp_text_array *operands, struct dfp_runs *set,
                    struct dfp_error *err)
{
    dfp_run_files_array runs = {0};
    int rc = dfp_run_files_split(operands->items, operands->len,
                                 (struct dfp_run_choice){.ranks = input->load.ranks}, &runs, err);

    for (uint32_t i = 0; i < runs.len && rc >= 0; i++) {
        struct dfp_profile profile;
        rc = cli_input_load_run(input, &runs.items[i], &profile, err);
        if (rc >= 0)
            dfp_runs_add(set, &profile, runs.items[i].name, runs.items[i].missing);
        dfp_profile_deinit(&profile);
    }
    dfp_run_files_free_all(&runs);
    return rc;
}

/* The log of a CI job must show why, even when stdout goes to a file. */
static int gate_status(const struct request *request, const struct dfp_gate *gate)
{
    bool undecided = gate->result == DFP_GATE_UNDECIDED;

    fflush(stdout);
    if (undecided || request->json || !isatty(STDOUT_FILENO)) {
        dfp_each (reason, &gate->reasons)
            cli_warn("%s: %s",
                     undecided ? "the budget cannot be tested"
                     : (uint32_t)(reason - gate->reasons.items) < gate->excesses
                         ? "over the budget"
                         : "not shown to be within the budget",
                     *reason);
        dfp_each (warning, &gate->warnings)
            cli_warn("%s", *warning);
    }
    return undecided ? CLI_FAILED : gate->result == DFP_GATE_FAILED ? CLI_CHECK_FAILED : CLI_DONE;
}

static int compare(const struct request *request, const struct dfp_runs *set, uint32_t base_count,
                   struct dfp_error *err)
{
    struct dfp_arena arena = {0};
    struct dfp_diff diff;
    int rc = dfp_diff_init(&diff, &arena, set, base_count, err);

    if (rc >= 0 && request->json)
        rc = dfp_json_check_diff(&diff, err);
    if (rc >= 0 && !isnan(request->fail_above))
        dfp_diff_gate(&diff, request->fail_above / 100, request->strict);
    if (rc >= 0 && request->json) {
        json_t *json = dfp_json_diff(&diff);
        dfp_json_print(stdout, json);
        json_decref(json);
    } else if (rc >= 0) {
        dfp_print_diff(stdout, &diff, &request->layout);
    }
    rc = rc < 0 ? rc : gate_status(request, &diff.gate);
    dfp_arena_free(&arena);
    return rc;
}

int cli_diff(int argc, char **argv)
{
    struct request request = {.fail_above = NAN, .layout.limit = 25};
    struct dfp_error err;
    struct dfp_runs set;
    int rc = parse(&request, argc, argv, &err);

    dfp_runs_init(&set, request.scopes.items, request.scopes.len);
    if (rc >= 0)
        rc = add_side(&request.input, &request.base, &set, &err);
    uint32_t base_count = set.runs.len;
    if (rc >= 0)
        rc = add_side(&request.input, &request.next, &set, &err);
    if (rc >= 0)
        rc = compare(&request, &set, base_count, &err);
    dfp_runs_deinit(&set);
    dfp_array_free(&request.base);
    dfp_array_free(&request.next);
    dfp_array_free(&request.scopes);
    cli_input_deinit(&request.input);
    return rc < 0 ? cli_fail(&err) : rc;
}
