#include "render/text/opened.h"

#include "base/memory.h"
#include "profile/wall_clock.h"
#include "render/text/facts.h"
#include "render/text/lines.h"
#include "render/text/locks.h"
#include "render/text/slow.h"
#include "render/text/waits.h"

#include <string.h>

enum { CALLERS_SHOWN = 6 };
enum { DATE_BYTES = 10, CLOCK_BYTES = 12 }; /* in dfp_instant_text, with a "T" between them */

static void add_time(struct dfp_facts *facts, const char *what, int64_t ns)
{
    if (ns >= 0)
        dfp_add_fact(facts, "%s %s", what, dfp_time_text(ns).text);
}

static void print_waits(struct dfp_facts *facts, const struct dfp_time_split *waits, int64_t active_ns)
{
    const struct dfp_named_amount states[] = {
        {"running", waits->running_ns}, {"runnable", waits->runnable_ns}, {"blocked", waits->blocked_ns}};

    for (size_t i = 0; i < DFP_COUNT(states); i++) {
        add_time(facts, states[i].name, states[i].amount);
        if (states[i].amount > 0)
            dfp_buffer_printf(&facts->text, " (%s)",
                              dfp_percent_text(dfp_share(states[i].amount, DFP_MAX(active_ns, 0))).text);
    }
    if (waits->unsampled_ns > 0)
        dfp_buffer_printf(&facts->text, "; about %s of the running time got no samples",
                          dfp_time_text(waits->unsampled_ns).text);
    dfp_print_facts(facts, "Waits");
    dfp_append_categories(&facts->text, waits->blocked_by);
    dfp_print_facts(facts, "Blocked");
}

static void print_times(struct dfp_facts *facts, const struct dfp_row_figures *row)
{
    add_time(facts, row->clock ? row->clock : "total", row->total_ns);
    add_time(facts, "own", row->own_ns);
    add_time(facts, "active", row->active_ns);
    dfp_print_facts(facts, "Time");
    if (row->waits)
        print_waits(facts, row->waits, row->active_ns);
    if (row->calls < 2)
        return;
    dfp_add_fact(facts, "%s", dfp_count_text(row->calls).text);
    add_time(facts, "min", row->min_ns);
    add_time(facts, "p50", row->p50_ns);
    add_time(facts, "p95", row->p95_ns);
    add_time(facts, "p99", row->p99_ns);
    add_time(facts, "max", row->max_ns);
    dfp_print_facts(facts, "Calls");
}

