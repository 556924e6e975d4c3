#pragma once

#include "analysis/compare/runs.h"

/* Summarises a finished profile, weighted by its default series. It keeps nothing of its arguments. */
void dfp_runs_add(struct dfp_runs *set, const struct dfp_profile *profile, const char *name,
                  const char *missing_ranks);
