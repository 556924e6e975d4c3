/* The ranked tree as JSON. dfprof-inspect(1) lists the members. */
#pragma once

#include "analysis/scopes/inspector.h"
#include "render/json/values.h"

/* Of dfp_scope_figures. */
json_t *dfp_json_scope(const struct dfp_profile *profile, const struct dfp_row_figures *scope);
json_t *dfp_json_call(const struct dfp_profile *profile, const struct dfp_call_figures *call);
/* Sets "opened" (null at the root), "sort", "filter", "shown", "of", "rows", "path", "callers" and "call",
 * and for a scope "balance". */
void dfp_json_set_inspection(json_t *answer, const struct dfp_profile *profile,
                             const struct dfp_inspection *inspection);
