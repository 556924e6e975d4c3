/* Waits and event counters as text. */
#pragma once

#include "analysis/scopes/waits.h"
#include "render/text/cells.h"

/* Appends "fsync, from wal_flush"; nothing for NULL. */
void dfp_append_wait_place(struct dfp_buffer *out, const struct dfp_profile *profile,
                           const struct dfp_wait_place *place);
const char *dfp_category_label(enum dfp_category category);
/* Appends "lock 480 ms, I/O 12.0 ms". */
void dfp_append_categories(struct dfp_buffer *out, const int64_t ns[DFP_CATEGORIES]);
/* The same on a line of its own; nothing when all are 0. */
void dfp_print_categories(FILE *out, const int64_t ns[DFP_CATEGORIES]);
/* A table under a heading; nothing when there are no places. */
void dfp_print_wait_places(FILE *out, const struct dfp_profile *profile, const dfp_wait_places *places,
                           const char *explanation);
/* What the capture's waits can and cannot show. */
void dfp_print_waits_note(FILE *out, const struct dfp_profile *profile);

bool dfp_has_events(const struct dfp_profile *profile);
/* Columns for the profile's event counters and IPC, and their cells for a row. */
void dfp_columns_of_events(struct dfp_table *table, const struct dfp_profile *profile);
void dfp_cells_of_events(struct dfp_table *table, const struct dfp_event_counts *events);
