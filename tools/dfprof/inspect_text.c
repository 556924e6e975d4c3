/* Draws a view of the ranked tree, with the overview around it. */
#include "inspect.h"

#include "analysis/findings/findings.h"
#include "balance_text.h"
#include "base/memory.h"
#include "draw.h"

#include <string.h>

enum { DEEPEST_INDENT = 8, COUNTERS_SHOWN = 5, COMMAND_BYTES = 200 };

static bool is_kind(const json_t *row, const char *kind)
{
    return !strcmp(dfp_get_text(row, "kind"), kind);
}

/* ---- The capture ---- */

static void draw_attribution(const json_t *answer)
{
    static const char *const kinds[] = {"attributed", "ambiguous", "unattributed", "truncated", "unresolved"};
    const json_t *quality = json_object_get(answer, "quality"), *capture = json_object_get(answer, "capture");
    struct dfp_buffer text = {0};

    if (dfp_has(capture, "format") || !dfp_get_integer(quality, "total"))
        return;
    dfp_buffer_printf(&text, "Sampled by %s at %ld Hz", dfp_get_text(capture, "sampler"),
                      dfp_get_integer(capture, "sample_hz"));
    for (size_t i = 0, said = 0; i < DFP_COUNT(kinds); i++) {
        double share = dfp_share(dfp_get_integer(quality, kinds[i]), dfp_get_integer(quality, "total"));
        if (share > 0)
            dfp_buffer_printf(&text, "%s %s %s", said++ ? "," : ":", dfp_percent_text(share).text, kinds[i]);
    }
    if (dfp_has(quality, "lost"))
        dfp_buffer_printf(&text, "; %s lost",
                          dfp_get_integer(quality, "lost")
                              ? dfp_count_text(dfp_get_integer(quality, "lost")).text
                              : "none");
    cli_print_wrapped(stdout, CLI_PLAIN, "  ", dfp_buffer_text(&text));
    dfp_buffer_free(&text);
}

static void draw_capture(const json_t *answer)
{
    const json_t *capture = json_object_get(answer, "capture");
    const char *name = dfp_get_text(capture, dfp_has(capture, "name") ? "name" : "command");
    struct dfp_buffer text = {0};

    if (*name)
        cli_print_styled(stdout, CLI_BOLD, "Profile of %.*s%s", COMMAND_BYTES, name,
                         strlen(name) > COMMAND_BYTES ? "…" : "");
    else
        cli_print_styled(stdout, CLI_BOLD, "Profile");
    if (dfp_has(capture, "format"))
        cli_print_styled(stdout, CLI_PLAIN, " (%s)", dfp_get_text(capture, "format"));
    puts(dfp_get_flag(capture, "filtered") ? ", filtered" : "");
    dfp_json_each (figure, json_object_get(answer, "headline"))
        dfp_buffer_printf(&text, "%s%s %s", text.len ? " · " : "", dfp_get_text(figure, "label"),
                          cli_figure_text(figure).text);
    if (text.len)
        cli_print_wrapped(stdout, CLI_PLAIN, "  ", dfp_buffer_text(&text));
    dfp_buffer_free(&text);
    draw_attribution(answer);
    cli_draw_findings(json_object_get(json_object_get(answer, "quality"), "warnings"));
    putchar('\n');
}

/* ---- The rows ---- */

static void add_column(inspect_columns *columns, struct dfp_column column)
{
    dfp_each (other, columns)
        if (other->name == column.name)
            return;
    if (strcmp(column.key, "name") != 0 || column.group)
        dfp_push(columns, column);
}

static void add_fixed_column(inspect_columns *columns, const struct inspect_session *session,
                             const char *name)
{
    struct dfp_column column;
    struct dfp_error unused;

    if (dfp_find_column(session->inspector.whole.profile, name, &column, &unused) == 0)
        add_column(columns, column);
}

