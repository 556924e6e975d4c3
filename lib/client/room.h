/* Room in a thread's ring comes in three grades, so that what has begun can always end. Most records must
 * leave all of the reserve; ends of detached scopes and news of lost markers may take its loose part; ends
 * and leaves of what is on the thread's own stack need not ask. */
#pragma once

#include "client/thread.h"

/* With fewer spare words than this the thread is pressed, and sums its scopes. */
enum { DFP_SUMS_WORDS = 20 * 1024 };

/* The words beyond the reserve. It also wakes the collector, and notices that the capture is over. */
uint32_t dfp_spare_room(struct dfp_thread_state *t);
bool dfp_has_loose_room(struct dfp_thread_state *t, uint32_t words);

static inline bool dfp_has_room(struct dfp_thread_state *t, uint32_t words)
{
    return t->producer.place.count + words <= t->fast_until || dfp_spare_room(t) >= words;
}
