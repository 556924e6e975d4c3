/* Functions, call trees, listings, threads and binaries as JSON. */
#pragma once

#include "analysis/calls/lines.h"
#include "analysis/calls/modules.h"
#include "analysis/calls/threads.h"
#include "analysis/calls/top.h"
#include "analysis/calls/tree.h"
#include "render/json/values.h"

/* A function's full or short name. */
json_t *dfp_json_name(const struct dfp_profile *profile, uint32_t function, bool full);
/* {function, name, module, file, line, aliases} */
json_t *dfp_json_function(const struct dfp_profile *profile, uint32_t function, bool full_name);
/* Sets "self", "total", "self_share" and "total_share", and gives the object back. */
json_t *dfp_json_with_weight(json_t *object, struct dfp_self_and_total weight);
json_t *dfp_json_function_rows(const struct dfp_profile *profile, const dfp_function_rows *rows);
/* [{function, name, share}] */
json_t *dfp_json_leaves(const struct dfp_profile *profile, const dfp_leaves *leaves);
json_t *dfp_json_listings(const struct dfp_profile *profile, const dfp_listings *listings);

/* These add a command's members to an answer; its manual page lists them. */
void dfp_json_set_top(json_t *answer, const struct dfp_profile *profile, const struct dfp_top *top);
void dfp_json_set_branches(json_t *answer, const struct dfp_profile *profile,
                           const struct dfp_branches *tree);
void dfp_json_set_annotation(json_t *answer, const struct dfp_profile *profile,
                             const struct dfp_annotation *annotation);
void dfp_json_set_threads(json_t *answer, const struct dfp_profile *profile,
                          const struct dfp_threads *threads);
void dfp_json_set_modules(json_t *answer, const struct dfp_profile *profile,
                          const struct dfp_modules *modules);
