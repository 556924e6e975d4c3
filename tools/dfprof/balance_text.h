/* An answer's "balance" as text for a terminal, or as Markdown. Null prints nothing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* The scopes that would gain most, and a matrix of them by rank or thread. */
void cli_print_balance(FILE *out, const json_t *balance, bool markdown);
/* The same for its first scope alone, with that scope's counters and hottest lines. */
void cli_print_scope_balance(FILE *out, const json_t *balance);
/* A function's "by_rank", whose weights are in `unit`. */
void cli_print_lines_by_rank(FILE *out, const json_t *by_rank, const char *unit);
