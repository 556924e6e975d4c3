#include "balance_text.h"

#include "analysis/ranks/balance.h"
#include "analysis/values.h"
#include "base/memory.h"
#include "table.h"

#include <math.h>
#include <string.h>

enum { SHOWN_SCOPES = 8, MOST_COLUMNS = 8, STRIP_WIDTH = 48 };

struct printer {
    FILE *out;
    bool markdown, of_ranks;
    json_t *members;
};

static struct printer make_printer(FILE *out, const json_t *balance, bool markdown)
{
    return (struct printer){out, markdown, !strcmp(dfp_get_text(balance, "across"), "ranks"),
                            json_object_get(balance, "members")};
}

static void print_table(const struct printer *p, struct cli_table *table)
{
    (p->markdown ? cli_table_print_markdown : cli_table_print)(table, p->out);
}

static const char *member_word(const struct printer *p)
{
    return p->of_ranks ? "rank" : "thread";
}

static const char *waiting_label(const struct printer *p)
{
    return p->of_ranks ? "In MPI" : "Spinning";
}

static const char *working_label(const struct printer *p)
{
    return p->of_ranks ? "Without MPI" : "Not spinning";
}

static void add_member(const struct printer *p, struct cli_table *table, size_t member)
{
    cli_table_cell(table, "%s %lld", member_word(p),
                   (long long)dfp_get_integer(json_array_get(p->members, member), "id"));
}

static bool waits(const json_t *row)
{
    return dfp_get_number(row, "waiting_share") > 0;
}

static bool judged_by_work(const json_t *row)
{
    return !strcmp(dfp_get_text(row, "judged_by"), "work");
}

/* ---- The spread of each scope ---- */

static void add_time(struct cli_table *table, const json_t *spread, const char *key)
{
    cli_table_cell(table, "%s", dfp_duration_text(dfp_get_number(spread, key)).text);
}

/* Two cells, which are dashes when the spread is NULL or of nothing. */
static void add_imbalance(const struct printer *p, struct cli_table *table, const json_t *spread,
                          bool is_finding)
{
    if (!dfp_has(spread, "imbalance")) {
        cli_table_cell(table, "-");
        cli_table_cell(table, "-");
        return;
    }
    cli_table_cell(table, "%s", dfp_percent_text(dfp_get_number(spread, "imbalance")).text);
    cli_table_style(table, is_finding ? CLI_RED : CLI_PLAIN);
    add_member(p, table, (size_t)dfp_get_integer(spread, "slowest"));
}

static void add_spreads(const struct printer *p, struct cli_table *table, const json_t *row,
                        bool with_waiting)
{
    const json_t *time = json_object_get(row, "time"), *work = json_object_get(row, "work");
    bool imbalanced = dfp_get_flag(row, "imbalanced");

    cli_table_cell(table, "%s%s", dfp_get_text(row, "name"),
                   strcmp(dfp_get_text(row, "basis"), "samples") ? "" : " (sampled)");
    add_time(table, time, "min_ns");
    add_time(table, time, "mean_ns");
    add_time(table, time, "max_ns");
    add_imbalance(p, table, time, imbalanced && !judged_by_work(row));
    with_waiting &= dfp_has(row, "waiting_share");
    cli_table_cell(table, "%s",
                   with_waiting ? dfp_percent_text(dfp_get_number(row, "waiting_share")).text : "-");
    add_imbalance(p, table, with_waiting ? work : NULL, imbalanced && judged_by_work(row));
    add_time(table, judged_by_work(row) ? work : time, "saving_ns");
}

static void print_spreads(const struct printer *p, const json_t *rows, size_t shown)
{
    static const char *const times[] = {"Min", "Mean", "Max", "Imbalance"};
    struct cli_table table = {0};
    bool with_waiting = false;

    cli_table_column(&table, "Scope", CLI_SHRINK);
    for (size_t i = 0; i < DFP_COUNT(times); i++)
        cli_table_column(&table, times[i], CLI_RIGHT);
    cli_table_column(&table, "Slowest", CLI_LEFT);
    cli_table_column(&table, waiting_label(p), CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, working_label(p), CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, "Busiest", CLI_OPTIONAL);
    cli_table_column(&table, "Saving", CLI_RIGHT);
    for (size_t i = 0; i < shown; i++)
        with_waiting |= waits(json_array_get(rows, i));
    for (size_t i = 0; i < shown; i++)
        add_spreads(p, &table, json_array_get(rows, i), with_waiting);
    print_table(p, &table);
}

