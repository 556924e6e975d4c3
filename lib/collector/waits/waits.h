/* Follows each thread on and off the CPU. A thread is settled at every switch, so all of its time since its
 * clock is in one state, and the waits of a scope add up with its running time to its active time. */
#pragma once

#include "collector/python/python.h"
#include "collector/samples/samples.h"
#include "sampler/order.h"

struct dfp_waits;

struct dfp_waits *dfp_waits_open(struct dfp_tasks *tasks, struct dfp_samples *samples,
                                 struct dfp_python *python);
void dfp_waits_close(struct dfp_waits *waits);
/* Adds the perf events that waits need. Whichever of them could be opened decide how waits are measured. */
void dfp_waits_plan(struct dfp_waits *waits, struct dfp_perf_plan *plan);
/* `epoll` is given a timer, which wakes the loop for the next poll. */
void dfp_waits_start(struct dfp_waits *waits, int epoll);
void dfp_waits_describe(struct dfp_waits *waits, dfp_outputs outputs);
/* A switch, or a sample of a channel for waits. `thread` is NULL for one outside the capture. */
void dfp_waits_take(struct dfp_waits *waits, struct dfp_live_thread *thread, const struct dfp_event *event);
/* Adds its own feed to a round. */
void dfp_waits_gather(struct dfp_waits *waits, struct dfp_order *order);
/* After a round: looks at the threads, if that is due. */
void dfp_waits_poll(struct dfp_waits *waits);

void dfp_waiter_open(struct dfp_waits *waits, struct dfp_live_thread *thread);
void dfp_waiter_close(struct dfp_waits *waits, struct dfp_live_thread *thread);
/* For a thread that was just made, and has yet to get a CPU. */
void dfp_waiter_born(struct dfp_waits *waits, struct dfp_live_thread *thread);
/* Writes the thread's waits from its clock until then. */
void dfp_waiter_settle(struct dfp_waits *waits, struct dfp_live_thread *thread, uint64_t time_ns);
/* Whether its clock should stay behind at a flush, so that a long wait makes one row. */
bool dfp_waiter_holds_clock(const struct dfp_live_thread *thread);

/* Gives a thread's time up to then to its current scope, and to its waits. This alone moves a thread's clock,
 * so no time is counted twice or left out. `waits` is NULL in a capture without them. */
static inline void dfp_thread_settle(struct dfp_waits *waits, struct dfp_live_thread *thread,
                                     uint64_t time_ns)
{
    if (time_ns <= thread->clock_ns)
        return;
    if (thread->waiter)
        dfp_waiter_settle(waits, thread, time_ns);
    if (thread->current) {
        thread->current->self_active_ns += time_ns - thread->clock_ns;
        thread->current->written = 0;
    }
    thread->clock_ns = time_ns;
}
