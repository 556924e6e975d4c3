/* Turns each thread's hits into scopes. A scope gets an end only where the end is sure to be its own;
 * otherwise it is unclosed, and stays out of every percentile.
 *
 * A call of a function is known by the stack pointer at its entry, which is where its return address lies. It
 * ends at a return instruction with that stack pointer, or at that return address with the address popped. It
 * has been left in another way, as by an exception or longjmp, once the thread is seen above that place on
 * the stack, or something else is seen to lie there. */
#pragma once

#include "collector/follow/markers.h"
#include "collector/probes/arming.h"

struct dfp_pairing {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_stacks *stacks;
    struct dfp_markers *markers;
    struct dfp_arming *arming;

    uint32_t names[DFP_PROBE_SPEC_LIMIT];
    uint64_t doubt_until_ns; /* hits may have been lost up to then, so nothing begins before it */
    dfp_spec_set was_hit;
};

/* `hit` has registers. False for the second record of one hit, from a thread that has a trigger twice. */
bool dfp_pair_hit(struct dfp_pairing *pairing, struct dfp_live_thread *thread,
                  const struct dfp_probe_site *site, const struct dfp_event *hit);
/* Any other sample shows too which calls a thread has left. */
void dfp_pair_sample(struct dfp_pairing *pairing, struct dfp_live_thread *thread,
                     const struct dfp_event *sample);
/* Leaves these specs' open scopes unclosed, on every thread. */
void dfp_pairing_abandon(struct dfp_pairing *pairing, dfp_spec_set specs, uint64_t time_ns, uint32_t flags);
