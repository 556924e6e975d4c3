#pragma once

#include "analysis/compare/diff.h"

#include <stdio.h>

struct dfp_diff_layout {
    bool markdown;
    uint64_t limit; /* rows in a table; 0 for all */
};

void dfp_print_diff(FILE *out, const struct dfp_diff *diff, const struct dfp_diff_layout *layout);
