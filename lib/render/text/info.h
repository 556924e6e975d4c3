/* What a profile holds and whether it is sound, as text. */
#pragma once

#include "analysis/findings/info.h"

void dfp_print_info(FILE *out, const struct dfp_header *header, const struct dfp_info *info);
/* The line that `dfprof validate` prints for a sound file. */
void dfp_print_valid(FILE *out, const char *path, const struct dfp_profile *profile, uint64_t chunks);
