#include "render/text/waits.h"

#include "analysis/calls/names.h"
#include "analysis/findings/quality.h"
#include "base/memory.h"
#include "render/text/lines.h"

void dfp_append_wait_place(struct dfp_buffer *out, const struct dfp_profile *p,
                           const struct dfp_wait_place *place)
{
    if (!place)
        return;
    if (place->caught)
        dfp_buffer_printf(out, "%s", dfp_function_label(p, place->function));
    else
        dfp_buffer_printf(out, place->runnable ? DFP_RUNNABLE_LABEL : DFP_UNCAUGHT_LABEL);
    if (place->from)
        dfp_buffer_printf(out, ", from %s", dfp_function_label(p, place->from));
    if (place->target)
        dfp_buffer_printf(out, ", %s %s", place->category == DFP_BY_LOCK ? "for" : "on", place->target);
    if (place->targets > 1)
        dfp_buffer_printf(out, " and %u more", place->targets - 1);
    if (place->other)
        dfp_buffer_printf(out, ", %s by %s", place->runnable ? "taken" : "woken", place->other);
}

const char *dfp_category_label(enum dfp_category category)
{
    return category == DFP_BY_IO ? "I/O" : dfp_category_names[category];
}

void dfp_append_categories(struct dfp_buffer *out, const int64_t ns[DFP_CATEGORIES])
{
    for (int i = 0, said = 0; i < DFP_CATEGORIES; i++)
        if (ns[dfp_category_order[i]] > 0)
            dfp_buffer_printf(out, "%s%s %s", said++ ? ", " : "", dfp_category_label(dfp_category_order[i]),
                              dfp_time_text(ns[dfp_category_order[i]]).text);
}

void dfp_print_categories(FILE *out, const int64_t ns[DFP_CATEGORIES])
{
    struct dfp_buffer text = {0};

    dfp_append_categories(&text, ns);
    if (text.len)
        fprintf(out, "  Blocked in all: %s.\n", dfp_buffer_text(&text));
    dfp_buffer_free(&text);
}

void dfp_print_wait_places(FILE *out, const struct dfp_profile *p, const dfp_wait_places *places,
                           const char *explanation)
{
    struct dfp_table table = {.indent = 2};
    struct dfp_buffer text = {0};

    if (!places->len)
        return;
    dfp_print_heading(out, "Where it waited", explanation);
    dfp_table_column(&table, "Time", DFP_RIGHT);
    dfp_table_column(&table, "%", DFP_RIGHT);
    dfp_table_column(&table, "Kind", DFP_OPTIONAL);
    dfp_table_column(&table, "System call", DFP_OPTIONAL);
    dfp_table_column(&table, "Where", DFP_SHRINK);
    dfp_each (place, places) {
        dfp_cell_time(&table, place->time_ns);
        dfp_cell_share(&table, place->share);
        dfp_cell_text(&table, dfp_kind_label(place->kind, place->category));
        dfp_cell_text(&table, place->syscall);
        dfp_append_wait_place(&text, p, place);
        dfp_cell_take(&table, &text);
    }
    dfp_table_print(&table, out);
}

void dfp_print_waits_note(FILE *out, const struct dfp_profile *p)
{
    const char *note = dfp_waits_note(p);

    if (note)
        dfp_print_wrapped(out, DFP_PLAIN, "", note);
}

bool dfp_has_events(const struct dfp_profile *p)
{
    dfp_each (series, &p->series)
        if (series->flags & DFP_SERIES_COUNTER)
            return true;
    return false;
}

void dfp_columns_of_events(struct dfp_table *table, const struct dfp_profile *p)
{
    dfp_each (series, &p->series) {
        if (!(series->flags & DFP_SERIES_COUNTER))
            continue;
        bool estimate = series->flags & DFP_SERIES_ESTIMATE && !(series->flags & DFP_SERIES_MISSING);
        char *heading = dfp_format("%s%s", dfp_text(p, series->name), estimate ? " (estimate)" : "");
        dfp_table_column(table, heading, DFP_RIGHT);
        free(heading);
    }
    dfp_table_column(table, "IPC", DFP_RIGHT | DFP_OPTIONAL);
}

void dfp_cells_of_events(struct dfp_table *table, const struct dfp_event_counts *events)
{
    dfp_each (count, &events->counts)
        dfp_cell_text(table, count->amount == DFP_NO_AMOUNT ? "missing" : dfp_count_text(count->amount).text);
    dfp_cell_ratio(table, events->ipc);
}
