/* Findings about the heap. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/heap/origins.h"
#include "analysis/heap/usage.h"
#include "analysis/scopes/slow.h"

/* Warns of what puts the heap's figures in doubt. `totals` may be NULL. */
void dfp_check_heap(struct dfp_findings *warnings, const struct dfp_profile *profile,
                    const struct dfp_heap_totals *totals);
/* What grows, what is kept, what made the peak, what churns, and what of the resident size is not heap. */
void dfp_find_in_heap(struct dfp_findings *list, const struct dfp_rollup *rollup,
                      const struct dfp_heap_totals *totals);
/* A sentence on how much of the highest resident size the heap explains; NULL when that is not known. */
const char *dfp_resident_sentence(struct dfp_arena *arena, const struct dfp_heap_totals *totals);
/* Adds whether a group of slow calls allocates more than typical calls do, when the samples can tell. */
void dfp_say_slow_allocation(struct dfp_finding *finding, const struct dfp_rollup *rollup,
                             const struct dfp_slow_group *group);