/* ---- Figures by member: a column for each, or for many a strip of bars ---- */

static bool has_columns(const struct printer *p)
{
    return json_array_size(p->members) <= MOST_COLUMNS;
}

static void start_matrix(const struct printer *p, struct cli_table *table, const char *subject)
{
    char heading[64];

    fputc('\n', p->out);
    cli_table_column(table, subject, CLI_SHRINK);
    if (has_columns(p)) {
        dfp_json_each (member, p->members) {
            snprintf(heading, sizeof heading, "%s%lld", p->of_ranks ? "rank " : "",
                     (long long)dfp_get_integer(member, "id"));
            cli_table_column(table, heading, CLI_RIGHT);
        }
        return;
    }
    snprintf(heading, sizeof heading, "By %s", member_word(p));
    cli_table_column(table, heading, CLI_LEFT);
    cli_table_column(table, "Mean", CLI_RIGHT);
    cli_table_column(table, "Max", CLI_RIGHT);
    cli_table_column(table, "On", CLI_LEFT);
}

/* A row counts the members that have a time in it. With no row, all count. */
static bool is_known(const json_t *row, const json_t *values, size_t member)
{
    const json_t *times = json_object_get(json_object_get(row, "cells"), "time_ns");
    return (!row || json_is_number(json_array_get(times, member))) &&
           json_is_number(json_array_get(values, member));
}

static double value_at(const json_t *values, size_t member)
{
    return json_number_value(json_array_get(values, member));
}

/* Neighbours that share a bar show their highest, so that one slow rank cannot vanish. */
static void add_strip(struct cli_table *table, const json_t *row, const json_t *values, double highest)
{
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t count = json_array_size(values), width = DFP_MIN(count, STRIP_WIDTH);
    struct dfp_buffer strip = {0};

    for (size_t bar = 0, member = 0; bar < width; bar++) {
        double height = 0;
        for (; member < (bar + 1) * count / width; member++)
            if (is_known(row, values, member))
                height =
                    fmax(height, highest > 0 ? fmax(round(8 * value_at(values, member) / highest), 1) : 1);
        dfp_buffer_printf(&strip, "%s", bars[(int)height]);
    }
    cli_table_cell(table, "%s", dfp_buffer_text(&strip));
    dfp_buffer_free(&strip);
}

static void add_figure(const struct printer *p, struct cli_table *table, const json_t *row, const char *label,
                       const json_t *values, const char *unit)
{
    size_t known = 0, highest = 0;
    double sum = 0;

    for (size_t member = 0; member < json_array_size(values); member++) {
        if (!is_known(row, values, member))
            continue;
        highest = !known++ || value_at(values, member) > value_at(values, highest) ? member : highest;
        sum += value_at(values, member);
    }
    if (!known)
        return;
    double mean = sum / (double)known;
    cli_table_cell(table, "%s", label);
    if (!has_columns(p)) {
        add_strip(table, row, values, value_at(values, highest));
        cli_table_cell(table, "%s", dfp_amount_text(mean, unit).text);
        cli_table_cell(table, "%s", dfp_amount_text(value_at(values, highest), unit).text);
        add_member(p, table, highest);
        return;
    }
    for (size_t member = 0; member < json_array_size(values); member++) {
        double excess = mean > 0 && is_known(row, values, member) ? value_at(values, member) / mean - 1 : 0;
        bool above = excess >= DFP_IMBALANCE_FINDING, below = excess <= -DFP_IMBALANCE_FINDING;
        cli_table_cell(table, "%s%s", above ? "▲ " : "",
                       is_known(row, values, member) ? dfp_amount_text(value_at(values, member), unit).text
                                                     : "-");
        cli_table_style(table, above ? CLI_RED : below ? CLI_CYAN : CLI_PLAIN);
    }
}

