#pragma once

#include "analysis/scopes/live.h"

/* One refresh of the live view, on one line. dfprof-top-live(1) lists the members. */
void dfp_json_print_live(FILE *out, const struct dfp_header *header, const struct dfp_live *live);
