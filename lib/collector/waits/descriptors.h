/* Which file or socket a thread is waiting on. */
#pragma once

#include "collector/waits/state.h"

/* Sets the place's target, and gives the kind of a wait that reads or writes the descriptor. */
enum dfp_wait_kind dfp_name_descriptor(struct dfp_waits *w, const struct dfp_live_thread *thread, int fd,
                                       struct dfp_wait_place *place);
