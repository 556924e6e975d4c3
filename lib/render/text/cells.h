/* Figures as cells of a table. Whatever was not measured, as analysis/figures.h defines that, shows as "-".
 */
#pragma once

#include "analysis/findings/header.h"
#include "render/text/table.h"

void dfp_cell_text(struct dfp_table *table, const char *text);
void dfp_cell_time(struct dfp_table *table, int64_t ns);
/* For DFP_UNMEASURED; dfp_cell_amount with the unit "count" takes counts that can be negative. */
void dfp_cell_count(struct dfp_table *table, int64_t count);
void dfp_cell_amount(struct dfp_table *table, int64_t amount, const char *unit);
/* In percent. It never rounds to all or nothing. */
void dfp_cell_share(struct dfp_table *table, double share);
void dfp_cell_ratio(struct dfp_table *table, double ratio);
/* Makes the text a cell, and empties it. */
void dfp_cell_take(struct dfp_table *table, struct dfp_buffer *text);

/* The margin of an estimate of bytes, in a column that shows only when some row has one. */
void dfp_cell_margin(struct dfp_table *table, int64_t bytes, int64_t margin);
void dfp_column_of_margins(struct dfp_table *table);

/* Three cells: an amount of the profile's weight, its margin and its share. */
void dfp_cells_of_weight(struct dfp_table *table, const struct dfp_header *header, int64_t amount,
                         int64_t margin, double share);
/* The columns for two such weights. */
void dfp_columns_of_weights(struct dfp_table *table, const char *first, const char *second);
/* The unit of the profile's weight; "" when it has none. */
const char *dfp_weight_unit(const struct dfp_header *header);
/* "Samples" when that is what the weight counts, else `otherwise`. */
const char *dfp_weight_heading(const struct dfp_header *header, const char *otherwise);

/* Appends the indent of a tree's row. A deep one shows its depth in figures. */
void dfp_append_indent(struct dfp_buffer *out, int64_t depth, int64_t deepest_drawn);
