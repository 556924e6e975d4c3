/* A function's source, with the weight on each line. */
#include "analysis/calls/lines.h"
#include "analysis/ranks/ranks.h"
#include "answer.h"
#include "balance_text.h"
#include "base/memory.h"
#include "draw.h"
#include "source.h"

#include <string.h>

enum { TAB_STOP = 8 };

struct settings {
    const char *function;
    uint64_t limit;
};

static const char *source_dir;

/* Under --source-dir, the longest end of the recorded path that exists. */
static bool read_source(const char *path, struct dfp_buffer *contents)
{
    for (const char *end = path; source_dir && end; end = strchr(end + 1, '/')) {
        char *moved = dfp_format("%s/%s", source_dir, end);
        bool found = cli_read_source(moved, contents);
        free(moved);
        if (found)
            return true;
        contents->len = 0;
    }
    return cli_read_source(path, contents);
}

static int ask(json_t *answer, const struct dfp_profile *profile, const void *context, struct dfp_error *err)
{
    const struct settings *settings = context;
    int rc = dfp_set_annotation(answer, profile, settings->function, settings->limit, read_source, err);

    dfp_json_each (function, json_object_get(answer, "functions"))
        dfp_set_lines_by_rank(function, profile);
    return rc;
}

static void text_cell(struct cli_table *table, const char *text)
{
    struct dfp_buffer spaced = {0};

    for (; *text; text++) {
        if (*text == '\t')
            dfp_buffer_printf(&spaced, "%*s", (int)(TAB_STOP - spaced.len % TAB_STOP), "");
        else
            dfp_buffer_append(&spaced, text, 1);
    }
    cli_cell_take(table, &spaced);
}

static void add_line(struct cli_table *table, const json_t *answer, const json_t *function,
                     const json_t *line)
{
    int64_t total = dfp_get_integer(line, "total");
    bool hottest = dfp_get_integer(line, "line") == dfp_get_integer(function, "hottest");
    json_t *share = dfp_json_ratio((double)total, dfp_get_number(function, "total"));

    cli_cell_value(table, answer, dfp_get_integer(line, "self") ? json_object_get(line, "self") : NULL,
                   DFP_COLUMN_WEIGHT, "");
    cli_cell_value(table, answer, total ? json_object_get(line, "total") : NULL, DFP_COLUMN_WEIGHT, "");
    cli_cell_value(table, answer, total ? share : NULL, DFP_COLUMN_SHARE, "");
    cli_table_cell(table, "%s%ld", hottest ? "> " : "", dfp_get_integer(line, "line"));
    cli_table_style(table, hottest ? CLI_RED : CLI_DIM);
    text_cell(table, dfp_get_text(line, "text"));
    cli_table_style(table, hottest                           ? CLI_RED
                           : json_number_value(share) >= 0.1 ? CLI_YELLOW
                           : total                           ? CLI_PLAIN
                                                             : CLI_DIM);
    json_decref(share);
}

static void draw_lines(const json_t *answer, const json_t *function)
{
    struct cli_table table = {0};
    int64_t previous = 0;

    cli_table_column(&table, "Self", CLI_RIGHT);
    cli_table_column(&table, "Total", CLI_RIGHT);
    cli_table_column(&table, "%", CLI_RIGHT);
    cli_table_column(&table, "Line", CLI_RIGHT);
    cli_table_column(&table, "Source", CLI_OPTIONAL);
    dfp_json_each (line, json_object_get(function, "lines")) {
        bool gap = previous && dfp_has(line, "text") && dfp_get_integer(line, "line") > previous + 1;
        for (uint32_t i = 0; gap && i < table.flags.len; i++)
            cli_table_cell(&table, "%s", i == 3 ? "…" : "");
        add_line(&table, answer, function, line);
        previous = dfp_get_integer(line, "line");
    }
    putchar('\n');
    cli_table_print(&table, stdout);
}

static const char *source_note(const json_t *function)
{
    const char *status = dfp_get_text(function, "source");

    if (!dfp_has(function, "file"))
        return "It has no line numbers: build it with -g, or see 'dfprof libs'.";
    if (!strcmp(status, "missing"))
        return "The source cannot be read, so only the sampled lines are listed; --source-dir gives its "
               "folder.";
    if (!strcmp(status, "changed"))
        return "The source has changed since the capture, so only the sampled lines are listed.";
    if (!strcmp(status, "unverified"))
        return "The profile has no checksum of this source, so it may have changed since.";
    return NULL;
}

static void draw_function(const json_t *answer, const json_t *function)
{
    const char *note = source_note(function), *unit = dfp_get_text(cli_weight(answer), "unit");
    double unlisted = dfp_get_number(function, "unlisted");
    struct dfp_buffer name = {0};

    cli_append_function(&name, function);
    cli_print_styled(stdout, CLI_BOLD, "%s", dfp_buffer_text(&name));
    dfp_buffer_free(&name);
    putchar('\n');
    cli_print_styled(stdout, CLI_PLAIN, "  %s: self %s (%s), total %s (%s)",
                     dfp_has(function, "file")     ? dfp_get_text(function, "file")
                     : dfp_has(function, "module") ? dfp_get_text(function, "module")
                                                   : "no source",
                     dfp_amount_text(dfp_get_number(function, "self"), unit).text,
                     dfp_percent_text(dfp_get_number(function, "self_share")).text,
                     dfp_amount_text(dfp_get_number(function, "total"), unit).text,
                     dfp_percent_text(dfp_get_number(function, "total_share")).text);
    putchar('\n');
    if (note)
        cli_print_wrapped(stdout, CLI_YELLOW, "  ! ", note);
    if (!dfp_has(function, "file"))
        return;
    draw_lines(answer, function);
    if (unlisted != 0)
        printf("\nOf its self weight, %s is on lines that are unknown or not listed.\n",
               dfp_amount_text(unlisted, unit).text);
}

static void draw(const json_t *answer, const void *settings)
{
    json_t *functions = json_object_get(answer, "functions");

    (void)settings;
    cli_draw_title(answer, "Source lines");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        if (i)
            putchar('\n');
        draw_function(answer, json_array_get(functions, i));
        cli_print_lines_by_rank(stdout, json_object_get(json_array_get(functions, i), "by_rank"),
                                dfp_get_text(cli_weight(answer), "unit"));
    }
    if (dfp_get_integer(answer, "of") > 1)
        cli_draw_count(dfp_get_integer(answer, "shown"), dfp_get_integer(answer, "of"), "matching function");
}

int cli_annotate(int argc, char **argv)
{
    struct settings settings = {.limit = 3};
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &settings.limit, "N",
         "the most matching functions to show (3); 0 shows all"},
        {"source-dir", 0, CLI_TEXT, &source_dir, "DIR", "look here for sources that have moved"},
        {0}};

    return cli_answer(&(struct cli_question){.usage = "annotate FILE... [FUNCTION] [options]",
                                             .about =
                                                 "Shows a function's source with the samples on each line, "
                                                 "and marks the hottest with '>'.\nWith no FUNCTION, it "
                                                 "shows the heaviest that has line numbers.\n",
                                             .options = options,
                                             .subject = &settings.function,
                                             .needs_samples = true,
                                             .ask = ask,
                                             .draw = draw,
                                             .settings = &settings},
                      argc, argv);
}
