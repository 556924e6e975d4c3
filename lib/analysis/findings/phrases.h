/* How a sentence names scopes, functions and waits, with links to them. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/scopes/waits.h"

void dfp_say_scope(struct dfp_finding *finding, const struct dfp_rollup *rollup, uint32_t row);
/* Says `lead` and then the function; nothing for function 0. */
void dfp_say_function(struct dfp_finding *finding, const char *lead, const struct dfp_profile *profile,
                      uint32_t function);
/* " in fsync, from wal_flush" */
void dfp_say_wait_place(struct dfp_finding *finding, const struct dfp_profile *profile,
                        const struct dfp_wait_place *place);
