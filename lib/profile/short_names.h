/* Function names that are short enough for a table. */
#pragma once

#include "base/arena.h"

/* Gives each name without its parameters, template arguments, return type or a Go package's path:
 * "db::Table<…>::find". Names that differ never get the same result: where they would, each keeps the part
 * that differs, as in "db::Table<int>::find". A result points into its name, or lives in the arena. */
const char **dfp_short_names(struct dfp_arena *arena, const char *const *names, uint32_t count);
