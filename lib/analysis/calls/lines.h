/* Line profiles: a function's source, with the weight on each line. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <jansson.h>

/* Appends a source file's contents; false when it cannot be read. */
typedef bool dfp_source_reader(const char *path, struct dfp_buffer *contents);

/* One entry for each of the functions: {function, name, module, file, source, self, total, hottest, lines}.
 * Unless "source" is "shown" or "unverified", only the sampled lines are listed, with no text. */
json_t *dfp_lines_json(const struct dfp_profile *profile, const dfp_u32_array *functions,
                       dfp_source_reader *read_source);

/* Sets "functions" to those entries, with "shown" and "of", for up to `limit` functions that match the name.
 * NULL stands for the heaviest that has lines. */
int dfp_set_annotation(json_t *answer, const struct dfp_profile *profile, const char *name, uint64_t limit,
                       dfp_source_reader *read_source, struct dfp_error *err);
/* For each function, whether any of its frames has a line. */
bool *dfp_functions_with_lines(const struct dfp_profile *profile);
