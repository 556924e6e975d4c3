#include "render/text/outline.h"

#include "base/memory.h"
#include "render/text/balance.h"
#include "render/text/calls.h"
#include "render/text/heap.h"
#include "render/text/lines.h"
#include "render/text/opened.h"
#include "render/text/overview.h"
#include "render/text/waits.h"

#include <string.h>

enum { DEEPEST_INDENT = 8, COUNTERS_SHOWN = 5 };

/* ---- Columns. A column's name is its identity: a counter may be spelt like a fixed column. ---- */

static bool has_column(const dfp_columns *columns, const struct dfp_column *column)
{
    dfp_each (other, columns)
        if (other->name == column->name)
            return true;
    return false;
}

/* The row's name always comes last. */
static void add_column(dfp_columns *columns, struct dfp_column column)
{
    if (!has_column(columns, &column) && (column.unit != DFP_COLUMN_TEXT || strcmp(column.name, "name") != 0))
        dfp_push(columns, column);
}

static void add_named_column(dfp_columns *columns, const struct dfp_profile *p, const char *name)
{
    struct dfp_column column;
    struct dfp_error unused;

    if (dfp_find_column(p, name, &column, &unused) == 0)
        add_column(columns, column);
}

/* With waits, their three columns take the room of the percentile. The column sorted by always shows. */
static dfp_columns columns_for(const struct dfp_profile *p, const struct dfp_outline *outline,
                               const struct dfp_column_choice *choice)
{
    bool waits = false, repeated = false;
    dfp_columns columns = {0};

    dfp_each (row, &outline->rows) {
        waits |= row->figures.waits != NULL;
        repeated |= row->figures.calls > 1;
    }
    const struct {
        const char *name;
        bool wanted;
    } defaults[] = {{"duration", true},          {"share", !waits},       {"calls", true},
                    {"p95", repeated && !waits}, {"running", waits},      {"runnable", waits},
                    {"blocked", waits},          {"inclusive-cpu", true}, {"cpu-share", !waits},
                    {"self-cpu", true}};
    for (size_t i = 0; choice->after_defaults && i < DFP_COUNT(defaults); i++)
        if (defaults[i].wanted)
            add_named_column(&columns, p, defaults[i].name);
    dfp_each (column, &choice->chosen)
        add_column(&columns, *column);
    if (choice->after_defaults)
        add_column(&columns, outline->options.sort);
    return columns;
}

/* ---- Rows ---- */

/* The margin of a self weight would take room from the names. */
static bool has_margin(const struct dfp_column *column)
{
    return column->source == DFP_FROM_HEAP ||
           (column->unit == DFP_COLUMN_WEIGHT && column->order == DFP_ORDER_BY_SIZE);
}

static void value_cell(struct dfp_table *table, const struct dfp_header *header,
                       const struct dfp_column *column, const struct dfp_row_figures *row)
{
    struct dfp_value value = dfp_column_value(column, row);

    if (!value.known)
        dfp_cell_text(table, dfp_is_scope_row(row) ? NULL : "");
    else if (column->unit == DFP_COLUMN_TEXT)
        dfp_cell_text(table, value.text);
    else if (column->unit == DFP_COLUMN_SHARE)
        dfp_cell_share(table, value.number);
    else if (column->unit == DFP_COLUMN_RATIO)
        dfp_cell_ratio(table, value.number);
    else if (column->unit == DFP_COLUMN_TIME)
        dfp_cell_time(table, value.integer);
    else
        dfp_cell_amount(table, value.integer,
                        column->unit == DFP_COLUMN_COUNT   ? "count"
                        : column->unit == DFP_COLUMN_BYTES ? DFP_UNIT_BYTES
                                                           : dfp_weight_unit(header));
    if (has_margin(column))
        dfp_cell_margin(table, value.integer, dfp_column_margin(column, row));
}

static void name_cell(struct dfp_table *table, const struct dfp_profile *p, const struct dfp_outline *outline,
                      const struct dfp_outline_row *row, bool with_remarks)
{
    enum dfp_row_kind kind = row->figures.kind;
    struct dfp_buffer text = {0};

    dfp_append_indent(&text, row->depth, DEEPEST_INDENT);
    dfp_buffer_printf(&text, "%s", row->folded ? "… " : "");
    if (kind == DFP_ROW_FUNCTION)
        dfp_append_function(&text, p, row->function, outline->options.full_names);
    else
        dfp_buffer_printf(&text, "%s", row->figures.name);
    if (with_remarks && row->hidden_children)
        dfp_buffer_printf(&text, " +%u", row->hidden_children);
    for (uint32_t i = 0; with_remarks && i < row->figures.remarks.len; i++)
        dfp_buffer_printf(&text, " [%s]", row->figures.remarks.items[i]);
    dfp_cell_take(table, &text);
    dfp_cell_style(table, kind == DFP_ROW_FUNCTION    ? DFP_PLAIN
                          : kind == DFP_ROW_OPERATION ? DFP_BOLD
                                                      : DFP_CYAN);
}

