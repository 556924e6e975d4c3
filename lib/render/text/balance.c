#include "render/text/balance.h"

#include "base/memory.h"
#include "render/text/table.h"

enum { SHOWN_SCOPES = 8, MOST_COLUMNS = 8, STRIP_WIDTH = 48 };

struct printer {
    FILE *out;
    bool markdown;
    const struct dfp_members *members;
};

static void print_table(const struct printer *p, struct dfp_table *table)
{
    (p->markdown ? dfp_table_print_markdown : dfp_table_print)(table, p->out);
}

static const char *member_word(const struct printer *p)
{
    return p->members->of_ranks ? "rank" : "thread";
}

static const char *waiting_label(const struct printer *p)
{
    return p->members->of_ranks ? "In MPI" : "Spinning";
}

static const char *working_label(const struct printer *p)
{
    return p->members->of_ranks ? "Without MPI" : "Not spinning";
}

static void add_member(const struct printer *p, struct dfp_table *table, size_t member)
{
    dfp_cell(table, "%s %llu", member_word(p), (unsigned long long)p->members->items[member].id);
}

/* ---- The spread of each scope ---- */

static void add_time(struct dfp_table *table, double ns)
{
    dfp_cell(table, "%s", dfp_duration_text(round(ns)).text);
}

/* Two cells, which are dashes when the spread is NULL or of nothing. */
static void add_imbalance(const struct printer *p, struct dfp_table *table, const struct dfp_spread *spread,
                          bool is_finding)
{
    if (!spread || isnan(dfp_spread_imbalance(spread))) {
        dfp_cell(table, "-");
        dfp_cell(table, "-");
        return;
    }
    dfp_cell(table, "%s", dfp_percent_text(dfp_spread_imbalance(spread)).text);
    dfp_cell_style(table, is_finding ? DFP_RED : DFP_PLAIN);
    add_member(p, table, spread->slowest);
}

static void add_spreads(const struct printer *p, struct dfp_table *table, const struct dfp_balance_row *row,
                        bool with_waiting)
{
    const struct dfp_spread_row *spreads = &row->spreads;

    dfp_cell(table, "%s%s", row->name, spreads->basis == DFP_BY_SAMPLES ? " (sampled)" : "");
    add_time(table, spreads->time.min_ns);
    add_time(table, spreads->time.mean_ns);
    add_time(table, spreads->time.max_ns);
    add_imbalance(p, table, &spreads->time, spreads->imbalanced && !spreads->by_work);
    with_waiting &= !isnan(row->waiting_share);
    dfp_cell(table, "%s", with_waiting ? dfp_percent_text(row->waiting_share).text : "-");
    add_imbalance(p, table, with_waiting ? &spreads->work : NULL, spreads->imbalanced && spreads->by_work);
    add_time(table, dfp_spread_saving_ns(dfp_judged_spread(spreads)));
}

static void print_spreads(const struct printer *p, const struct dfp_balance_row *rows, size_t shown)
{
    static const char *const times[] = {"Min", "Mean", "Max", "Imbalance"};
    struct dfp_table table = {0};
    bool with_waiting = false;

    dfp_table_column(&table, "Scope", DFP_SHRINK);
    for (size_t i = 0; i < DFP_COUNT(times); i++)
        dfp_table_column(&table, times[i], DFP_RIGHT);
    dfp_table_column(&table, "Slowest", DFP_LEFT);
    dfp_table_column(&table, p->members->of_ranks ? "Share in MPI" : "Share spinning",
                     DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "Work imbalance", DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "Busiest", DFP_OPTIONAL);
    dfp_table_column(&table, "Saving", DFP_RIGHT);
    for (size_t i = 0; i < shown; i++)
        with_waiting |= rows[i].waiting_share > 0;
    for (size_t i = 0; i < shown; i++)
        add_spreads(p, &table, &rows[i], with_waiting);
    print_table(p, &table);
}

