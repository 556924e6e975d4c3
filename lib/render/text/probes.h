/* `dfprof probes`. */
#pragma once

#include "probes/listing.h"

#include <stdio.h>

/* The pattern and the command may be NULL. */
void dfp_print_probes(FILE *out, const struct dfp_probe_listing *listing, const char *pattern,
                      const char *command);
