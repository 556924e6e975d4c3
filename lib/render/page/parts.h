/* The parts that dfp_page_detail_json joins. Each adds to `thinned` a sentence about what it leaves out. */
#pragma once

#include "analysis/report/detail.h"

#include <jansson.h>

/* Sets "functions", "files", "sites", "nodes" and "totals". */
void dfp_page_set_stacks(json_t *json, json_t *thinned, const struct dfp_profile *profile,
                         const struct dfp_page_stacks *stacks);
/* Sets "calls", "notes", "texts", "ledgers" and "ledger_parts". */
void dfp_page_set_calls(json_t *json, json_t *thinned, const struct dfp_model *model,
                        const struct dfp_page_detail *detail);
/* Sets "samples" and "places". */
void dfp_page_set_samples(json_t *json, const struct dfp_model *model, const struct dfp_page_detail *detail);
/* Graphviz's layout of each graph; none when it is not installed. */
json_t *dfp_page_layouts_json(const dfp_page_graphs *graphs);
