/* The lines around a view's tables: titles, headings and findings. */
#pragma once

#include "analysis/findings/header.h"
#include "render/text/table.h"

/* The first line of a ranking: what is ranked, by which weight, and how much of that there is. */
void dfp_print_title(FILE *out, const struct dfp_header *header, const char *what);
/* A blank line and a heading. The explanation may be NULL. */
void dfp_print_heading(FILE *out, const char *heading, const char *explanation);
/* "Showing 20 of 641 functions", with what shows the rest. */
void dfp_print_shown(FILE *out, int64_t shown, int64_t count, const char *noun);
void dfp_print_findings(FILE *out, const struct dfp_findings *findings);
/* Appends a finding's parts and remedy. A remedy that `next`, which may be NULL, has too is left to that. */
void dfp_append_finding(struct dfp_buffer *out, const struct dfp_finding *finding,
                        const struct dfp_finding *next);
