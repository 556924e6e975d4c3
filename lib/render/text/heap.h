/* The heap's figures, and the margins of its weights. */
#pragma once

#include "render/text/cells.h"
#include "render/text/facts.h"

/* The columns Allocated, Live and Peak, each with its margin; and their cells. */
void dfp_columns_of_heap(struct dfp_table *table);
void dfp_cells_of_heap(struct dfp_table *table, const struct dfp_heap_use *use);

/* For a weight of the heap: what it is, and what its margins mean. Nothing for another weight. */
void dfp_print_margin_note(FILE *out, const struct dfp_header *header);
/* The lines of `dfprof info`. Nothing when the heap was not sampled. */
void dfp_print_heap_facts(struct dfp_facts *facts, const struct dfp_header *header);
