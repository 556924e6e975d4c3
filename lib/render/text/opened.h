/* What is known of the opened row of a view, as text. */
#pragma once

#include "analysis/findings/header.h"
#include "analysis/scopes/inspector.h"

/* The facts go above the rows, and the tables below. */
void dfp_print_opened_facts(FILE *out, const struct dfp_profile *profile,
                            const struct dfp_inspection *inspection);
void dfp_print_opened_tables(FILE *out, const struct dfp_header *header,
                             const struct dfp_inspection *inspection);
