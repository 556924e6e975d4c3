/* Markers read the time stamp counter, and perf events CLOCK_MONOTONIC. Each round reads both, and markers
 * are placed on the line between two such readings, so there is no calibration and no drift. */
#pragma once

#include "wire/ring.h"

struct dfp_tick_reading {
    uint64_t ticks, ns;
};

struct dfp_ticks {
    bool are_tsc;
    struct dfp_tick_reading now, base, next_base;
    double ns_per_tick;
};

/* The counter is used only where the kernel trusts it for its own clock. */
void dfp_ticks_init(struct dfp_ticks *ticks);
/* Takes a new reading and gives its time. */
uint64_t dfp_ticks_read(struct dfp_ticks *ticks);

/* For the low bits that a record's header holds. Never 0. */
static inline uint64_t dfp_ticks_ns(const struct dfp_ticks *ticks, uint64_t low_bits)
{
    int64_t ahead = (int64_t)((low_bits - ticks->now.ticks) << DFP_TICKS_SHIFT) >> DFP_TICKS_SHIFT;
    int64_t ns = (int64_t)ticks->now.ns + (int64_t)((double)ahead * ticks->ns_per_tick);

    return ns > 0 ? (uint64_t)ns : 1;
}
