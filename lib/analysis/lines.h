/* Line profiles: a function's source, with the weight on each line. */
#pragma once

#include "profile/profile.h"

#include <jansson.h>

/* Appends a source file's contents; false when it cannot be read. */
typedef bool dfp_source_reader(const char *path, struct dfp_buffer *contents);

/* One entry for each of the functions: {function, name, module, file, source, self, total, hottest, lines}.
 * Unless "source" is "shown" or "unverified", only the sampled lines are listed, with no text. */
json_t *dfp_lines_json(const struct dfp_profile *profile, const dfp_u32_array *functions,
                       dfp_source_reader *read_source);
