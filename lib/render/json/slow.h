/* Slow calls against typical ones, as JSON. NULL gives null. */
#pragma once

#include "analysis/scopes/slow.h"
#include "render/json/values.h"

json_t *dfp_json_slow_calls(const struct dfp_slow_calls *slow);
