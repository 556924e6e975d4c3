/* The overview, and the results that build on it, as members of an answer. */
#pragma once

#include "analysis/findings/summary.h"
#include "render/json/values.h"

/* Sets "headline", "hotspots", "findings" and "balance". */
void dfp_json_set_overview(json_t *answer, const struct dfp_profile *profile,
                           const struct dfp_overview *overview);
/* Sets those, and "functions" and "blocking" when the view has them. */
void dfp_json_set_first_view(json_t *answer, const struct dfp_profile *profile,
                             const struct dfp_first_view *view);
/* Sets the overview, "modules", "module_count", "functions", "hottest_chain", "bottleneck" and "next". */
void dfp_json_set_summary(json_t *answer, const struct dfp_profile *profile,
                          const struct dfp_summary *summary);
