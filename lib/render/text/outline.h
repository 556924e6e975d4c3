/* A view of the ranked tree as text. */
#pragma once

#include "analysis/findings/overview.h"
#include "analysis/scopes/inspector.h"

struct dfp_column_choice {
    dfp_columns chosen;
    bool after_defaults; /* they follow the default columns, and do not replace them */
};

/* With `first`, which may be NULL, the overview goes around the rows. */
void dfp_print_inspection(FILE *out, const struct dfp_header *header, const struct dfp_inspection *inspection,
                          const struct dfp_first_view *first, const struct dfp_column_choice *columns);
