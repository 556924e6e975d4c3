/* The short account of a profile that `dfprof summary` writes. */
#pragma once

#include "analysis/scopes/rollup.h"

/* Sets the overview, "modules", "functions", "hottest_chain", and as findings "bottleneck" (null when there
 * is nothing to rank) and "next". */
void dfp_set_summary(json_t *answer, const struct dfp_rollup *rollup, uint64_t limit);
