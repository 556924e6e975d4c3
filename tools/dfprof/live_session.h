/* The state of a live view: the latest stretch of the capture, and what the user has chosen to see of it. */
#pragma once

#include "analysis/scopes/live.h"
#include "load/load.h"

enum live_output { LIVE_PLAIN, LIVE_JSON, LIVE_SCREEN };

/* Fill in the fields up to `request`, and zero the rest. */
struct live_session {
    const char *folder;
    const char *save_path; /* or NULL, for a name with the time in it */
    uint64_t window_ns;    /* 0 lets the view choose */
    struct dfp_load_options load;
    struct dfp_live_request request;

    bool loaded; /* the profile and its rollup are set */
    bool marked; /* the capture has had markers */
    uint64_t shown_to_ns;
    struct dfp_profile profile;
    struct dfp_rollup rollup;
    struct dfp_error why_empty; /* when a filter matches nothing in the stretch */

    dfp_u64_array above; /* the keys of the rows above the opened one */
    bool paused, typing;
    char filter[128], *weight;
    char message[1024]; /* takes the place of the keys' help until the next key */
};

/* Loads the latest stretch. Gives 1 when that is newer than the last one and at least `shortest_ns` long, 0
 * when it is not, or an error. */
int live_refresh(struct live_session *session, uint64_t shortest_ns, struct dfp_error *err);
/* `status` may be NULL. Only a screen shows it. */
void live_show(const struct live_session *session, enum live_output output, const char *status);
/* False when the key ends the view. */
bool live_press(struct live_session *session, int key);
/* Writes the last minute to a profile, and says so in the session's message. */
int live_save(struct live_session *session, struct dfp_error *err);
void live_session_deinit(struct live_session *session);
