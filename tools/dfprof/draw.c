#include "draw.h"

#include "analysis/findings/findings.h"
#include "base/memory.h"

#include <string.h>

enum { ROOM_FOR_AN_ALIAS = 32, ROOM_FOR_HOTTEST = 38 }; /* bytes of names */

json_t *cli_weight(const json_t *answer)
{
    return json_array_get(json_object_get(answer, "series"), (size_t)dfp_get_integer(answer, "weight"));
}

const char *cli_weight_heading(const json_t *answer, const char *otherwise)
{
    return strcmp(dfp_get_text(cli_weight(answer), "unit"), "samples") ? otherwise : "Samples";
}

struct dfp_short_text cli_figure_text(const json_t *figure)
{
    return dfp_amount_text(dfp_get_number(figure, "value"), dfp_get_text(figure, "unit"));
}

/* ---- Cells ---- */

/* It never rounds to all or nothing. */
static void share_cell(struct cli_table *table, double share)
{
    if (share > 0 && share < 0.0005)
        cli_table_cell(table, "<0.1");
    else
        cli_table_cell(table, "%.1f", share >= 0.9995 && share < 1 ? 99.9 : share * 100);
}

void cli_cell_value(struct cli_table *table, const json_t *answer, const json_t *value,
                    enum dfp_column_unit unit, const char *absent)
{
    double number = json_number_value(value);

    if (!value || json_is_null(value))
        cli_table_cell(table, "%s", absent);
    else if (unit == DFP_COLUMN_TEXT)
        cli_table_cell(table, "%s", json_string_value(value));
    else if (unit == DFP_COLUMN_SHARE)
        share_cell(table, number);
    else if (unit == DFP_COLUMN_RATIO)
        cli_table_cell(table, "%.2f", number);
    else if (unit == DFP_COLUMN_COUNT || number == 0)
        cli_table_cell(table, "%s", dfp_count_text(json_integer_value(value)).text);
    else if (unit == DFP_COLUMN_TIME)
        cli_table_cell(table, "%s", dfp_duration_text(number).text);
    else
        cli_table_cell(table, "%s", dfp_amount_text(number, dfp_get_text(cli_weight(answer), "unit")).text);
}

void cli_cell_member(struct cli_table *table, const json_t *object, const char *key,
                     enum dfp_column_unit unit)
{
    cli_cell_value(table, NULL, json_object_get(object, key), unit, "-");
}

void cli_cell_weight(struct cli_table *table, const json_t *answer, const json_t *row, const char *key)
{
    char *share = dfp_format("%s_share", key);

    cli_cell_value(table, answer, json_object_get(row, key), DFP_COLUMN_WEIGHT, "-");
    cli_cell_member(table, row, share, DFP_COLUMN_SHARE);
    free(share);
}

void cli_columns_of_weights(struct cli_table *table, const char *first, const char *second)
{
    cli_table_column(table, first, CLI_RIGHT);
    cli_table_column(table, "%", CLI_RIGHT);
    cli_table_column(table, second, CLI_RIGHT);
    cli_table_column(table, "%", CLI_RIGHT);
}

void cli_append_function(struct dfp_buffer *out, const json_t *function)
{
    const json_t *aliases = json_object_get(function, "aliases");
    const char *name = dfp_get_text(function, "name"), *alias = json_string_value(json_array_get(aliases, 0));
    size_t count = json_array_size(aliases);

    dfp_buffer_printf(out, "%s", name);
    if (count == 1 && strlen(name) + strlen(alias) <= ROOM_FOR_AN_ALIAS)
        dfp_buffer_printf(out, " (same code as %s)", alias);
    else if (count)
        dfp_buffer_printf(out, " (%zu %s)", count, count == 1 ? "alias" : "aliases");
}

/* After the first, only what matters and fits a column. */
void cli_append_hottest(struct dfp_buffer *out, const json_t *functions)
{
    size_t start = out->len;

    dfp_json_each (function, (json_t *)functions) {
        const char *name = dfp_get_text(function, "name");
        double share = dfp_get_number(function, "share");
        if (out->len > start && (share < 0.05 || out->len - start + strlen(name) > ROOM_FOR_HOTTEST))
            break;
        dfp_buffer_printf(out, "%s%s %s", out->len > start ? ", " : "", name, dfp_percent_text(share).text);
    }
}