/* ---- Figures by member: a column for each, or for many a strip of bars ---- */

static bool has_columns(const struct printer *p)
{
    return p->members->len <= MOST_COLUMNS;
}

static void start_matrix(const struct printer *p, struct dfp_table *table, const char *subject)
{
    char heading[64];

    fputc('\n', p->out);
    dfp_table_column(table, subject, DFP_SHRINK);
    if (has_columns(p)) {
        dfp_each (member, p->members) {
            snprintf(heading, sizeof heading, "%s%llu", p->members->of_ranks ? "rank " : "",
                     (unsigned long long)member->id);
            dfp_table_column(table, heading, DFP_RIGHT);
        }
        return;
    }
    snprintf(heading, sizeof heading, "By %s", member_word(p));
    dfp_table_column(table, heading, DFP_LEFT);
    dfp_table_column(table, "Mean", DFP_RIGHT);
    dfp_table_column(table, "Max", DFP_RIGHT);
    dfp_table_column(table, "On", DFP_LEFT);
}

/* A row counts the members that have a time in it. With no row, all count. */
static bool is_known(const struct dfp_balance_row *row, const int64_t *values, size_t member)
{
    return (!row || row->time_ns[member] != DFP_NO_AMOUNT) && values[member] != DFP_NO_AMOUNT;
}

/* Neighbours that share a bar show their highest, so that one slow rank cannot vanish. */
static void add_strip(const struct printer *p, struct dfp_table *table, const struct dfp_balance_row *row,
                      const int64_t *values, double highest)
{
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t count = p->members->len, width = DFP_MIN(count, STRIP_WIDTH);
    struct dfp_buffer strip = {0};

    for (size_t bar = 0, member = 0; bar < width; bar++) {
        double height = 0;
        for (; member < (bar + 1) * count / width; member++)
            if (is_known(row, values, member))
                height = fmax(height, highest > 0 ? fmax(round(8 * (double)values[member] / highest), 1) : 1);
        dfp_buffer_printf(&strip, "%s", bars[(int)height]);
    }
    dfp_cell(table, "%s", dfp_buffer_text(&strip));
    dfp_buffer_free(&strip);
}

static void add_figure(const struct printer *p, struct dfp_table *table, const struct dfp_balance_row *row,
                       const char *label, const int64_t *values, const char *unit)
{
    size_t known = 0, highest = 0;
    double sum = 0;

    for (size_t member = 0; member < p->members->len; member++) {
        if (!is_known(row, values, member))
            continue;
        highest = !known++ || values[member] > values[highest] ? member : highest;
        sum += (double)values[member];
    }
    if (!known)
        return;
    double mean = sum / (double)known;
    dfp_cell(table, "%s", label);
    if (!has_columns(p)) {
        add_strip(p, table, row, values, (double)values[highest]);
        dfp_cell(table, "%s", dfp_amount_text(mean, unit).text);
        dfp_cell(table, "%s", dfp_amount_text((double)values[highest], unit).text);
        add_member(p, table, highest);
        return;
    }
    for (size_t member = 0; member < p->members->len; member++) {
        double excess = mean > 0 && is_known(row, values, member) ? (double)values[member] / mean - 1 : 0;
        bool above = excess >= DFP_IMBALANCE_FINDING, below = excess <= -DFP_IMBALANCE_FINDING;
        dfp_cell(table, "%s%s", above ? "▲ " : "",
                 is_known(row, values, member) ? dfp_amount_text((double)values[member], unit).text : "-");
        dfp_cell_style(table, above ? DFP_RED : below ? DFP_CYAN : DFP_PLAIN);
    }
}

static void add_times(const struct printer *p, struct dfp_table *table, const struct dfp_balance_row *row,
                      const char *label, const int64_t *values)
{
    add_figure(p, table, row, label, values, "nanoseconds");
}