static void add_cells(const struct printer *p, struct cli_table *table, const json_t *row, const char *label,
                      const char *key)
{
    add_figure(p, table, row, label, json_object_get(json_object_get(row, "cells"), key),
               strcmp(key, "calls") ? "nanoseconds" : "count");
}

static void add_counts(const struct printer *p, struct cli_table *table, const json_t *row, const char *key,
                       const char *lead)
{
    dfp_json_each (strip, json_object_get(row, key)) {
        const char *name = dfp_get_text(strip, "name");
        char *label = dfp_has(strip, "file") && dfp_has(strip, "line")
                          ? dfp_format("%s%s:%lld %s", lead, dfp_basename(dfp_get_text(strip, "file")),
                                       (long long)dfp_get_integer(strip, "line"), name)
                          : dfp_format("%s%s", lead, name);
        add_figure(p, table, row, label, json_object_get(strip, "values"), "count");
        free(label);
    }
}

static void print_heading(const struct printer *p, size_t shown, int64_t scopes)
{
    fputs(p->markdown ? "\n## " : "\n", p->out);
    cli_print_styled(p->out, p->markdown ? CLI_PLAIN : CLI_BOLD, "Load balance across %s %ss",
                     dfp_count_text((int64_t)json_array_size(p->members)).text, member_word(p));
    if ((int64_t)shown < scopes)
        fprintf(p->out, ": the %zu of %s scopes that would save most", shown, dfp_count_text(scopes).text);
    fputs(p->markdown ? "\n\n" : "\n", p->out);
}

void cli_print_balance(FILE *out, const json_t *balance, bool markdown)
{
    const struct printer p = make_printer(out, balance, markdown);
    json_t *rows = json_object_get(balance, "scopes");
    size_t shown = DFP_MIN(json_array_size(rows), SHOWN_SCOPES);
    struct cli_table table = {0};

    if (!shown)
        return;
    print_heading(&p, shown, dfp_get_integer(balance, "scope_count"));
    print_spreads(&p, rows, shown);
    start_matrix(&p, &table, "Scope");
    for (size_t i = 0; i < shown; i++) {
        const json_t *row = json_array_get(rows, i);
        add_cells(&p, &table, row, dfp_get_text(row, "name"), "time_ns");
        if (judged_by_work(row) && dfp_has(json_object_get(row, "work"), "imbalance"))
            add_cells(&p, &table, row, p.of_ranks ? "↳ without MPI" : "↳ not spinning", "work_ns");
    }
    print_table(&p, &table);
}

void cli_print_scope_balance(FILE *out, const json_t *balance)
{
    const struct printer p = make_printer(out, balance, false);
    const json_t *rows = json_object_get(balance, "scopes"), *row = json_array_get(rows, 0);
    struct cli_table table = {0};

    if (!row)
        return;
    print_heading(&p, 1, 1);
    print_spreads(&p, rows, 1);
    start_matrix(&p, &table, p.of_ranks ? "By rank" : "By thread");
    add_cells(&p, &table, row, "Time", "time_ns");
    if (waits(row)) {
        add_cells(&p, &table, row, working_label(&p), "work_ns");
        add_cells(&p, &table, row, waiting_label(&p), "waiting_ns");
    }
    add_cells(&p, &table, row, "Calls", "calls");
    add_counts(&p, &table, row, "counters", "");
    add_counts(&p, &table, row, "events", "");
    add_counts(&p, &table, row, "lines", "Samples at ");
    print_table(&p, &table);
}

void cli_print_lines_by_rank(FILE *out, const json_t *by_rank, const char *unit)
{
    const struct printer p = make_printer(out, by_rank, false);
    struct cli_table table = {0};

    if (!p.members)
        return;
    start_matrix(&p, &table, "Total");
    dfp_json_each (line, json_object_get(by_rank, "lines")) {
        char *label = dfp_has(line, "line")
                          ? dfp_format("Line %lld", (long long)dfp_get_integer(line, "line"))
                          : dfp_format("All lines");
        add_figure(&p, &table, NULL, label, json_object_get(line, "values"), unit);
        free(label);
    }
    print_table(&p, &table);
}
