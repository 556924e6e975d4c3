/* Functions, call trees, listings, threads and binaries as text. */
#pragma once

#include "analysis/calls/assembly.h"
#include "analysis/calls/lines.h"
#include "analysis/calls/modules.h"
#include "analysis/calls/threads.h"
#include "analysis/calls/top.h"
#include "analysis/calls/tree.h"
#include "render/text/cells.h"

/* Appends a function's full or short name, and mentions the others that share its code. */
void dfp_append_function(struct dfp_buffer *out, const struct dfp_profile *profile, uint32_t function,
                         bool full_name);
/* Appends "parse 60 %, lex 20 %". */
void dfp_append_leaves(struct dfp_buffer *out, const struct dfp_profile *profile, const dfp_leaves *leaves);
/* Fills an empty table with the functions that have any self weight. */
void dfp_table_of_functions(struct dfp_table *table, const struct dfp_header *header,
                            const dfp_function_rows *rows);

void dfp_print_top(FILE *out, const struct dfp_header *header, const struct dfp_top *top);
void dfp_print_branches(FILE *out, const struct dfp_header *header, const struct dfp_branches *tree);
void dfp_print_annotation(FILE *out, const struct dfp_header *header,
                          const struct dfp_annotation *annotation);
void dfp_print_assemblies(FILE *out, const struct dfp_header *header,
                          const struct dfp_assemblies *assemblies);
void dfp_print_threads(FILE *out, const struct dfp_header *header, const struct dfp_threads *threads);
void dfp_print_modules(FILE *out, const struct dfp_header *header, const struct dfp_modules *modules);