static void add_counts(const struct printer *p, struct dfp_table *table, const struct dfp_balance_row *row,
                       const dfp_member_figures *figures, const char *lead)
{
    dfp_each (figure, figures) {
        char *label =
            figure->file && figure->line
                ? dfp_format("%s%s:%u %s", lead, dfp_basename(figure->file), figure->line, figure->name)
                : dfp_format("%s%s", lead, figure->name);
        add_figure(p, table, row, label, figure->values, "count");
        free(label);
    }
}

static void print_heading(const struct printer *p, size_t shown, int64_t scopes)
{
    fputs(p->markdown ? "\n## " : "\n", p->out);
    dfp_print_styled(p->out, p->markdown ? DFP_PLAIN : DFP_BOLD, "Load balance across %s %ss",
                     dfp_count_text(p->members->len).text, member_word(p));
    if ((int64_t)shown < scopes)
        fprintf(p->out, ": the %zu of %s scopes that would save most", shown, dfp_count_text(scopes).text);
    fputs(p->markdown ? "\n\n" : "\n", p->out);
}

static void print_caveat(const struct printer *p, const char *caveat)
{
    if (caveat && p->markdown) {
        dfp_print_markdown_start(p->out, caveat);
        fputs("\n\n", p->out);
    } else if (caveat) {
        dfp_print_wrapped(p->out, DFP_YELLOW, "Warning: ", caveat);
    }
}

void dfp_print_balance(FILE *out, const struct dfp_balance *balance, bool markdown)
{
    if (!balance)
        return;
    const struct printer p = {out, markdown, &balance->members};
    const struct dfp_balance_row *rows = balance->rows.items;
    size_t shown = DFP_MIN(balance->rows.len, SHOWN_SCOPES);
    struct dfp_table table = {0};

    print_heading(&p, shown, balance->scope_count);
    print_caveat(&p, balance->caveat);
    print_spreads(&p, rows, shown);
    start_matrix(&p, &table, "Scope");
    for (const struct dfp_balance_row *row = rows; row < rows + shown; row++) {
        add_times(&p, &table, row, row->name, row->time_ns);
        if (row->spreads.by_work && row->spreads.work.mean_ns > 0)
            add_times(&p, &table, row, p.members->of_ranks ? "↳ without MPI" : "↳ not spinning",
                      row->work_ns);
    }
    print_table(&p, &table);
}

void dfp_print_scope_balance(FILE *out, const struct dfp_balance *balance)
{
    if (!balance)
        return;
    const struct printer p = {out, false, &balance->members};
    const struct dfp_balance_row *row = balance->rows.items;
    struct dfp_table table = {0};

    print_heading(&p, 1, 1);
    print_caveat(&p, balance->caveat);
    print_spreads(&p, row, 1);
    start_matrix(&p, &table, p.members->of_ranks ? "By rank" : "By thread");
    add_times(&p, &table, row, "Time", row->time_ns);
    if (row->waiting_share > 0) {
        add_times(&p, &table, row, working_label(&p), row->work_ns);
        add_times(&p, &table, row, waiting_label(&p), row->waiting_ns);
    }
    add_figure(&p, &table, row, "Calls", row->calls, "count");
    add_counts(&p, &table, row, &row->counters, "");
    add_counts(&p, &table, row, &row->events, "");
    add_counts(&p, &table, row, &row->lines, "Samples at ");
    print_table(&p, &table);
}

void dfp_print_lines_by_rank(FILE *out, const struct dfp_lines_by_rank *by_rank, const char *unit)
{
    if (!by_rank)
        return;
    const struct printer p = {out, false, &by_rank->members};
    struct dfp_table table = {0};

    start_matrix(&p, &table, "Total");
    dfp_each (line, &by_rank->lines) {
        char *label = line->line ? dfp_format("Line %u", line->line) : dfp_format("All lines");
        add_figure(&p, &table, NULL, label, line->values, unit);
        free(label);
    }
    print_table(&p, &table);
}
