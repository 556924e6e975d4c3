#include "render/text/slow.h"

#include "base/memory.h"
#include "render/text/cells.h"
#include "render/text/lines.h"

static const double LEAST_SHOWN = 0.0005; /* a line below this rounds to nothing */

static void gap_cells(struct dfp_table *table, const struct dfp_ledger *ledger, const struct dfp_gap *gap)
{
    dfp_cell_time(table, gap->slow_ns);
    dfp_cell_time(table, dfp_measured_if(ledger->typical_calls, gap->typical_ns));
    dfp_cell_share(table, gap->share);
}

static void print_ledger(FILE *out, const struct dfp_ledger *ledger)
{
    struct dfp_table table = {.indent = 4};

    dfp_table_column(&table, ledger->calls > 1 ? "Slow" : "This call", DFP_RIGHT);
    dfp_table_column(&table, ledger->typical_is_mean ? "Mean" : "Typical", DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, ledger->typical_calls ? "% of the gap" : "%", DFP_RIGHT);
    dfp_table_column(&table, "State", 0);
    dfp_table_column(&table, "Where", DFP_SHRINK);
    dfp_each (line, &ledger->lines) {
        enum dfp_time_state state = line->cause.state;
        if (fabs(line->gap.share) < LEAST_SHOWN && line->gap.slow_ns < ledger->whole.slow_ns / 100)
            continue;
        gap_cells(&table, ledger, &line->gap);
        dfp_cell_text(&table, state == DFP_NOT_MEASURED ? DFP_NOT_MEASURED_LABEL : dfp_state_names[state]);
        dfp_cell_text(&table, state == DFP_NOT_MEASURED ? ""
                              : state == DFP_QUEUED     ? "no thread was working for it"
                                                        : line->label);
    }
    gap_cells(&table, ledger, &ledger->whole);
    dfp_cell(&table, "in all");
    dfp_cell_style(&table, DFP_BOLD);
    dfp_cell_text(&table, "");
    dfp_each (phase, &ledger->phases) {
        if (ledger->phases.len == 1 && !phase->own && phase->gap.slow_ns == ledger->whole.slow_ns)
            continue;
        gap_cells(&table, ledger, &phase->gap);
        dfp_cell(&table, "by phase");
        dfp_cell_style(&table, DFP_DIM);
        dfp_cell(&table, "%s%s", phase->name, phase->own ? " (own)" : "");
    }
    dfp_table_print(&table, out);
}

void dfp_print_slow_calls(FILE *out, const struct dfp_slow_calls *slow)
{
    if (!slow || !slow->groups.len)
        return;
    dfp_print_heading(out, "Why the slow ones are slow", "grouped by cause; times are means for one call");
    for (uint32_t i = 0; i < slow->groups.len; i++) {
        if (i)
            fputc('\n', out);
        dfp_print_findings(out, &(struct dfp_findings){.items = &slow->summaries.items[i], .len = 1});
        print_ledger(out, slow->groups.items[i].ledger);
    }
}

void dfp_print_call_ledger(FILE *out, const struct dfp_ledger *ledger)
{
    if (!ledger || !ledger->lines.len)
        return;
    char *gap = dfp_format("it took %s more than %s", dfp_time_text(ledger->whole.gap_ns).text,
                           ledger->typical_is_mean ? "the mean of the summarised calls" : "a typical call");
    dfp_print_heading(out, ledger->typical_calls ? "Why this call was slow" : "Where this call's time went",
                      ledger->typical_calls ? gap : NULL);
    print_ledger(out, ledger);
    free(gap);
}
