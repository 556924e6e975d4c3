/* Pieces of an answer from lib/analysis, as terminal text and table cells. */
#pragma once

#include "analysis/scopes/columns.h"
#include "analysis/values.h"
#include "table.h"

/* The series that an answer is weighted by; NULL when it has none. */
json_t *cli_weight(const json_t *answer);
/* "Samples" when that is what the weight counts, else `otherwise`. */
const char *cli_weight_heading(const json_t *answer, const char *otherwise);
/* A headline figure: "1.20 s", "1,204". */
struct dfp_short_text cli_figure_text(const json_t *figure);

/* One cell; `absent` stands for a value that is null or missing. */
void cli_cell_value(struct cli_table *table, const json_t *answer, const json_t *value,
                    enum dfp_column_unit unit, const char *absent);
/* The same for a member of an object, with "-" when it is absent. Not for weights. */
void cli_cell_member(struct cli_table *table, const json_t *object, const char *key,
                     enum dfp_column_unit unit);
/* Two cells: a weight and its share, from the members KEY and KEY_share. */
void cli_cell_weight(struct cli_table *table, const json_t *answer, const json_t *row, const char *key);
/* The columns for two of those. */
void cli_columns_of_weights(struct cli_table *table, const char *first, const char *second);
/* Appends a function's name, and how many others share its code. */
void cli_append_function(struct dfp_buffer *out, const json_t *function);
/* Appends "parse 62 %, hash 20 %". */
void cli_append_hottest(struct dfp_buffer *out, const json_t *functions);
/* Appends "fsync, from wal_flush"; nothing for NULL. */
void cli_append_wait_place(struct dfp_buffer *out, const json_t *place);
/* Appends the indent of a tree's row. A deep one shows its depth in figures. */
void cli_append_indent(struct dfp_buffer *out, int64_t depth, int64_t deepest_drawn);
/* Makes the text a cell, and empties it. */
void cli_cell_take(struct cli_table *table, struct dfp_buffer *text);

/* The first line of a ranking: what is ranked, by which weight, and how much of that there is. */
void cli_draw_title(const json_t *answer, const char *what);
/* A blank line and a heading. */
void cli_draw_heading(const char *heading, const char *explanation);
/* "Showing 20 of 641 functions", with what shows the rest. */
void cli_draw_count(int64_t shown, int64_t count, const char *noun);
void cli_draw_findings(const json_t *findings);
/* What dfp_wait_places_json gives, under a heading; nothing when it is empty. */
void cli_draw_wait_places(const json_t *places, const char *explanation);

/* What the capture's waits can and cannot show. */
void cli_draw_waits_note(const json_t *answer);
/* The columns and rows of the answer's heaviest functions, and of its hotspots. */
void cli_fill_functions(struct cli_table *table, const json_t *answer);
void cli_fill_hotspots(struct cli_table *table, const json_t *answer);

/* Columns for the answer's event counters and IPC, and their cells for a row. */
void cli_columns_of_events(struct cli_table *table, const json_t *answer);
void cli_cells_of_events(struct cli_table *table, const json_t *answer, const json_t *row);
bool cli_has_events(const json_t *answer);
