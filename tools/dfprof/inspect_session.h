/* One run of `dfprof inspect`: it shows a view, and with --interactive the views that commands ask for. */
#pragma once

#include "render/text/outline.h"

struct inspect_session {
    const struct dfp_header *header;
    struct dfp_inspector inspector;
    struct dfp_view view;
    struct dfp_column_choice columns;
    bool as_json, interactive;
};

/* Prints a view, or nothing when it fails. With `overview` it has the headline, hotspots and findings too. */
int inspect_show(struct inspect_session *session, const struct dfp_view *view, bool overview,
                 struct dfp_error *err);
/* Reads commands until `quit` or the end of input. */
void inspect_interact(struct inspect_session *session);