void cli_append_indent(struct dfp_buffer *out, int64_t depth, int64_t deepest_drawn)
{
    if (depth > deepest_drawn)
        dfp_buffer_printf(out, "%*ld> ", (int)deepest_drawn * 2, depth);
    else
        dfp_buffer_printf(out, "%*s", (int)depth * 2, "");
}

void cli_cell_take(struct cli_table *table, struct dfp_buffer *text)
{
    cli_table_cell(table, "%s", dfp_buffer_text(text));
    dfp_buffer_free(text);
}

/* ---- Lines and sections ---- */

void cli_draw_title(const json_t *answer, const char *what)
{
    const json_t *weight = cli_weight(answer);
    const char *name = dfp_get_text(weight, "name"), *unit = dfp_get_text(weight, "unit");
    bool counted = !strcmp(unit, "samples");

    cli_print_styled(stdout, CLI_BOLD, "%s", what);
    if (weight)
        cli_print_styled(stdout, CLI_PLAIN, ", by %s: %s%s in all%s%s", name,
                         dfp_amount_text(dfp_get_number(weight, "sum"), unit).text, counted ? " samples" : "",
                         dfp_get_flag(json_object_get(answer, "capture"), "filtered") ? " after the filters"
                                                                                      : "",
                         dfp_get_flag(weight, "estimate") ? " (estimated)" : "");
    fputs("\n\n", stdout);
}

void cli_draw_heading(const char *heading, const char *explanation)
{
    putchar('\n');
    cli_print_styled(stdout, CLI_BOLD, "%s", heading);
    if (explanation)
        cli_print_styled(stdout, CLI_DIM, " (%s)", explanation);
    putchar('\n');
}

void cli_draw_count(int64_t shown, int64_t count, const char *noun)
{
    putchar('\n');
    cli_print_styled(stdout, CLI_DIM, "Showing %s of %s%s.", dfp_count_text(shown).text,
                     dfp_counted(count, noun).text, shown < count ? "; --limit 0 shows all" : "");
    putchar('\n');
}

void cli_draw_findings(const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        bool warning = !strcmp(dfp_get_text(finding, "severity"), "warning");
        char *text = dfp_finding_text(finding, json_array_get(findings, i + 1));
        cli_print_wrapped(stdout, warning ? CLI_YELLOW : CLI_CYAN, warning ? "  ! " : "  - ", text);
        free(text);
    }
}

void cli_append_wait_place(struct dfp_buffer *out, const json_t *place)
{
    bool runnable = !strcmp(dfp_get_text(place, "state"), "runnable");
    const char *name = dfp_get_text(place, "name");

    dfp_buffer_printf(out, "%s",
                      runnable                          ? "waiting for a CPU"
                      : strcmp(name, DFP_NO_STACK_NAME) ? name
                                                        : "waits too short to catch a stack");
    if (dfp_has(place, "from"))
        dfp_buffer_printf(out, ", from %s", dfp_get_text(place, "from"));
    if (dfp_has(place, "other"))
        dfp_buffer_printf(out, ", %s by %s", runnable ? "taken" : "woken", dfp_get_text(place, "other"));
}

void cli_draw_waits_note(const json_t *answer)
{
    const json_t *capture = json_object_get(answer, "capture");

    if (dfp_has(capture, "waits_note"))
        cli_print_wrapped(stdout, CLI_PLAIN, "", dfp_get_text(capture, "waits_note"));
}

void cli_fill_functions(struct cli_table *table, const json_t *answer)
{
    struct dfp_buffer name = {0};

    cli_columns_of_weights(table, "Self", "Total");
    cli_table_column(table, "Library", CLI_OPTIONAL | CLI_SHRINK);
    cli_table_column(table, "Function", CLI_SHRINK);
    dfp_json_each (function, json_object_get(answer, "functions")) {
        if (!dfp_get_integer(function, "self"))
            continue;
        cli_cell_weight(table, answer, function, "self");
        cli_cell_weight(table, answer, function, "total");
        cli_cell_member(table, function, "module", DFP_COLUMN_TEXT);
        cli_table_style(table, CLI_DIM);
        cli_append_function(&name, function);
        cli_cell_take(table, &name);
    }
}

