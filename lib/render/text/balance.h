/* Load balance as text for a terminal, or as Markdown. NULL prints nothing. */
#pragma once

#include "analysis/ranks/balance.h"

#include <stdio.h>

/* The scopes that would gain most, and a matrix of them by rank or thread. */
void dfp_print_balance(FILE *out, const struct dfp_balance *balance, bool markdown);
/* The same for its first scope alone, with that scope's counters and hottest lines. */
void dfp_print_scope_balance(FILE *out, const struct dfp_balance *balance);
/* The weights are in `unit`. */
void dfp_print_lines_by_rank(FILE *out, const struct dfp_lines_by_rank *by_rank, const char *unit);
