/* The table of locks that threads wait for: what each is called, and who waits for it now. */
#pragma once

#include "collector/waits/state.h"

void dfp_locks_deinit(struct dfp_locks *locks);
/* Finds or adds it. The pointer lasts until dfp_locks_trim, or for as long as the lock has waiters. */
struct dfp_lock *dfp_lock_at(struct dfp_waits *w, const struct dfp_live_thread *thread,
                             struct dfp_futex futex);
/* Forgets locks that have no waiters, once there are many more than threads. */
void dfp_locks_trim(struct dfp_locks *locks, uint32_t threads);
/* The thread that a lock's owner field names, when that is certain; else NULL. */
struct dfp_live_thread *dfp_lock_owner(struct dfp_waits *w, const struct dfp_lock *lock,
                                       const struct dfp_live_thread *waiting, pid_t inner_tid);
