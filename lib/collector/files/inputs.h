/* The files that a profiled command is seen to depend on, which no output may replace. */
#pragma once

#include "base/map.h"
#include "collector/files/plan.h"

/* Adds those that its words name, also as --option=FILE, and those that it has open only for reading, as a
 * redirected standard input is. */
void dfp_find_inputs(const struct dfp_output_plan *plan, struct dfp_map *inputs);