/* With waits, their three columns take the room of the percentile. The column sorted by always shows. */
static inspect_columns columns_for(const struct inspect_session *session, const json_t *answer, json_t *rows)
{
    bool waits = false, repeated = false;
    inspect_columns columns = {0};

    dfp_json_each (row, rows) {
        waits |= dfp_has(row, "waits");
        repeated |= dfp_get_integer(row, "calls") > 1;
    }
    const struct {
        const char *name;
        bool wanted;
    } defaults[] = {{"duration", true},          {"share", !waits},       {"calls", true},
                    {"p95", repeated && !waits}, {"running", waits},      {"runnable", waits},
                    {"blocked", waits},          {"inclusive-cpu", true}, {"cpu-share", !waits},
                    {"self-cpu", true}};
    for (size_t i = 0; session->default_columns && i < DFP_COUNT(defaults); i++)
        if (defaults[i].wanted)
            add_fixed_column(&columns, session, defaults[i].name);
    dfp_each (column, &session->columns)
        add_column(&columns, *column);
    if (session->default_columns)
        add_fixed_column(&columns, session, dfp_get_text(answer, "sort"));
    return columns;
}

static void name_cell(struct cli_table *table, const json_t *row, bool with_remarks)
{
    struct dfp_buffer text = {0};

    cli_append_indent(&text, dfp_get_integer(row, "depth"), DEEPEST_INDENT);
    dfp_buffer_printf(&text, "%s", dfp_get_integer(row, "folded") ? "… " : "");
    cli_append_function(&text, row);
    if (with_remarks && dfp_get_integer(row, "hidden_children"))
        dfp_buffer_printf(&text, " +%ld", dfp_get_integer(row, "hidden_children"));
    dfp_json_each (remark, with_remarks ? json_object_get(row, "remarks") : NULL)
        dfp_buffer_printf(&text, " [%s]", json_string_value(remark));
    cli_cell_take(table, &text);
    cli_table_style(table, is_kind(row, "function")    ? CLI_PLAIN
                           : is_kind(row, "operation") ? CLI_BOLD
                                                       : CLI_CYAN);
}

static bool is_chosen(const struct inspect_session *session, const struct dfp_column *column)
{
    dfp_each (chosen, &session->columns)
        if (chosen->name == column->name)
            return true;
    return false;
}

static void draw_rows(const struct inspect_session *session, const json_t *answer, json_t *rows)
{
    inspect_columns columns = columns_for(session, answer, rows);
    struct cli_table table = {0};

    cli_table_column(&table, "ID", 0);
    dfp_each (column, &columns)
        cli_table_column(&table,
                         strcmp(column->name, "inclusive-cpu") ? column->heading
                                                               : cli_weight_heading(answer, column->heading),
                         (column->unit == DFP_COLUMN_TEXT ? CLI_LEFT : CLI_RIGHT) |
                             (is_chosen(session, column) ? 0 : CLI_OPTIONAL));
    cli_table_column(&table, "Name", session->view.outline.full_names ? 0 : CLI_SHRINK | CLI_TREE);
    dfp_json_each (row, rows) {
        cli_cell_member(&table, row, "id", DFP_COLUMN_TEXT);
        cli_table_style(&table, CLI_DIM);
        dfp_each (column, &columns)
            cli_cell_value(&table, answer, dfp_column_value(column, row), column->unit,
                           is_kind(row, "function") || is_kind(row, "own") ? "" : "-");
        name_cell(&table, row, true);
    }
    cli_table_print(&table, stdout);
    dfp_array_free(&columns);
}

static void draw_count(const struct inspect_session *session, const json_t *answer, json_t *rows)
{
    bool folded = false, hidden = false;
    struct dfp_buffer text = {0};

    dfp_json_each (row, rows) {
        folded |= dfp_get_integer(row, "folded") > 0;
        hidden |= dfp_get_integer(row, "hidden_children") > 0;
    }
    dfp_buffer_printf(&text, "Showing %s of %s", dfp_count_text(dfp_get_integer(answer, "shown")).text,
                      dfp_counted(dfp_get_integer(answer, "of"), "row").text);
    if (dfp_has(answer, "filter"))
        dfp_buffer_printf(&text, " for the filter '%s'", dfp_get_text(answer, "filter"));
    dfp_buffer_printf(&text, ", by %s.%s%s", dfp_get_text(answer, "sort"),
                      folded ? " …: callers folded." : "", hidden ? " +N: rows below not shown." : "");
    if (session->inspector.whole.weight && session->inspector.whole.weight != session->inspector.whole.cpu)
        dfp_buffer_printf(&text, " Weight: %s%s.", dfp_get_text(cli_weight(answer), "name"),
                          dfp_get_flag(cli_weight(answer), "estimate") ? " (estimated)" : "");
    cli_print_styled(stdout, CLI_DIM, "%s", dfp_buffer_text(&text));
    putchar('\n');
    dfp_buffer_free(&text);
}

