/* Which scope a thread is working for. This is the only place that decides it, for every kind of sample. */
#pragma once

#include "collector/capture/live.h"

/* Exactly one of three: attributed (a scope), ambiguous (DFP_SAMPLE_AMBIGUOUS and no scope), or unattributed
 * (neither). So the three always add up to the total. */
struct dfp_attribution {
    struct dfp_live_scope *scope;
    uint32_t flags;
};

/* The answer holds for the moment of the event in hand, because events of all threads are taken in time
 * order. The scope that it gives is open. What needs hindsight, as crossed operations do, is left to readers.
 */
struct dfp_attribution dfp_attribute(const struct dfp_live_thread *thread);

/* Also true for the scope itself. */
bool dfp_scope_is_under(const struct dfp_live_scope *scope, const struct dfp_live_scope *ancestor);
