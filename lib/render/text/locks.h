/* Contended locks as text. */
#pragma once

#include "analysis/scopes/locks.h"

#include <stdio.h>

/* A table under a heading; nothing for NULL. */
void dfp_print_contention(FILE *out, const struct dfp_profile *profile,
                          const struct dfp_contention *contention);