/* The first few counters that any of the rows has, as the keys of an object. */
static json_t *counter_names(json_t *rows)
{
    json_t *names = json_object(), *amount;
    const char *name;

    dfp_json_each (row, rows)
        json_object_foreach (json_object_get(row, "counters"), name, amount)
            if (json_object_size(names) < COUNTERS_SHOWN)
                json_object_set(names, name, amount);
    return names;
}

/* The program's own counters are shown here only beside event counters; otherwise on request. */
static void draw_events(const json_t *answer, json_t *rows)
{
    json_t *names = counter_names(rows), *amount;
    struct cli_table table = {.indent = 2};
    const char *name;

    cli_draw_heading("Counters", "events include a scope's phases");
    cli_columns_of_events(&table, answer);
    json_object_foreach (names, name, amount)
        cli_table_column(&table, name, CLI_RIGHT);
    cli_table_column(&table, "Name", CLI_SHRINK);
    dfp_json_each (row, rows) {
        if (!dfp_has(row, "events"))
            continue;
        cli_cells_of_events(&table, answer, row);
        json_object_foreach (names, name, amount)
            cli_cell_member(&table, json_object_get(row, "counters"), name, DFP_COLUMN_COUNT);
        name_cell(&table, row, false);
    }
    cli_table_print(&table, stdout);
    json_decref(names);
}

/* ---- The whole ---- */

static void draw_overview(const json_t *answer, bool marked)
{
    struct cli_table table = {.indent = 2};

    if (marked && json_array_size(json_object_get(answer, "hotspots")) > 1) {
        cli_draw_heading("Hotspots", "time that is in no deeper phase");
        cli_fill_hotspots(&table, answer);
        cli_table_print(&table, stdout);
    }
    if (json_array_size(json_object_get(answer, "functions"))) {
        cli_draw_heading("Heaviest functions", "'dfprof top' lists more");
        table = (struct cli_table){.indent = 2};
        cli_fill_functions(&table, answer);
        cli_table_print(&table, stdout);
    }
    cli_draw_wait_places(json_object_get(answer, "blocking"), "the heaviest program; % of its threads' time");
    cli_print_balance(stdout, json_object_get(answer, "balance"), false);
    if (json_array_size(json_object_get(answer, "findings"))) {
        cli_draw_heading("Findings", NULL);
        cli_draw_findings(json_object_get(answer, "findings"));
    }
}

static void draw_hint(const struct inspect_session *session)
{
    putchar('\n');
    cli_print_styled(stdout, CLI_DIM, "%s",
                     session->interactive
                         ? "'open ID' opens a row, and 'help' lists the commands."
                         : "Open a row with --semantic ID or --function ID, or explore with --interactive.");
    putchar('\n');
}

void inspect_draw(const struct inspect_session *session, const json_t *answer)
{
    bool overview = dfp_has(answer, "headline");
    json_t *rows = json_array();

    if (dfp_has(answer, "opened"))
        json_array_append(rows, json_object_get(answer, "opened"));
    json_array_extend(rows, json_object_get(answer, "rows"));
    if (overview)
        draw_capture(answer);
    inspect_draw_facts(answer);
    if (json_array_size(rows))
        draw_rows(session, answer, rows);
    draw_count(session, answer, rows);
    if (session->inspector.whole.blocked && overview)
        cli_draw_waits_note(answer);
    if (cli_has_events(answer) && dfp_has(json_array_get(rows, 0), "events"))
        draw_events(answer, rows);
    inspect_draw_detail(answer);
    if (overview) {
        draw_overview(answer, dfp_has_markers(&session->inspector.whole));
        draw_hint(session);
    }
    json_decref(rows);
}
