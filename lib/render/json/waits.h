/* Waits and event counters as JSON. NULL gives null. */
#pragma once

#include "analysis/scopes/waits.h"
#include "render/json/values.h"

json_t *dfp_json_time_split(const struct dfp_time_split *split);
json_t *dfp_json_categories(const int64_t ns[DFP_CATEGORIES]);
json_t *dfp_json_wait_place(const struct dfp_profile *profile, const struct dfp_wait_place *place);
json_t *dfp_json_wait_places(const struct dfp_profile *profile, const dfp_wait_places *places);
/* {name: amount} */
json_t *dfp_json_named_amounts(const dfp_named_amounts *amounts);
/* Sets "events" and "ipc". */
void dfp_json_set_events(json_t *object, const struct dfp_event_counts *events);
