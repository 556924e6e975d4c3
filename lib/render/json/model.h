/* Everything that a report says about one profile. */
#pragma once

#include "analysis/calls/lines.h"
#include "analysis/report/model.h"

#include <jansson.h>

/* What `dfprof report --json` prints and the page embeds; "thinned" says what its bounds cost. With no
 * reader, line profiles have no text. */
json_t *dfp_model_json(const struct dfp_model *model, dfp_source_reader *read_source);
