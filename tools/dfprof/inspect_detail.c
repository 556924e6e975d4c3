/* Draws what is known of the opened row. */
#include "inspect.h"

#include "analysis/findings/findings.h"
#include "balance_text.h"
#include "base/memory.h"
#include "draw.h"

#include <math.h>
#include <string.h>

enum { CALLERS_SHOWN = 6 };

static struct dfp_short_text time_of(const json_t *object, const char *key)
{
    return dfp_duration_text(dfp_get_number(object, key));
}

/* ---- Facts: a line is a label and a list ---- */

#define add_fact(text, format, ...) dfp_buffer_printf(text, "%s" format, (text)->len ? ", " : "", __VA_ARGS__)

/* Prints the list, if there is one, and empties it. */
static void draw_fact(const char *label, struct dfp_buffer *text)
{
    char *lead = dfp_format("  %-10s", label);

    if (text->len)
        cli_print_wrapped(stdout, CLI_DIM, lead, dfp_buffer_text(text));
    dfp_buffer_free(text);
    free(lead);
}

static void add_time(struct dfp_buffer *text, const json_t *object, const char *key, const char *what)
{
    if (dfp_has(object, key))
        add_fact(text, "%s %s", what, time_of(object, key).text);
}

static void draw_times(const json_t *row)
{
    static const char *const states[][2] = {
        {"running_ns", "running"}, {"runnable_ns", "runnable"}, {"blocked_ns", "blocked"}};
    const json_t *waits = json_object_get(row, "waits");
    struct dfp_buffer text = {0};

    add_time(&text, row, "total_ns", dfp_has(row, "clock") ? dfp_get_text(row, "clock") : "total");
    add_time(&text, row, "own_ns", "own");
    add_time(&text, row, "active_ns", "active");
    draw_fact("Time", &text);
    for (size_t i = 0; i < DFP_COUNT(states); i++) {
        add_time(&text, waits, states[i][0], states[i][1]);
        if (dfp_get_integer(waits, states[i][0]))
            dfp_buffer_printf(&text, " (%s)",
                              dfp_percent_text(dfp_share(dfp_get_integer(waits, states[i][0]),
                                                         dfp_get_integer(row, "active_ns")))
                                  .text);
    }
    if (dfp_get_integer(waits, "unsampled_ns"))
        dfp_buffer_printf(&text, "; about %s of the running time got no samples",
                          time_of(waits, "unsampled_ns").text);
    draw_fact("Waits", &text);
    if (dfp_get_integer(row, "calls") < 2)
        return;
    add_fact(&text, "%s", dfp_count_text(dfp_get_integer(row, "calls")).text);
    add_time(&text, row, "min_ns", "min");
    add_time(&text, row, "p50_ns", "p50");
    add_time(&text, row, "p95_ns", "p95");
    add_time(&text, row, "p99_ns", "p99");
    add_time(&text, row, "max_ns", "max");
    draw_fact("Calls", &text);
}

