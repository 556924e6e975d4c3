/* Markers read the time stamp counter (TSC), and perf events CLOCK_MONOTONIC. Each round reads both, and
 * markers are placed on the line between two such readings, so there is no calibration and no drift.
 *
 * A suspend stops the clock, while the counter runs on or starts again from zero. The line then has a break,
 * and a marker is placed by the reading on its own side of it. */
#pragma once

#include "wire/ring.h"

struct dfp_tick_reading {
    uint64_t ticks, ns;
};

struct dfp_ticks {
    bool are_tsc;
    struct dfp_tick_reading (*read)(void);
    struct dfp_tick_reading now, base, next_base;
    double ns_per_tick;
    uint64_t previous_ns; /* of the reading before `now` */

    uint32_t breaks;
    struct dfp_tick_reading before_break; /* the latest break lies between this reading and after_break_ns */
    uint64_t after_break_ns;
};

/* The counter is used only where the kernel trusts it for its own clock. */
void dfp_ticks_init(struct dfp_ticks *ticks);
/* Takes a new reading and gives its time. */
uint64_t dfp_ticks_read(struct dfp_ticks *ticks);
/* For a count that the present line does not put between the last two readings. */
uint64_t dfp_ticks_outlier_ns(const struct dfp_ticks *ticks, uint64_t low_bits);

static inline int64_t dfp_ticks_on_line(const struct dfp_ticks *ticks, struct dfp_tick_reading through,
                                        uint64_t low_bits)
{
    int64_t ahead = (int64_t)((low_bits - through.ticks) << DFP_TICKS_SHIFT) >> DFP_TICKS_SHIFT;

    return (int64_t)through.ns + (int64_t)((double)ahead * ticks->ns_per_tick);
}

/* For the low bits that a record's header holds. Never 0. */
static inline uint64_t dfp_ticks_ns(const struct dfp_ticks *ticks, uint64_t low_bits)
{
    uint64_t ns = (uint64_t)dfp_ticks_on_line(ticks, ticks->now, low_bits);

    return ns > ticks->previous_ns && ns <= ticks->now.ns ? ns : dfp_ticks_outlier_ns(ticks, low_bits);
}
