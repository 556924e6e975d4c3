/* A profile's summary as Markdown, for an issue, a review or an agent. */
#pragma once

#include "analysis/findings/summary.h"

void dfp_print_summary(FILE *out, const struct dfp_header *header, const struct dfp_summary *summary);