/* One block of a sparkline. */
static const char *block_of(int64_t value, int64_t most)
{
    static const char *const blocks[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    return blocks[(size_t)ceil(dfp_share(DFP_MAX(value, 0), most) * 8)];
}

static void print_charts(struct dfp_facts *facts, const struct dfp_row_figures *row)
{
    const struct dfp_scope_detail *detail = row->detail;
    int64_t most_calls = 1, most_ns = 1;

    dfp_each (bar, &detail->histogram)
        most_calls = DFP_MAX(most_calls, bar->count);
    dfp_each (step, &detail->trend)
        most_ns = DFP_MAX(most_ns, step->mean_ns);
    if (detail->histogram.len > 2) {
        dfp_each (bar, &detail->histogram)
            dfp_buffer_printf(&facts->text, "%s", block_of(bar->count, most_calls));
        dfp_buffer_printf(&facts->text, " calls by duration, from %s to %s on a log scale",
                          dfp_time_text(row->min_ns).text, dfp_time_text(row->max_ns).text);
        dfp_print_facts(facts, "Spread");
    }
    if (detail->trend.len > 2) {
        dfp_each (step, &detail->trend)
            dfp_buffer_printf(&facts->text, "%s", block_of(step->mean_ns, most_ns));
        dfp_buffer_printf(&facts->text, " mean duration from first call to last, up to %s",
                          dfp_time_text(most_ns).text);
        dfp_print_facts(facts, "Trend");
    }
}

static void print_marks(struct dfp_facts *facts, const struct dfp_scope_detail *detail)
{
    if (detail->site.function)
        dfp_add_fact(facts, "%s", detail->site.function);
    if (detail->site.file)
        dfp_add_fact(facts, "%s:%u", detail->site.file, detail->site.line);
    dfp_print_facts(facts, "Begun in");
    dfp_each (tag, &detail->tags) {
        dfp_each (value, &tag->values)
            dfp_add_fact(facts, "%s=%s (%s)", tag->key, value->name, dfp_count_text(value->amount).text);
        if (tag->distinct > tag->values.len)
            dfp_buffer_printf(&facts->text, " and %s",
                              dfp_counted(tag->distinct - tag->values.len, "other value").text);
    }
    dfp_print_facts(facts, "Tags");
    dfp_each (count, &detail->results)
        dfp_add_fact(facts, "%s (%s)", count->result, dfp_count_text(count->calls).text);
    dfp_print_facts(facts, "Results");
}

static void print_counters(struct dfp_facts *facts, const struct dfp_row_figures *row)
{
    for (uint32_t i = 0; i < row->counters.len; i++) {
        double rate = row->detail->rates.items[i].per_second;
        dfp_add_fact(facts, "%s %s", row->counters.items[i].name,
                     dfp_count_text(row->counters.items[i].amount).text);
        if (fabs(rate) < 100)
            dfp_buffer_printf(&facts->text, " (%.3g a second)", rate);
        else if (!isnan(rate))
            dfp_buffer_printf(&facts->text, " (%s a second)", dfp_amount_text(rate, "count").text);
    }
    dfp_print_facts(facts, "Counters");
}

static void print_function(struct dfp_facts *facts, const struct dfp_profile *p,
                           const struct dfp_inspection *inspection)
{
    const struct dfp_outline_row *row = inspection->outline.rows.items;
    const struct dfp_function *function = &p->functions.items[row->function];
    const char *aliases = dfp_text(p, function->aliases);

    if (row->figures.module)
        dfp_add_fact(facts, "%s", row->figures.module);
    if (function->file)
        dfp_add_fact(facts, "%s", dfp_text(p, function->file));
    if (function->file && function->line)
        dfp_buffer_printf(&facts->text, ":%u", function->line);
    dfp_print_facts(facts, "Code");
    for (size_t len; *aliases; aliases += len + (aliases[len] == '\n')) {
        len = strcspn(aliases, "\n");
        dfp_add_fact(facts, "%.*s", (int)len, aliases);
    }
    dfp_print_facts(facts, "Same code");
    for (uint32_t i = 0; i < inspection->callers.len && i <= CALLERS_SHOWN; i++)
        dfp_buffer_printf(&facts->text, "%s%s", i ? " < " : "",
                          i < CALLERS_SHOWN ? inspection->callers.items[i].name : "…");
    dfp_print_facts(facts, "Callers");
}

void dfp_print_opened_facts(FILE *out, const struct dfp_profile *p, const struct dfp_inspection *inspection)
{
    const struct dfp_outline_row *opened = inspection->outline.rows.items;
    const struct dfp_row_figures *row = &opened->figures;
    const struct dfp_call_figures *call = inspection->call;
    struct dfp_facts facts = {.out = out, .label_style = DFP_DIM, .label = {.indent = 2, .width = 10}};

    dfp_print_styled(out, DFP_DIM, "%s ", dfp_place_id(opened->place).text);
    dfp_print_styled(out, DFP_BOLD, "%s", dfp_is_scope_row(row) ? inspection->path : row->name);
    if (!dfp_is_scope_row(row) && inspection->path)
        dfp_print_styled(out, DFP_PLAIN, " in %s", inspection->path);
    if (call)
        fprintf(out, ", only the call %s (%s, begun at %s)", dfp_call_id(call->row, call->place).text,
                dfp_time_text(call->duration_ns).text, dfp_time_text(call->start_ns).text);
    fputc('\n', out);
    if (call && call->start_unix_ns >= 0)
        dfp_add_fact(&facts, "%s", dfp_instant_text(call->start_unix_ns).text);
    dfp_print_facts(&facts, "Began");
    print_function(&facts, p, inspection);
    print_times(&facts, row);
    if (row->detail) {
        print_charts(&facts, row);
        print_marks(&facts, row->detail);
        print_counters(&facts, row);
    }
    fputc('\n', out);
}

static void call_cells(struct dfp_table *table, const struct dfp_header *header,
                       const struct dfp_call_figures *call, bool one_day)
{
    struct dfp_facts list = {0};

    dfp_cell_text(table, dfp_call_id(call->row, call->place).text);
    dfp_cell_style(table, DFP_DIM);
    dfp_cell_time(table, call->duration_ns);
    dfp_cell_time(table, call->start_ns);
    if (call->start_unix_ns < 0)
        dfp_cell_text(table, NULL);
    else
        dfp_cell(table, "%.*s", one_day ? CLOCK_BYTES : DATE_BYTES + 1 + CLOCK_BYTES,
                 dfp_instant_text(call->start_unix_ns).text + (one_day ? DATE_BYTES + 1 : 0));
    dfp_cell_amount(table, call->weight, dfp_weight_unit(header));
    dfp_cell_text(table, call->result);
    if (call->phases.len)
        add_time(&list, call->phases.items[0].name, call->phases.items[0].total_ns);
    dfp_cell_take(table, &list.text);
    dfp_each (tag, &call->tags)
        dfp_add_fact(&list, "%s=%s", tag->key, tag->value);
    dfp_cell_take(table, &list.text);
}

static bool began_on_one_day(const struct dfp_scope_detail *detail)
{
    struct dfp_short_text first = dfp_instant_text(detail->slowest.items[0].start_unix_ns);

    dfp_each (call, &detail->slowest)
        if (strncmp(dfp_instant_text(call->start_unix_ns).text, first.text, DATE_BYTES) != 0)
            return false;
    return true;
}

static void print_slowest(FILE *out, const struct dfp_header *header, const struct dfp_scope_detail *detail)
{
    struct dfp_table table = {.indent = 2};
    int64_t first_unix_ns = detail->slowest.items[0].start_unix_ns;
    bool one_day = began_on_one_day(detail);
    char *when = dfp_format("%.*s%s%s", one_day ? DATE_BYTES : 0, dfp_instant_text(first_unix_ns).text,
                            one_day ? " " : "", dfp_zone_text(first_unix_ns).text);

    dfp_print_heading(out, "Slowest calls", "each opens with its own phases and stacks");
    dfp_table_column(&table, "ID", 0);
    dfp_table_column(&table, "Time", DFP_RIGHT);
    dfp_table_column(&table, "Start", DFP_RIGHT);
    dfp_table_column(&table, when, DFP_RIGHT | DFP_OPTIONAL);
    free(when);
    dfp_table_column(&table, dfp_weight_heading(header, "Total"), DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "Result", DFP_OPTIONAL | DFP_SHRINK);
    dfp_table_column(&table, "Longest phase", DFP_OPTIONAL | DFP_SHRINK);
    dfp_table_column(&table, "Tags", DFP_OPTIONAL | DFP_SHRINK);
    dfp_each (call, &detail->slowest)
        call_cells(&table, header, call, one_day);
    dfp_table_print(&table, out);
}

void dfp_print_opened_tables(FILE *out, const struct dfp_header *header,
                             const struct dfp_inspection *inspection)
{
    const struct dfp_scope_detail *detail = inspection->outline.rows.items[0].figures.detail;

    if (!detail)
        return;
    dfp_print_wait_places(out, header->profile, &detail->blocking, "% of its active time");
    dfp_print_contention(out, header->profile, detail->locks);
    if (detail->slowest.len && !inspection->call)
        print_slowest(out, header, detail);
    if (inspection->call && inspection->call->row == inspection->outline.options.opened.row)
        dfp_print_call_ledger(out, inspection->call->ledger);
    else
        dfp_print_slow_calls(out, detail->slow);
}
