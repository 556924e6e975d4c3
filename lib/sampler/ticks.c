#include "sampler/ticks.h"

#include "base/clock.h"
#include "sampler/proc.h"

#include <x86intrin.h>

/* Over less than this, the jitter of a reading would tilt the line. */
#define SHORTEST_BASE_NS (10 * DFP_MS)

/* The tightest of a few tries, in case one was interrupted. */
static struct dfp_tick_reading read_both(void)
{
    struct dfp_tick_reading best = {0};
    uint64_t tightest = UINT64_MAX;
    unsigned cpu;

    for (int try = 0; try < 3; try++) {
        uint64_t before = __rdtscp(&cpu), ns = dfp_now_ns(), width = __rdtscp(&cpu) - before;
        if (width < tightest) {
            tightest = width;
            best = (struct dfp_tick_reading){before + width / 2, ns};
        }
    }
    return best;
}

void dfp_ticks_init(struct dfp_ticks *ticks)
{
    char source[16];

    *ticks = (struct dfp_ticks){.ns_per_tick = 1};
    dfp_proc_read(source, sizeof source, "/sys/devices/system/clocksource/clocksource0/current_clocksource");
    ticks->are_tsc = !strcmp(source, "tsc\n");
    if (ticks->are_tsc)
        ticks->now = ticks->base = ticks->next_base = read_both();
}

uint64_t dfp_ticks_read(struct dfp_ticks *ticks)
{
    if (!ticks->are_tsc)
        return ticks->now.ticks = ticks->now.ns = dfp_now_ns();

    if (ticks->now.ns - ticks->next_base.ns >= SHORTEST_BASE_NS) {
        ticks->base = ticks->next_base;
        ticks->next_base = ticks->now;
    }
    ticks->now = read_both();
    double slope = (double)(ticks->now.ns - ticks->base.ns) / (double)(ticks->now.ticks - ticks->base.ticks);
    /* A suspend stops the clock, and may or may not stop the counter. */
    bool settled = ticks->base.ns != ticks->next_base.ns;
    if (slope > 0 && (!settled || (slope > 0.9 * ticks->ns_per_tick && slope < 1.1 * ticks->ns_per_tick)))
        ticks->ns_per_tick = slope;
    return ticks->now.ns;
}
