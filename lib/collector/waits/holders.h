/* Who held a lock during each part of a wait for it.
 *
 * A look reads a lock's owner at one moment. What makes it hold for longer is that releasing a contended lock
 * wakes its oldest waiter. So between two wake-ups of a lock's waiters, which is called a turn, there is one
 * holder, and then a short time in which the lock is free or is taken by a thread that never waited. A look
 * therefore stands for its whole turn, unless something speaks against it: another look, the beginning or end
 * of the holder's operation, or the end of a wait that was not caught and so may have been for this lock. A
 * turn with no look has an unknown holder.
 *
 * Looks are a feed of their own, so each is taken in time order with the switches and markers around it. */
#pragma once

#include "collector/waits/state.h"

void dfp_holders_start(struct dfp_waits *w);

/* The thread was found at that time to be waiting for a lock that records its owner. */
void dfp_lock_join(struct dfp_waits *w, struct dfp_waiter *waiter, struct dfp_futex futex, uint64_t time_ns);
/* One of its waiters was woken. */
void dfp_lock_end_turn(struct dfp_waits *w, struct dfp_lock *lock, uint64_t time_ns);
void dfp_lock_leave(struct dfp_waits *w, struct dfp_waiter *waiter);
/* Switches were lost, so nothing is known of the present turn. */
void dfp_lock_doubt(struct dfp_waits *w, struct dfp_lock *lock);

static inline void dfp_note_uncaught(struct dfp_holders *holders, struct dfp_uncaught_wait wait)
{
    holders->uncaught[holders->uncaught_count++ % DFP_UNCAUGHT_KEPT] = wait;
}

/* After a round: reads the owners of the contended locks, for the next round to take. */
void dfp_holders_look(struct dfp_waits *w);
/* Brings the lock's stretches up to that time, as far as they are known. */
void dfp_lock_catch_up(struct dfp_waits *w, struct dfp_lock *lock, uint64_t time_ns);
/* Where there are no switch records: the labels of the holder at this moment, or 0. */
uint32_t dfp_holder_now(struct dfp_waits *w, const struct dfp_live_thread *thread, struct dfp_futex futex);
