#pragma once

#include "analysis/scopes/locks.h"
#include "render/json/values.h"

/* null for NULL. */
json_t *dfp_json_contention(const struct dfp_profile *profile, const struct dfp_contention *contention);
json_t *dfp_json_deadlocks(const struct dfp_profile *profile, const dfp_deadlocks *deadlocks);
