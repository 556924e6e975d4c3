/* What a reader sees first. */
#pragma once

#include "analysis/scopes/rollup.h"

/* The start of every answer: {version, capture, series, weight, quality}, where `weight` indexes `series`. */
json_t *dfp_answer_json(const struct dfp_profile *profile);
/* Sets "headline", "hotspots" and "findings". */
void dfp_set_overview(json_t *answer, const struct dfp_rollup *rollup);
