#include "client/room.h"

#include <errno.h>

enum {
    STACK_RESERVE = 2 * DFP_DEPTH_LIMIT + 1,
    LOOSE_RESERVE = 4096,
    DETACHED_RESERVE_LIMIT = DFP_RING_WORDS / 2,
    FAST_WORDS = 512, /* between looks at the tail */
};

uint32_t dfp_spare_room(struct dfp_thread_state *t)
{
    uint64_t capture = t->capture;

    if (dfp_capture_is_over(dfp_member.control))
        atomic_compare_exchange_strong(&dfp_rendezvous.gate, &capture, DFP_GATE_CLOSED);
    if (!t->producer.ring)
        return 0;

    int64_t detached = 2 * atomic_load_explicit(&t->open_detached, memory_order_relaxed);
    uint32_t room = dfp_producer_room(&t->producer), reserve = STACK_RESERVE + LOOSE_RESERVE;
    reserve += detached < 0                        ? 0
               : detached < DETACHED_RESERVE_LIMIT ? (uint32_t)detached
                                                   : DETACHED_RESERVE_LIMIT;
    uint32_t spare = room > reserve ? room - reserve : 0;

    if (room < DFP_RING_WORDS - DFP_RING_WORDS / 8) {
        int saved_errno = errno;
        dfp_ring_doorbell(dfp_member.mailbox);
        errno = saved_errno;
    }
    uint32_t in_lap = DFP_RING_WORDS - 1 - t->producer.place.at;
    t->pressed = spare < DFP_SUMS_WORDS;
    t->fast_until = t->producer.place.count + (t->pressed || t->sums.goes_on ? 0
                                               : in_lap < FAST_WORDS         ? in_lap
                                                                             : FAST_WORDS);
    return spare;
}

bool dfp_has_loose_room(struct dfp_thread_state *t, uint32_t words)
{
    return dfp_has_room(t, words) ||
           (t->producer.ring && dfp_producer_room(&t->producer) >= STACK_RESERVE + words);
}
