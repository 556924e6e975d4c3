/* How a sentence names scopes, functions and waits, with links to them. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/scopes/site.h"
#include "analysis/scopes/waits.h"

void dfp_say_scope(struct dfp_finding *finding, const struct dfp_rollup *rollup, uint32_t row);
/* Says `lead` and then the function; nothing for function 0. */
void dfp_say_function(struct dfp_finding *finding, const char *lead, const struct dfp_profile *profile,
                      uint32_t function);
/* The same, with a link to the function's blocked time. */
void dfp_say_waiting_function(struct dfp_finding *finding, const char *lead,
                              const struct dfp_profile *profile, uint32_t function);
/* Says `lead`, and then "rank_scores, in std::sort". */
void dfp_say_site(struct dfp_finding *finding, const char *lead, const struct dfp_profile *profile,
                  struct dfp_site site);
/* " in fsync, from wal_flush" */
void dfp_say_wait_place(struct dfp_finding *finding, const struct dfp_profile *profile,
                        const struct dfp_wait_place *place);
