/* The heap's figures. Each gives null for NULL. */
#pragma once

#include "analysis/heap/usage.h"
#include "render/json/values.h"

json_t *dfp_json_heap_use(const struct dfp_heap_use *use);
json_t *dfp_json_heap_totals(const struct dfp_profile *profile, const struct dfp_heap_totals *totals);
json_t *dfp_json_memory_point(const struct dfp_memory_point *point);
/* Only a weight of the heap has margins, so this sets nothing for DFP_UNMEASURED. */
void dfp_json_set_margin(json_t *object, const char *key, int64_t margin);
