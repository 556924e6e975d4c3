/* The overview of a profile as text. */
#pragma once

#include "analysis/findings/overview.h"
#include "render/text/table.h"

/* The lines above the ranked tree: the title, the headline, how it was sampled, and warnings. */
void dfp_print_capture(FILE *out, const struct dfp_header *header, const struct dfp_overview *overview);
/* The sections below it. */
void dfp_print_first_view(FILE *out, const struct dfp_header *header, const struct dfp_first_view *view);

/* Appends " at 1000 Hz", or the rate that was reached where that differs. */
void dfp_append_rate(struct dfp_buffer *out, const struct dfp_header *header);
/* Fills an empty table. */
void dfp_table_of_hotspots(struct dfp_table *table, const dfp_hotspots *hotspots);
