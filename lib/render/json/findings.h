#pragma once

#include "analysis/findings/sentence.h"
#include "render/json/values.h"

/* Each part is {text}, with a "scope", "function", "section" or "call" when it is a link. */
json_t *dfp_json_parts(const struct dfp_finding *finding);
/* {kind, severity, parts, remedy}. NULL gives null. */
json_t *dfp_json_finding(const struct dfp_finding *finding);
json_t *dfp_json_findings(const struct dfp_findings *findings);
