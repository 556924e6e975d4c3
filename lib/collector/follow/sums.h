/* Turns what a thread has summed into summaries: see scopes/stretch.h. */
#pragma once

#include "collector/follow/markers.h"

/* For a DFP_EVENT_SUMS. */
void dfp_take_sums(struct dfp_markers *markers, struct dfp_live_thread *thread,
                   const struct dfp_event *event);
