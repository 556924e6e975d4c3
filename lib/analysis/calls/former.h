/* To be removed with its last user: results that are still asked for as JSON. */
#pragma once

#include "analysis/scopes/rollup.h"

#include <jansson.h>

json_t *dfp_shortened(const char *name);
json_t *dfp_short_name(const struct dfp_profile *profile, uint32_t function);
json_t *dfp_name_json(const struct dfp_profile *profile, uint32_t function, bool full);
json_t *dfp_path_name(const struct dfp_profile *profile, uint32_t path);
json_t *dfp_hot_functions_json(const struct dfp_profile *profile, uint64_t limit);
json_t *dfp_hottest_functions_json(const struct dfp_profile *profile, dfp_sample_array stacks);
json_t *dfp_function_json(const struct dfp_profile *profile, uint32_t function, bool full_name);
void dfp_set_weights(json_t *row, int64_t self, int64_t total, int64_t whole);
void dfp_set_threads(json_t *answer, const struct dfp_rollup *rollup, uint64_t limit);
void dfp_set_modules(json_t *answer, const struct dfp_profile *profile, uint64_t limit);
json_t *dfp_lines_json(const struct dfp_profile *profile, const dfp_u32_array *functions,
                       bool (*read_source)(const char *, struct dfp_buffer *));
