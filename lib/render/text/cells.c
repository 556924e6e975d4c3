#include "render/text/cells.h"

#include <string.h>

void dfp_cell_text(struct dfp_table *table, const char *text)
{
    dfp_cell(table, "%s", text ? text : "-");
}

void dfp_cell_time(struct dfp_table *table, int64_t ns)
{
    dfp_cell_text(table, ns < 0 ? NULL : ns ? dfp_duration_text((double)ns).text : "0");
}

void dfp_cell_count(struct dfp_table *table, int64_t count)
{
    dfp_cell_text(table, count < 0 ? NULL : dfp_count_text(count).text);
}

void dfp_cell_amount(struct dfp_table *table, int64_t amount, const char *unit)
{
    dfp_cell_text(table, amount == DFP_NO_AMOUNT ? NULL
                         : !amount || !strcmp(unit, DFP_UNIT_COUNT)
                             ? dfp_count_text(amount).text
                             : dfp_amount_text((double)amount, unit).text);
}

void dfp_cell_share(struct dfp_table *table, double share)
{
    if (isnan(share))
        dfp_cell_text(table, NULL);
    else if (share > 0 && share < 0.0005)
        dfp_cell(table, "<0.1");
    else
        dfp_cell(table, "%.1f", share >= 0.9995 && share < 1 ? 99.9 : share * 100);
}

void dfp_cell_ratio(struct dfp_table *table, double ratio)
{
    if (isnan(ratio))
        dfp_cell_text(table, NULL);
    else
        dfp_cell(table, "%.2f", ratio);
}

void dfp_cell_take(struct dfp_table *table, struct dfp_buffer *text)
{
    dfp_cell_text(table, dfp_buffer_text(text));
    dfp_buffer_free(text);
}

const char *dfp_weight_unit(const struct dfp_header *header)
{
    return header->weight ? header->weight->unit : "";
}

const char *dfp_weight_heading(const struct dfp_header *header, const char *otherwise)
{
    return strcmp(dfp_weight_unit(header), DFP_UNIT_SAMPLES) ? otherwise : "Samples";
}

void dfp_cell_margin(struct dfp_table *table, int64_t bytes, int64_t margin)
{
    dfp_cell_text(table, margin < 0 || bytes <= 0 ? "" : dfp_margin_text(bytes, margin).text);
    dfp_cell_style(table, dfp_is_rough(bytes, margin) ? DFP_YELLOW : DFP_DIM);
}

void dfp_column_of_margins(struct dfp_table *table)
{
    dfp_table_column(table, "Margin", DFP_RIGHT | DFP_OPTIONAL);
}

void dfp_cells_of_weight(struct dfp_table *table, const struct dfp_header *header, int64_t amount,
                         int64_t margin, double share)
{
    dfp_cell_amount(table, amount, dfp_weight_unit(header));
    dfp_cell_margin(table, amount, margin);
    dfp_cell_share(table, share);
}

void dfp_columns_of_weights(struct dfp_table *table, const char *first, const char *second)
{
    dfp_table_column(table, first, DFP_RIGHT);
    dfp_column_of_margins(table);
    dfp_table_column(table, "%", DFP_RIGHT);
    dfp_table_column(table, second, DFP_RIGHT);
    dfp_column_of_margins(table);
    dfp_table_column(table, "%", DFP_RIGHT);
}

void dfp_append_indent(struct dfp_buffer *out, int64_t depth, int64_t deepest_drawn)
{
    if (depth > deepest_drawn)
        dfp_buffer_printf(out, "%*ld> ", (int)deepest_drawn * 2, depth);
    else
        dfp_buffer_printf(out, "%*s", (int)depth * 2, "");
}
