/* What the parts of `dfprof inspect` share. */
#pragma once

#include "analysis/scopes/inspector.h"

typedef DFP_ARRAY(struct dfp_column) inspect_columns;

struct inspect_session {
    struct dfp_inspector inspector;
    struct dfp_view view;
    inspect_columns columns; /* chosen by the user */
    bool default_columns;    /* they follow the default ones */
    bool as_json, interactive;
};

/* Prints a view, or nothing when it fails. With `overview` it has the headline, hotspots and findings too. */
int inspect_show(struct inspect_session *session, const struct dfp_view *view, bool overview,
                 struct dfp_error *err);
/* Reads commands until `quit` or the end of input. */
void inspect_interact(struct inspect_session *session);

void inspect_draw(const struct inspect_session *session, const json_t *answer);
/* What is known of an opened scope: the facts that go above its rows, and the tables that go below. */
void inspect_draw_facts(const json_t *answer);
void inspect_draw_detail(const json_t *answer);
