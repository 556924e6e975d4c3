/* What a capture missed or could not tell, where that could mislead. */
#pragma once

#include "analysis/findings/sentence.h"
#include "profile/totals.h"

void dfp_check_quality(struct dfp_findings *warnings, const struct dfp_profile *profile,
                       const struct dfp_totals *totals);
/* Whether samples were lost or throttled, so that no remedy may ask for more of them. */
bool dfp_rate_was_too_high(const struct dfp_profile *profile);
/* The share of the machine's busy time that a hypervisor took; 0 when it is too little to mislead. */
double dfp_much_stolen(const struct dfp_capture *capture);
/* What a capture's waits can and cannot show; NULL when it has none. */
const char *dfp_waits_note(const struct dfp_profile *profile);