/* A block for each item, as high as its member `key`; gives the largest. */
static double append_sparkline(struct dfp_buffer *text, json_t *items, const char *key)
{
    static const char *const blocks[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double most = 1;

    dfp_json_each (item, items)
        most = fmax(most, dfp_get_number(item, key));
    dfp_json_each (item, items)
        dfp_buffer_printf(text, "%s", blocks[(size_t)ceil(fmax(dfp_get_number(item, key), 0) / most * 8)]);
    return most;
}

static void draw_charts(const json_t *row, const json_t *detail)
{
    json_t *histogram = json_object_get(detail, "histogram"), *trend = json_object_get(detail, "trend");
    struct dfp_buffer text = {0};

    if (json_array_size(histogram) > 2) {
        append_sparkline(&text, histogram, "count");
        dfp_buffer_printf(&text, " calls by duration, from %s to %s on a log scale",
                          time_of(row, "min_ns").text, time_of(row, "max_ns").text);
        draw_fact("Spread", &text);
    }
    if (json_array_size(trend) > 2) {
        double most_ns = append_sparkline(&text, trend, "mean_ns");
        dfp_buffer_printf(&text, " mean duration from first call to last, up to %s",
                          dfp_duration_text(most_ns).text);
        draw_fact("Trend", &text);
    }
}

static void draw_tags(json_t *tags)
{
    struct dfp_buffer text = {0};

    dfp_json_each (tag, tags) {
        json_t *values = json_object_get(tag, "values");
        int64_t more = dfp_get_integer(tag, "distinct") - (int64_t)json_array_size(values);
        dfp_json_each (value, values)
            add_fact(&text, "%s=%s (%s)", dfp_get_text(tag, "key"), dfp_get_text(value, "value"),
                     dfp_count_text(dfp_get_integer(value, "calls")).text);
        if (more)
            dfp_buffer_printf(&text, " and %s", dfp_counted(more, "other value").text);
    }
    draw_fact("Tags", &text);
}

static void draw_marks(const json_t *row, const json_t *detail)
{
    json_t *site = json_object_get(detail, "site"), *rates = json_object_get(detail, "rates"), *amount;
    struct dfp_buffer text = {0};
    const char *name;

    if (dfp_has(site, "function"))
        add_fact(&text, "%s", dfp_get_text(site, "function"));
    if (dfp_has(site, "file"))
        add_fact(&text, "%s:%ld", dfp_get_text(site, "file"), dfp_get_integer(site, "line"));
    draw_fact("Begun in", &text);
    draw_tags(json_object_get(detail, "tags"));
    dfp_json_each (result, json_object_get(detail, "results"))
        add_fact(&text, "%s (%s)", dfp_get_text(result, "result"),
                 dfp_count_text(dfp_get_integer(result, "calls")).text);
    draw_fact("Results", &text);
    json_object_foreach (json_object_get(row, "counters"), name, amount) {
        double rate = dfp_get_number(rates, name);
        add_fact(&text, "%s %s", name, dfp_count_text(json_integer_value(amount)).text);
        if (dfp_has(rates, name) && fabs(rate) < 100)
            dfp_buffer_printf(&text, " (%.3g a second)", rate);
        else if (dfp_has(rates, name))
            dfp_buffer_printf(&text, " (%s a second)", dfp_amount_text(rate, "count").text);
    }
    draw_fact("Counters", &text);
}

static void draw_function(const json_t *answer, const json_t *row)
{
    json_t *callers = json_object_get(answer, "callers");
    struct dfp_buffer text = {0};

    if (dfp_has(row, "module"))
        add_fact(&text, "%s", dfp_get_text(row, "module"));
    if (dfp_has(row, "file"))
        add_fact(&text, "%s", dfp_get_text(row, "file"));
    if (dfp_has(row, "file") && dfp_has(row, "line"))
        dfp_buffer_printf(&text, ":%ld", dfp_get_integer(row, "line"));
    draw_fact("Code", &text);
    dfp_json_each (alias, json_object_get(row, "aliases"))
        add_fact(&text, "%s", json_string_value(alias));
    draw_fact("Same code", &text);
    for (size_t i = 0; i < json_array_size(callers) && i <= CALLERS_SHOWN; i++)
        dfp_buffer_printf(&text, "%s%s", i ? " < " : "",
                          i < CALLERS_SHOWN ? dfp_get_text(json_array_get(callers, i), "name") : "…");
    draw_fact("Callers", &text);
}

void inspect_draw_facts(const json_t *answer)
{
    const json_t *row = json_object_get(answer, "opened"), *detail = json_object_get(row, "detail");
    const json_t *call = json_object_get(answer, "call");
    const char *kind = dfp_get_text(row, "kind");
    bool inside = !strcmp(kind, "function") || !strcmp(kind, "own");

    if (!dfp_has(answer, "opened"))
        return;
    cli_print_styled(stdout, CLI_DIM, "%s ", dfp_get_text(row, "id"));
    cli_print_styled(stdout, CLI_BOLD, "%s", dfp_get_text(inside ? row : answer, inside ? "name" : "path"));
    if (inside && dfp_has(answer, "path"))
        cli_print_styled(stdout, CLI_PLAIN, " in %s", dfp_get_text(answer, "path"));
    if (dfp_has(answer, "call"))
        printf(", only the call %s (%s, begun at %s)", dfp_get_text(call, "id"),
               time_of(call, "duration_ns").text, time_of(call, "start_ns").text);
    putchar('\n');
    draw_function(answer, row);
    draw_times(row);
    draw_charts(row, detail);
    draw_marks(row, detail);
    putchar('\n');
}

/* ---- Tables ---- */

static void call_cells(struct cli_table *table, const json_t *answer, const json_t *call)
{
    json_t *phase = json_array_get(json_object_get(call, "phases"), 0), *value;
    struct dfp_buffer text = {0};
    const char *key;

    cli_cell_member(table, call, "id", DFP_COLUMN_TEXT);
    cli_table_style(table, CLI_DIM);
    cli_cell_member(table, call, "duration_ns", DFP_COLUMN_TIME);
    cli_cell_member(table, call, "start_ns", DFP_COLUMN_TIME);
    cli_cell_value(table, answer, json_object_get(call, "weight"), DFP_COLUMN_WEIGHT, "-");
    cli_cell_member(table, call, "result", DFP_COLUMN_TEXT);
    if (phase)
        add_fact(&text, "%s %s", dfp_get_text(phase, "name"), time_of(phase, "total_ns").text);
    cli_cell_take(table, &text);
    json_object_foreach (json_object_get(call, "tags"), key, value)
        add_fact(&text, "%s=%s", key, json_string_value(value));
    cli_cell_take(table, &text);
}

static void draw_slowest(const json_t *answer, json_t *calls)
{
    struct cli_table table = {.indent = 2};

    if (!json_array_size(calls) || dfp_has(answer, "call"))
        return;
    cli_draw_heading("Slowest calls", "each opens with its own phases and stacks");
    cli_table_column(&table, "ID", 0);
    cli_table_column(&table, "Time", CLI_RIGHT);
    cli_table_column(&table, "Start", CLI_RIGHT);
    cli_table_column(&table, cli_weight_heading(answer, "Total"), CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, "Result", CLI_OPTIONAL | CLI_SHRINK);
    cli_table_column(&table, "Longest phase", CLI_OPTIONAL | CLI_SHRINK);
    cli_table_column(&table, "Tags", CLI_OPTIONAL | CLI_SHRINK);
    dfp_json_each (call, calls)
        call_cells(&table, answer, call);
    cli_table_print(&table, stdout);
}

static void cause_cells(struct cli_table *table, const json_t *cause)
{
    struct dfp_buffer text = {0};

    cli_cell_member(table, cause, "slow_ns", DFP_COLUMN_TIME);
    cli_cell_member(table, cause, "typical_ns", DFP_COLUMN_TIME);
    cli_cell_member(table, cause, "share", DFP_COLUMN_SHARE);
    cli_table_cell(table, "%s",
                   dfp_has(cause, "scope")           ? "phase"
                   : dfp_get_flag(cause, "blocked")  ? "blocked"
                   : dfp_get_flag(cause, "runnable") ? "runnable"
                                                     : "sampled");
    add_fact(&text, "%s%s", dfp_get_text(cause, "name"), dfp_get_flag(cause, "own") ? " (own)" : "");
    if (dfp_has(cause, "from"))
        add_fact(&text, "from %s", dfp_get_text(cause, "from"));
    cli_cell_take(table, &text);
}

static void draw_slow(const json_t *slow)
{
    struct cli_table table = {.indent = 2};

    if (!json_is_object(slow))
        return;
    char *text = dfp_format("the slowest %s average %s, against a typical %s",
                            dfp_counted(dfp_get_integer(slow, "slow_calls"), "call").text,
                            time_of(slow, "slow_ns").text, time_of(slow, "typical_ns").text);
    cli_draw_heading("Why the slow ones are slow", text);
    free(text);
    cli_table_column(&table, "Slow", CLI_RIGHT);
    cli_table_column(&table, "Typical", CLI_RIGHT);
    cli_table_column(&table, "% of the gap", CLI_RIGHT);
    cli_table_column(&table, "Kind", 0);
    cli_table_column(&table, "Where", CLI_SHRINK);
    dfp_json_each (cause, json_object_get(slow, "phases"))
        cause_cells(&table, cause);
    dfp_json_each (cause, json_object_get(slow, "functions"))
        cause_cells(&table, cause);
    cli_table_print(&table, stdout);
    dfp_json_each (tag, json_object_get(slow, "tags")) {
        cli_print_styled(
            stdout, CLI_PLAIN, "  %s of the slow calls have %s=%s, against %s of the typical ones.",
            dfp_percent_text(dfp_get_number(tag, "slow_share")).text, dfp_get_text(tag, "key"),
            dfp_get_text(tag, "value"), dfp_percent_text(dfp_get_number(tag, "typical_share")).text);
        putchar('\n');
    }
}

void inspect_draw_detail(const json_t *answer)
{
    const json_t *detail = json_object_get(json_object_get(answer, "opened"), "detail");

    cli_draw_wait_places(json_object_get(detail, "blocking"), "% of its active time");
    draw_slowest(answer, json_object_get(detail, "slowest"));
    draw_slow(json_object_get(detail, "slow"));
    if (dfp_has(answer, "opened"))
        cli_print_scope_balance(stdout, json_object_get(answer, "balance"));
}
