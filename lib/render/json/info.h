#pragma once

#include "analysis/findings/info.h"
#include "render/json/values.h"

/* Sets the members that dfprof-info(1) lists, in an empty object. */
void dfp_json_set_info(json_t *answer, const struct dfp_header *header, const struct dfp_info *info);
