/* What scopes are called, and what a name says about the code. */
#pragma once

#include "base/arena.h"
#include "profile/code.h"

/* "query/parse". The middle of a very deep path is left out. */
const char *dfp_path_text(struct dfp_arena *arena, const struct dfp_profile *profile, uint32_t path);
/* The same from its names, root first; for the caller to free. */
char *dfp_join_path(const struct dfp_interner *strings, const dfp_u32_array *names);

/* Code that a program rarely means to spend its time in. */
enum dfp_overhead {
    DFP_OVERHEAD_NONE,
    DFP_OVERHEAD_ALLOCATOR,
    DFP_OVERHEAD_LOCKS,
    DFP_OVERHEAD_LOGGING,
    DFP_OVERHEAD_EXCEPTIONS,
    DFP_OVERHEAD_COUNT
};

enum dfp_overhead dfp_overhead_of(const struct dfp_profile *profile, uint32_t function);
/* Whether a scope's result says that it failed. */
bool dfp_is_failure(const char *result);
