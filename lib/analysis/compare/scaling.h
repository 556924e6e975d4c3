/* How time changes with the number of ranks, of threads, or a figure given with --meta. */
#pragma once

#include "analysis/compare/runs.h"

#include <jansson.h>

/* A list of axes: those on which the runs have at least two values. tools/report/compare/types.js lists the
 * members. */
json_t *dfp_scaling_json(const struct dfp_runs *set);
