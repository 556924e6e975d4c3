/* Everything that dfprof says about one profile, as plain data. Renderers only draw it. */
#pragma once

#include "profile/profile.h"

#include <jansson.h>

/* Appends a source file's contents; false when it cannot be read. */
typedef bool dfp_source_reader(const char *path, struct dfp_buffer *contents);

struct dfp_model_options {
    dfp_source_reader *read_source; /* NULL: line profiles have no text */
};

/* What `dfprof report --json` prints and the page embeds. Its size is bounded, and "thinned" says what that
 * cost. The profile's default series is the weight. */
json_t *dfp_model_json(const struct dfp_profile *profile, const struct dfp_model_options *options);
