/* A finding is a sentence that analysis has decided on. Its parts can link to what they name. */
#pragma once

#include "analysis/figures.h"

enum dfp_severity { DFP_NOTE, DFP_WARNING };
enum dfp_link { DFP_LINK_NONE, DFP_LINK_SCOPE, DFP_LINK_FUNCTION, DFP_LINK_SECTION, DFP_LINK_CALL };

struct dfp_phrase {
    const char *text;
    enum dfp_link link;
    uint32_t id;         /* the row of the ranked tree, the function, or the call's scope */
    const char *section; /* a part of the report, such as "blocked" */
    const char *weight;  /* the series in which a function is to be shown, when that is not the samples */
};

struct dfp_finding {
    const char *kind; /* a stable word, for scripts */
    enum dfp_severity severity;
    DFP_ARRAY(struct dfp_phrase) parts;
    const char *remedy; /* or NULL */
    struct dfp_arena *arena;
};

/* Start a list as {.arena = arena}. dfp_each walks it. */
struct dfp_findings {
    struct dfp_finding *items;
    uint32_t len, cap;
    struct dfp_arena *arena;
};

/* These append an empty finding, and give it. The pointer lasts until the list next grows. */
struct dfp_finding *dfp_add_warning(struct dfp_findings *list, const char *kind, const char *remedy);
struct dfp_finding *dfp_add_note(struct dfp_findings *list, const char *kind, const char *remedy);
/* The first of this kind, or NULL. */
const struct dfp_finding *dfp_finding_of_kind(const struct dfp_findings *list, const char *kind);

/* These append a part, and copy its text. */
void dfp_say(struct dfp_finding *finding, const char *format, ...) __attribute__((format(printf, 2, 3)));
void dfp_say_link(struct dfp_finding *finding, enum dfp_link link, uint32_t id, const char *text);
void dfp_say_section(struct dfp_finding *finding, const char *section, const char *text);
