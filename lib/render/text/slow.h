/* Slow calls against typical ones, as text. NULL prints nothing. */
#pragma once

#include "analysis/scopes/slow.h"

void dfp_print_slow_calls(FILE *out, const struct dfp_slow_calls *slow);
