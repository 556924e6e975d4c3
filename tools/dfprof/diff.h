#pragma once

#include "analysis/compare/diff.h"

#include <stdio.h>

struct diff_layout {
    bool markdown;
    uint64_t limit; /* rows in a table; 0 for all */
};

void diff_print(const struct dfp_diff *diff, const struct diff_layout *layout, FILE *out);
