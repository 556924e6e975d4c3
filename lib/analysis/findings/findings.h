/* What is worth saying, in sentences. A finding is {kind, severity, parts, remedy}, and each part is {text},
 * with a "scope", "function" or "section" when it is a link. */
#pragma once

#include "analysis/findings/quality.h"
#include "analysis/scopes/rollup.h"

#define dfp_add_warning dfp_json_add_warning
#define dfp_add_note dfp_json_add_note
#define dfp_say dfp_json_say
#define dfp_say_link dfp_json_say_link
#define dfp_say_scope dfp_json_say_scope
#define dfp_say_function dfp_json_say_function
#define dfp_say_wait_place dfp_json_say_wait_place
#define dfp_finding_text dfp_json_finding_text

/* About the program. */
json_t *dfp_findings_json(const struct dfp_rollup *rollup);

/* These append a finding to a list, and give it. */
json_t *dfp_add_warning(json_t *list, const char *kind, const char *remedy);
json_t *dfp_add_note(json_t *list, const char *kind, const char *remedy);

void dfp_say(json_t *finding, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Takes over `target` and `text`. */
void dfp_say_link(json_t *finding, const char *link, json_t *target, json_t *text);
void dfp_say_scope(json_t *finding, const struct dfp_rollup *rollup, uint32_t row);
/* Says `lead`, then links to the function that two members of an object identify and name, if it has one. */
void dfp_say_function(json_t *finding, const char *lead, const json_t *object, const char *id,
                      const char *name);
/* " in fsync, from wal_flush", of an entry of dfp_wait_places_json. */
void dfp_say_wait_place(json_t *finding, const json_t *place);
/* The parts and the remedy as one text, for the caller to free. A remedy that `next` has too is left to it.
 */
char *dfp_finding_text(const json_t *finding, const json_t *next);
