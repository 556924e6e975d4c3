/* Everything that dfprof says about one profile, as plain data. Renderers only draw it. */
#pragma once

#include "analysis/calls/lines.h"

struct dfp_model_options {
    dfp_source_reader *read_source; /* NULL: line profiles have no text */
};

/* What `dfprof report --json` prints and the page embeds. Its size is bounded, and "thinned" says what that
 * cost. The profile's default series is the weight. */
json_t *dfp_model_json(const struct dfp_profile *profile, const struct dfp_model_options *options);
