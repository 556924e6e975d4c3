/* Function names that are short enough for a table. */
#pragma once

#include "base/arena.h"

/* Gives each name without its parameters, template arguments, return type or a Go package's path:
 * "db::Table<…>::find". A result is the name itself, or lives in the arena. */
const char **dfp_short_names(struct dfp_arena *arena, const char *const *names, uint32_t count);
