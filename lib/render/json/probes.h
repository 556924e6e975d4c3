/* `dfprof probes --json`. */
#pragma once

#include "probes/listing.h"

#include <stdio.h>

/* The command may be NULL. */
void dfp_json_print_probes(FILE *out, const struct dfp_probe_listing *listing, const char *command);
