#pragma once

#include "analysis/findings/sentence.h"
#include "render/json/values.h"

/* {kind, severity, parts, remedy}. Each part is {text}, with a "scope", "function" or "section" when it is a
 * link. NULL gives null. */
json_t *dfp_json_finding(const struct dfp_finding *finding);
json_t *dfp_json_findings(const struct dfp_findings *findings);
