#include "render/text/slow.h"

#include "base/memory.h"
#include "render/text/cells.h"
#include "render/text/lines.h"

static void cause_cells(struct dfp_table *table, const struct dfp_slow_cause *cause)
{
    dfp_cell_time(table, cause->slow_ns);
    dfp_cell_time(table, cause->typical_ns);
    dfp_cell_share(table, cause->share);
    dfp_cell_text(table, cause->scope      ? "phase"
                         : cause->blocked  ? "blocked"
                         : cause->runnable ? "runnable"
                                           : "sampled");
    dfp_cell(table, "%s%s%s%s", cause->name, cause->own ? " (own)" : "", cause->from ? ", from " : "",
             cause->from ? cause->from_name : "");
}

void dfp_print_slow_calls(FILE *out, const struct dfp_slow_calls *slow)
{
    struct dfp_table table = {.indent = 2};

    if (!slow)
        return;
    char *text = dfp_format("the slowest %s average %s, against a typical %s",
                            dfp_counted(slow->slow_calls, "call").text, dfp_time_text(slow->slow_ns).text,
                            dfp_time_text(slow->typical_ns).text);
    dfp_print_heading(out, "Why the slow ones are slow", text);
    free(text);
    dfp_table_column(&table, "Slow", DFP_RIGHT);
    dfp_table_column(&table, "Typical", DFP_RIGHT);
    dfp_table_column(&table, "% of the gap", DFP_RIGHT);
    dfp_table_column(&table, "Kind", 0);
    dfp_table_column(&table, "Where", DFP_SHRINK);
    dfp_each (cause, &slow->phases)
        cause_cells(&table, cause);
    dfp_each (cause, &slow->functions)
        cause_cells(&table, cause);
    dfp_table_print(&table, out);
    dfp_each (tag, &slow->tags) {
        dfp_print_styled(out, DFP_PLAIN, "  %s of the slow calls have %s=%s, against %s of the typical ones.",
                         dfp_percent_text(tag->slow_share).text, tag->key, tag->value,
                         dfp_percent_text(tag->typical_share).text);
        fputc('\n', out);
    }
}
