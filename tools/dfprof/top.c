/* The hottest functions, files, lines or libraries, or one function's neighbours. */
#include "analysis/calls/top.h"
#include "analysis/findings/findings.h"
#include "answer.h"
#include "base/memory.h"
#include "draw.h"

#include <errno.h>

struct settings {
    struct dfp_top_options top;
    int by, order;
};

static const struct {
    const char *title, *heading, *noun;
} kinds[] = {[DFP_BY_FUNCTION] = {"Functions", "Function", "function"},
             [DFP_BY_FILE] = {"Source files", "File", "file"},
             [DFP_BY_LINE] = {"Source lines", "Function", "line"},
             [DFP_BY_LIBRARY] = {"Libraries", "Library", "file"}};

static int ask(json_t *answer, const struct dfp_profile *profile, const void *context, struct dfp_error *err)
{
    const struct settings *settings = context;
    struct dfp_top_options options = settings->top;

    if (options.callers && options.callees)
        return dfp_fail(err, -EINVAL, "ask for one at a time", "--callers and --callees cannot be combined");
    options.by = (enum dfp_top_by)settings->by;
    options.by_total = settings->order;
    return dfp_set_top(answer, profile, &options, err);
}

static void draw_centre(const json_t *answer, bool callers)
{
    const json_t *function = json_object_get(answer, "function");
    int64_t others = dfp_get_integer(function, "other_matches");
    char *title = dfp_format("%s of %s", callers ? "Callers" : "Callees", dfp_get_text(function, "name"));

    cli_draw_title(answer, title);
    printf("It has %s itself, and %s with its callees.",
           dfp_percent_text(dfp_get_number(function, "self_share")).text,
           dfp_percent_text(dfp_get_number(function, "total_share")).text);
    if (others)
        printf(" It is the heaviest of %s that match.", dfp_counted(others + 1, "function").text);
    printf("\n\n");
    free(title);
}

static void source_cell(struct cli_table *table, const json_t *row, bool whole_path)
{
    const char *file = dfp_get_text(row, "file");

    if (*file && dfp_has(row, "line"))
        cli_table_cell(table, "%s:%ld", whole_path ? file : dfp_basename(file), dfp_get_integer(row, "line"));
    else
        cli_table_cell(table, "-");
}

static void draw(const json_t *answer, const void *context)
{
    const struct settings *settings = context;
    uint32_t shrink = settings->top.full_names ? 0 : CLI_SHRINK;
    struct cli_table table = {0};
    struct dfp_buffer name = {0};

    if (dfp_has(answer, "function"))
        draw_centre(answer, settings->top.callers);
    else
        cli_draw_title(answer, kinds[settings->by].title);
    cli_columns_of_weights(&table, "Self", "Total");
    cli_table_column(&table, settings->by == DFP_BY_LINE ? "Line" : "Library", CLI_OPTIONAL | shrink);
    cli_table_column(&table, kinds[settings->by].heading, shrink);
    dfp_json_each (row, json_object_get(answer, "rows")) {
        cli_cell_weight(&table, answer, row, "self");
        cli_cell_weight(&table, answer, row, "total");
        if (settings->by == DFP_BY_LINE)
            source_cell(&table, row, settings->top.full_names);
        else
            cli_cell_member(&table, row, "module", DFP_COLUMN_TEXT);
        cli_table_style(&table, CLI_DIM);
        cli_append_function(&name, row);
        cli_cell_take(&table, &name);
    }
    cli_table_print(&table, stdout);
    cli_draw_count(dfp_get_integer(answer, "shown"), dfp_get_integer(answer, "of"), kinds[settings->by].noun);
    cli_draw_wait_places(json_object_get(answer, "blocking"), "% of all waiting");
}

int cli_top(int argc, char **argv)
{
    struct settings settings = {.top.limit = 20};
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &settings.top.limit, "N", "the most rows to show (20); 0 shows all"},
        {"by", 0, CLI_CHOICE, &settings.by, "function|file|line|library", "what a row is"},
        {"sort", 0, CLI_CHOICE, &settings.order, "self|total", "rank by own weight, or with callees"},
        {"callers", 0, CLI_TEXT, &settings.top.callers, "FUNCTION", "list what calls this function"},
        {"callees", 0, CLI_TEXT, &settings.top.callees, "FUNCTION", "list what it calls"},
        {"full-symbols", 0, CLI_FLAG, &settings.top.full_names, NULL, "do not shorten names"},
        {0}};

    return cli_answer(&(struct cli_question){.usage = "top FILE... [options]",
                                             .about =
                                                 "Ranks functions by their own samples (Self) and by those "
                                                 "with their callees (Total).\n",
                                             .options = options,
                                             .needs_samples = true,
                                             .ask = ask,
                                             .draw = draw,
                                             .settings = &settings},
                      argc, argv);
}