static void print_rows(FILE *out, const struct dfp_header *header, const struct dfp_outline *outline,
                       const struct dfp_column_choice *choice)
{
    dfp_columns columns = columns_for(header->profile, outline, choice);
    struct dfp_table table = {0};

    dfp_table_column(&table, "ID", 0);
    dfp_each (column, &columns) {
        dfp_table_column(&table,
                         strcmp(column->name, "inclusive-cpu") ? column->heading
                                                               : dfp_weight_heading(header, column->heading),
                         (column->unit == DFP_COLUMN_TEXT ? DFP_LEFT : DFP_RIGHT) |
                             (has_column(&choice->chosen, column) ? 0 : DFP_OPTIONAL));
        if (has_margin(column))
            dfp_column_of_margins(&table);
    }
    dfp_table_column(&table, "Name", outline->options.full_names ? 0 : DFP_SHRINK | DFP_INDENTED);
    dfp_each (row, &outline->rows) {
        dfp_cell_text(&table, dfp_place_id(row->place).text);
        dfp_cell_style(&table, DFP_DIM);
        dfp_each (column, &columns)
            value_cell(&table, header, column, &row->figures);
        name_cell(&table, header->profile, outline, row, true);
    }
    dfp_table_print(&table, out);
    dfp_array_free(&columns);
}

static void print_count(FILE *out, const struct dfp_header *header, const struct dfp_inspection *inspection)
{
    const struct dfp_outline *outline = &inspection->outline;
    bool folded = false, hidden = false;
    struct dfp_buffer text = {0};

    dfp_each (row, &outline->rows) {
        folded |= row->folded > 0;
        hidden |= row->hidden_children > 0;
    }
    dfp_buffer_printf(&text, "Showing %s of %s", dfp_count_text(outline->shown).text,
                      dfp_counted(outline->of, "row").text);
    if (outline->options.filter) {
        dfp_buffer_printf(&text, " for the filter '");
        dfp_text_repair(&text, outline->options.filter, strlen(outline->options.filter));
        dfp_buffer_printf(&text, "'");
    }
    dfp_buffer_printf(&text, ", by %s.%s%s", outline->options.sort.name, folded ? " …: callers folded." : "",
                      hidden ? " +N: rows below not shown." : "");
    if (inspection->other_weight)
        dfp_buffer_printf(&text, " Weight: %s%s.", header->weight->name,
                          header->weight->series->flags & DFP_SERIES_ESTIMATE ? " (estimated)" : "");
    dfp_print_styled(out, DFP_DIM, "%s", dfp_buffer_text(&text));
    fputc('\n', out);
    dfp_buffer_free(&text);
}

/* ---- Counters ---- */

/* The first few counters that any of the rows has. */
static dfp_named_amounts counters_shown(const struct dfp_outline *outline)
{
    dfp_named_amounts shown = {0};

    dfp_each (row, &outline->rows)
        dfp_each (counter, &row->figures.counters)
            if (shown.len < COUNTERS_SHOWN && dfp_amount_named(&shown, counter->name) == DFP_NO_AMOUNT)
                dfp_push(&shown, *counter);
    return shown;
}

/* The program's own counters are shown here only beside event counters; otherwise on request. */
static void print_events(FILE *out, const struct dfp_profile *p, const struct dfp_outline *outline)
{
    dfp_named_amounts counters = counters_shown(outline);
    struct dfp_table table = {.indent = 2};

    dfp_print_heading(out, "Counters", "events include a scope's phases");
    dfp_columns_of_events(&table, p);
    dfp_each (counter, &counters)
        dfp_table_column(&table, counter->name, DFP_RIGHT);
    dfp_table_column(&table, "Name", DFP_SHRINK);
    dfp_each (row, &outline->rows) {
        if (!dfp_is_scope_row(&row->figures))
            continue;
        dfp_cells_of_events(&table, &row->figures.events);
        dfp_each (counter, &counters)
            dfp_cell_amount(&table, dfp_amount_named(&row->figures.counters, counter->name), "count");
        name_cell(&table, p, outline, row, false);
    }
    dfp_table_print(&table, out);
    dfp_array_free(&counters);
}

static void print_heap(FILE *out, const struct dfp_profile *p, const struct dfp_outline *outline)
{
    struct dfp_table table = {.indent = 2};

    dfp_print_heading(out, "Heap", "estimates, by the scope that allocated it; --weight gives the functions");
    dfp_columns_of_heap(&table);
    dfp_table_column(&table, "Name", DFP_SHRINK);
    dfp_each (row, &outline->rows) {
        const struct dfp_heap_use *use = row->figures.heap;
        if (!use ||
            (row > outline->rows.items && !use->allocated.bytes && !use->live.bytes && !use->peak.bytes))
            continue;
        dfp_cells_of_heap(&table, use);
        name_cell(&table, p, outline, row, false);
    }
    dfp_table_print(&table, out);
}

void dfp_print_inspection(FILE *out, const struct dfp_header *header, const struct dfp_inspection *inspection,
                          const struct dfp_first_view *first, const struct dfp_column_choice *columns)
{
    const struct dfp_outline *outline = &inspection->outline;

    if (first)
        dfp_print_capture(out, header, &first->overview);
    if (outline->has_opened)
        dfp_print_opened_facts(out, header->profile, inspection);
    if (outline->rows.len)
        print_rows(out, header, outline, columns);
    print_count(out, header, inspection);
    dfp_print_margin_note(out, header);
    if (first && inspection->has_waits)
        dfp_print_waits_note(out, header->profile);
    if (dfp_has_events(header->profile) && outline->rows.len &&
        dfp_is_scope_row(&outline->rows.items[0].figures))
        print_events(out, header->profile, outline);
    if (outline->rows.len && outline->rows.items[0].figures.heap)
        print_heap(out, header->profile, outline);
    if (outline->has_opened)
        dfp_print_opened_tables(out, header, inspection);
    dfp_print_scope_balance(out, inspection->balance);
    if (first)
        dfp_print_first_view(out, header, first);
}
