/* What is worth saying, in sentences. A finding is {kind, severity, parts, remedy}, and each part is {text},
 * with a "scope", "function" or "section" when it is a link. */
#pragma once

#include "analysis/study.h"

/* About the program. */
json_t *dfp_findings_json(const struct dfp_study *study);
/* About the capture: its counts, with "warnings" for the ones that are bad enough to mislead. */
json_t *dfp_quality_json(const struct dfp_profile *profile);
/* What a capture's waits can and cannot show; NULL when it has none. */
const char *dfp_waits_note(const struct dfp_profile *profile);

/* These append a finding to a list, and give it. */
json_t *dfp_add_warning(json_t *list, const char *kind, const char *remedy);
json_t *dfp_add_note(json_t *list, const char *kind, const char *remedy);

void dfp_say(json_t *finding, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Takes over `target` and `text`. */
void dfp_say_link(json_t *finding, const char *link, json_t *target, json_t *text);
/* The parts as one sentence, for the caller to free. */
char *dfp_finding_text(const json_t *finding);

/* "1 call", "1,204 calls". */
struct dfp_counted {
    char text[64];
} dfp_counted(int64_t count, const char *noun);
