/* The call tree. */
#include "render/json/calls.h"
#include "render/text/calls.h"
#include "view.h"

static const void *analyse(struct dfp_arena *arena, const struct dfp_header *header, const void *options,
                           struct dfp_error *err)
{
    (void)err;
    return dfp_branches_of(arena, header->profile, options);
}

static void print(FILE *out, const struct dfp_header *header, const void *result)
{
    dfp_print_branches(out, header, result);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *result)
{
    dfp_json_set_branches(answer, header->profile, result);
}

int cli_tree(int argc, char **argv)
{
    struct dfp_tree_options settings = {.depth = UINT64_MAX, .least_percent = 1};
    const struct cli_option options[] = {
        {"depth", 0, CLI_COUNT, &settings.depth, "N", "the levels to show below the top rows"},
        {"min-pct", 0, CLI_NUMBER, &settings.least_percent, "PERCENT", "hide lighter branches (1)"},
        {"invert", 0, CLI_FLAG, &settings.inverted, NULL, "start from the leaves, and show their callers"},
        {"merge-recursion", 0, CLI_FLAG, &settings.merge_recursion, NULL,
         "show a function that calls itself once"},
        {"full-symbols", 0, CLI_FLAG, &settings.full_names, NULL, "do not shorten names"},
        {0}};

    return cli_show(&(struct cli_view){.usage = "tree FILE... [options]",
                                       .about = "Shows who calls whom, the heaviest branch first.\n",
                                       .options = options,
                                       .needs_samples = true,
                                       .analyse = analyse,
                                       .print = print,
                                       .set_json = set_json,
                                       .settings = &settings},
                    argc, argv);
}
