/* What is worth saying about the profiled program. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/scopes/rollup.h"

/* Appends the findings, the most pressing first. */
void dfp_find_in_program(struct dfp_findings *list, const struct dfp_rollup *rollup);
