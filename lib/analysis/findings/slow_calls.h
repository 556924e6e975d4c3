/* Slow calls in words. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/scopes/slow.h"

/* Appends a finding that says how long a group's calls took, and leads with their ledger. */
void dfp_add_slow_finding(struct dfp_findings *list, const struct dfp_rollup *rollup,
                          const struct dfp_slow_group *group);
