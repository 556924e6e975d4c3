/* The data behind the interactive views of the page for one run. */
#pragma once

#include "analysis/report/detail.h"

#include <jansson.h>

/* Its layout is in tools/report/single/types.js. A sentence tells of each thing that was thinned. */
json_t *dfp_page_detail_json(const struct dfp_model *model, const struct dfp_page_detail *detail);
