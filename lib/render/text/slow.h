/* Ledgers and slow calls as text. NULL prints nothing. */
#pragma once

#include "analysis/scopes/detail.h"

void dfp_print_slow_calls(FILE *out, const struct dfp_slow_calls *slow);
void dfp_print_call_ledger(FILE *out, const struct dfp_ledger *ledger);
