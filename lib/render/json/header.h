#pragma once

#include "analysis/findings/header.h"
#include "render/json/values.h"

/* The start of every answer: {version, capture, series, weight, quality}, where `weight` indexes `series`. */
json_t *dfp_json_header(const struct dfp_header *header);