void cli_fill_hotspots(struct cli_table *table, const json_t *answer)
{
    struct dfp_buffer text = {0};

    cli_table_column(table, "Time", CLI_RIGHT);
    cli_table_column(table, "%", CLI_RIGHT);
    cli_table_column(table, "Calls", CLI_RIGHT);
    cli_table_column(table, "A call", CLI_RIGHT);
    cli_table_column(table, "Where", CLI_SHRINK);
    cli_table_column(table, "Mostly in", CLI_SHRINK | CLI_SHARES | CLI_OPTIONAL);
    dfp_json_each (hotspot, json_object_get(answer, "hotspots")) {
        cli_cell_member(table, hotspot, "time_ns", DFP_COLUMN_TIME);
        cli_cell_member(table, hotspot, "share", DFP_COLUMN_SHARE);
        cli_cell_member(table, hotspot, "calls", DFP_COLUMN_COUNT);
        cli_cell_member(table, hotspot, "per_call_ns", DFP_COLUMN_TIME);
        cli_table_cell(table, "%s%s", dfp_get_text(hotspot, "name"),
                       strcmp(dfp_get_text(hotspot, "kind"), "own") ? "" : " (own)");
        cli_table_style(table, CLI_CYAN);
        if (dfp_has(hotspot, "wait"))
            cli_append_wait_place(&text, json_object_get(hotspot, "wait"));
        else
            cli_append_hottest(&text, json_object_get(hotspot, "functions"));
        cli_cell_take(table, &text);
    }
}

void cli_draw_wait_places(const json_t *places, const char *explanation)
{
    struct cli_table table = {.indent = 2};
    struct dfp_buffer text = {0};

    if (!json_array_size(places))
        return;
    cli_draw_heading("Where it waited", explanation);
    cli_table_column(&table, "Time", CLI_RIGHT);
    cli_table_column(&table, "%", CLI_RIGHT);
    cli_table_column(&table, "Kind", CLI_OPTIONAL);
    cli_table_column(&table, "System call", CLI_OPTIONAL);
    cli_table_column(&table, "Where", CLI_SHRINK);
    dfp_json_each (place, (json_t *)places) {
        cli_cell_member(&table, place, "time_ns", DFP_COLUMN_TIME);
        cli_cell_member(&table, place, "share", DFP_COLUMN_SHARE);
        cli_cell_member(&table, place, "kind", DFP_COLUMN_TEXT);
        cli_cell_member(&table, place, "syscall", DFP_COLUMN_TEXT);
        cli_append_wait_place(&text, place);
        cli_cell_take(&table, &text);
    }
    cli_table_print(&table, stdout);
}

/* ---- Event counters ---- */

bool cli_has_events(const json_t *answer)
{
    dfp_json_each (series, json_object_get(answer, "series"))
        if (dfp_get_flag(series, "counter"))
            return true;
    return false;
}

void cli_columns_of_events(struct cli_table *table, const json_t *answer)
{
    dfp_json_each (series, json_object_get(answer, "series")) {
        if (!dfp_get_flag(series, "counter"))
            continue;
        bool estimate = dfp_get_flag(series, "estimate") && !dfp_get_flag(series, "missing");
        char *heading = dfp_format("%s%s", dfp_get_text(series, "name"), estimate ? " (estimate)" : "");
        cli_table_column(table, heading, CLI_RIGHT);
        free(heading);
    }
    cli_table_column(table, "IPC", CLI_RIGHT | CLI_OPTIONAL);
}

void cli_cells_of_events(struct cli_table *table, const json_t *answer, const json_t *row)
{
    dfp_json_each (series, json_object_get(answer, "series"))
        if (dfp_get_flag(series, "counter"))
            cli_cell_value(table, answer,
                           json_object_get(json_object_get(row, "events"), dfp_get_text(series, "name")),
                           DFP_COLUMN_COUNT, "missing");
    cli_cell_member(table, row, "ipc", DFP_COLUMN_RATIO);
}
