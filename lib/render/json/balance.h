/* Load balance, as dfprof-ranks(7) specifies it. NULL gives null. */
#pragma once

#include "analysis/ranks/balance.h"
#include "render/json/values.h"

json_t *dfp_json_balance(const struct dfp_balance *balance);
json_t *dfp_json_lines_by_rank(const struct dfp_lines_by_rank *by_rank);
