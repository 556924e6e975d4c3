/* The coarser split of a thread's time, for where there are no switch records.
 *
 * A thread's schedstat file has its time on a CPU and its time waiting for one; the rest was blocked. That
 * gives the amounts, but not when. So blocked time is owed until a reading finds the thread blocked, and is
 * then given to the scope and stack of that moment, as a sample's period is. */
#pragma once

#include "collector/waits/waiter.h"

/* Reads every thread's account, and gives the pause before the next reading. */
uint64_t dfp_accounts_read(struct dfp_waits *w);
void dfp_account_settle(struct dfp_waits *w, struct dfp_waiter *waiter, uint64_t time_ns);
