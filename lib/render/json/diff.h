/* `dfprof diff --json`, as man 1 dfprof-diff specifies it. */
#pragma once

#include "analysis/compare/diff.h"
#include "render/json/values.h"

/* Each row spells out its path, so this refuses scopes that nest thousands deep. */
int dfp_json_check_diff(const struct dfp_diff *diff, struct dfp_error *err);
json_t *dfp_json_diff(const struct dfp_diff *diff);
/* {confidence, reason, runs_needed}. */
json_t *dfp_json_conclusion(struct dfp_conclusion conclusion);
