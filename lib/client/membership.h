/* Joining and leaving captures, for the process and for each of its threads. */
#pragma once

#include "client/thread.h"

void dfp_membership_init(void);

/* These need the lock. dfp_join gives 0 or -errno. */
int dfp_join(struct dfp_address address);
bool dfp_in_capture(void);
void dfp_part(void);

/* Deals with a fork that ran no handlers. Call it before taking the lock. */
void dfp_notice_fork(void);

/* Marks the thread busy, in the running capture. NULL when there is no capture, or the marker cannot be made,
 * which is then counted. The thread may have no ring. */
struct dfp_thread_state *dfp_thread_hold(void);
