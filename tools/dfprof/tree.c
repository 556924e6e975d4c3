/* The call tree. */
#include "analysis/calls/top.h"
#include "analysis/findings/findings.h"
#include "answer.h"
#include "draw.h"

enum { DEEPEST_INDENT = 18 };

static int ask(json_t *answer, const struct dfp_profile *profile, const void *settings, struct dfp_error *err)
{
    (void)err;
    dfp_set_tree(answer, profile, settings);
    return 0;
}

static void draw(const json_t *answer, const void *settings)
{
    const struct dfp_tree_options *options = settings;
    int64_t hidden = dfp_get_integer(answer, "hidden_branches");
    struct cli_table table = {0};
    struct dfp_buffer name = {0};

    cli_draw_title(answer, options->inverted ? "Functions, each above its callers" : "Call tree");
    cli_columns_of_weights(&table, "Total", "Self");
    cli_table_column(&table, "Function", options->full_names ? 0 : CLI_SHRINK);
    dfp_json_each (row, json_object_get(answer, "rows")) {
        cli_cell_weight(&table, answer, row, "total");
        cli_cell_weight(&table, answer, row, "self");
        cli_append_indent(&name, dfp_get_integer(row, "depth"), DEEPEST_INDENT);
        cli_append_function(&name, row);
        cli_cell_take(&table, &name);
    }
    cli_table_print(&table, stdout);
    putchar('\n');
    cli_print_styled(stdout, CLI_DIM, "Showing %s",
                     dfp_counted(dfp_get_integer(answer, "shown"), "row").text);
    if (hidden)
        cli_print_styled(stdout, CLI_DIM, "; --min-pct %g%s %s %s %s", options->least_percent,
                         options->depth == UINT64_MAX ? "" : " and --depth",
                         options->depth == UINT64_MAX ? "hides" : "hide", dfp_count_text(hidden).text,
                         hidden == 1 ? "branch" : "branches");
    puts(".");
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

    return cli_answer(&(struct cli_question){.usage = "tree FILE... [options]",
                                             .about = "Shows who calls whom, the heaviest branch first.\n",
                                             .options = options,
                                             .needs_samples = true,
                                             .ask = ask,
                                             .draw = draw,
                                             .settings = &settings},
                      argc, argv);
}
