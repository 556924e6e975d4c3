/* The threads and the binaries of a profile, the heaviest first. A limit of 0 lists them all. */
#pragma once

#include "analysis/scopes/rollup.h"

/* Sets "threads" and "thread_count". */
void dfp_set_threads(json_t *answer, const struct dfp_rollup *rollup, uint64_t limit);
/* Sets "modules" and "module_count". Each module says what would name its unresolved samples. */
void dfp_set_modules(json_t *answer, const struct dfp_profile *profile, uint64_t limit);
