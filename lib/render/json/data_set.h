/* The data of the page for several runs. tools/report/compare/types.js lists the members. */
#pragma once

#include "analysis/compare/data_set.h"
#include "render/json/values.h"

json_t *dfp_json_data_set(const struct dfp_data_set *data);
