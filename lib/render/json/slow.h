/* Ledgers and slow calls as JSON. dfprof-inspect(1) lists the members. NULL gives null. */
#pragma once

#include "analysis/scopes/detail.h"
#include "render/json/values.h"

json_t *dfp_json_ledger(const struct dfp_profile *profile, const struct dfp_ledger *ledger);
/* A line and a phase, without their times. */
json_t *dfp_json_ledger_cause(const struct dfp_profile *profile, const struct dfp_ledger_line *line);
json_t *dfp_json_ledger_phase(const struct dfp_ledger_phase *phase);
json_t *dfp_json_slow_calls(const struct dfp_profile *profile, const struct dfp_slow_calls *slow);
json_t *dfp_json_verdict(const struct dfp_verdict *verdict);
