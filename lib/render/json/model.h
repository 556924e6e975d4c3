/* A report's model as JSON. */
#pragma once

#include "analysis/report/model.h"

#include <jansson.h>

/* What `dfprof report --json` prints and the page embeds; "thinned" says what its bounds cost. It lists the
 * metadata with these keys, or with NULL all of it. */
json_t *dfp_json_model(const struct dfp_model *model, const dfp_text_array *metadata_keys);
