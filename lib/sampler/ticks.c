#include "sampler/ticks.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/proc.h"
#include "sampler/x86_64.h"

#include <math.h>

/* Over less than this, the jitter of a reading would tilt the line. */
#define SHORTEST_BASE_NS (10 * DFP_MS)
/* How long a thread may take from reading the counter to publishing its record, and still be believed. */
#define PUBLISHING_NS (10 * DFP_SECOND)

/* The tightest of a few tries, in case one was interrupted. */
static struct dfp_tick_reading read_both(void)
{
    struct dfp_tick_reading best = {0};
    uint64_t tightest = UINT64_MAX;

    for (int try = 0; try < 3; try++) {
        uint64_t before = dfp_read_tsc(), ns = dfp_now_ns(), width = dfp_read_tsc() - before;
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

    *ticks = (struct dfp_ticks){.ns_per_tick = 1, .read = read_both};
    dfp_proc_read(source, sizeof source, "/sys/devices/system/clocksource/clocksource0/current_clocksource");
    ticks->are_tsc = !strcmp(source, "tsc\n");
    if (ticks->are_tsc)
        ticks->now = ticks->base = ticks->next_base = read_both();
}

static bool knows_slope(const struct dfp_ticks *ticks)
{
    return ticks->breaks || ticks->base.ns != ticks->next_base.ns;
}

/* A time daemon may slew the clock by several percent, which is no break. */
static bool breaks_line(const struct dfp_ticks *ticks, struct dfp_tick_reading later)
{
    double elapsed_ns = (double)(later.ns - ticks->now.ns);
    double counted_ns = (double)(int64_t)(later.ticks - ticks->now.ticks) * ticks->ns_per_tick;

    return knows_slope(ticks) && fabs(counted_ns - elapsed_ns) > elapsed_ns / 10 + (double)DFP_MS;
}

static void follow_line(struct dfp_ticks *ticks, struct dfp_tick_reading reading)
{
    if (ticks->now.ns - ticks->next_base.ns >= SHORTEST_BASE_NS) {
        ticks->base = ticks->next_base;
        ticks->next_base = ticks->now;
    }
    ticks->now = reading;
    uint64_t base_ns = reading.ns - ticks->base.ns;
    double slope = (double)base_ns / (double)(int64_t)(reading.ticks - ticks->base.ticks);
    if (slope > 0 && isfinite(slope) && (base_ns >= SHORTEST_BASE_NS || !knows_slope(ticks)))
        ticks->ns_per_tick = slope;
}

uint64_t dfp_ticks_read(struct dfp_ticks *ticks)
{
    ticks->previous_ns = ticks->now.ns;
    if (!ticks->are_tsc)
        return ticks->now.ticks = ticks->now.ns = dfp_now_ns();

    struct dfp_tick_reading reading = ticks->read();
    if (breaks_line(ticks, reading)) {
        ticks->breaks++;
        ticks->before_break = ticks->now;
        ticks->after_break_ns = reading.ns;
        ticks->now = ticks->base = ticks->next_base = reading;
    } else {
        follow_line(ticks, reading);
    }
    return reading.ns;
}

uint64_t dfp_ticks_outlier_ns(const struct dfp_ticks *ticks, uint64_t low_bits)
{
    int64_t ns = dfp_ticks_on_line(ticks, ticks->now, low_bits);

    if (ticks->are_tsc && ticks->breaks) {
        int64_t earlier_ns = dfp_ticks_on_line(ticks, ticks->before_break, low_bits);
        if (earlier_ns <= (int64_t)ticks->after_break_ns &&
            earlier_ns + (int64_t)PUBLISHING_NS >= (int64_t)ticks->before_break.ns &&
            (ns <= (int64_t)ticks->before_break.ns || ticks->after_break_ns == ticks->now.ns))
            return (uint64_t)DFP_MAX(earlier_ns, 1);
    }
    /* After a break that came in this very round, the record waits for the next round's reading. */
    bool is_near =
        ns + (int64_t)DFP_MS > (int64_t)ticks->previous_ns && ns < (int64_t)(ticks->now.ns + DFP_MS);
    if (ticks->are_tsc && !is_near && breaks_line(ticks, ticks->read()))
        return ticks->now.ns + 1;
    return (uint64_t)DFP_MAX(ns, 1);
}
