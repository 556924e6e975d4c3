#include "collector/capture/clock_watch.h"

#include "profile/wall_clock.h"

#include <inttypes.h>
#include <string.h>

/* Slewing moves both clocks alike, so their difference changes only by steps. */
#define SMALLEST_STEP_NS ((int64_t)DFP_MS)
#define PRECISION_NS (DFP_MS / 10)

static void record_step(struct dfp_clock_watch *w, const struct dfp_live_capture *capture,
                        struct dfp_emitter *emitter, uint64_t time_ns)
{
    /* Past the limit the latest step takes the place of the one before it, so that the present stays right.
     */
    if (++w->count <= DFP_MOST_CLOCK_STEPS)
        w->kept_bytes = strlen(w->steps);
    else
        dfp_warn(emitter,
                 "the wall clock was set over %d times; times of day after that are right only since its "
                 "latest step",
                 DFP_MOST_CLOCK_STEPS);
    snprintf(w->steps + w->kept_bytes, DFP_CLOCK_STEP_BYTES, "%s%" PRId64 ":%" PRId64,
             w->kept_bytes ? " " : "", capture->start_unix_ns + (int64_t)time_ns,
             w->lead_ns - w->first_lead_ns);
}

static void announce(struct dfp_emitter *emitter, dfp_outputs outputs, uint64_t from_ns, uint64_t to_ns,
                     int64_t step_ns, int64_t suspended_ns)
{
    const char *what = suspended_ns > SMALLEST_STEP_NS
                           ? "the machine was suspended, and the wall clock went on"
                       : step_ns > 0 ? "the wall clock was set forward"
                                     : "the wall clock was set back";

    dfp_emit_notice(emitter, outputs, from_ns, to_ns,
                    "%s by %s; times of day follow it, and durations leave it out", what,
                    dfp_duration_text((double)llabs(step_ns)).text);
}

void dfp_watch_clock(struct dfp_clock_watch *w, const struct dfp_live_capture *capture,
                     struct dfp_emitter *emitter)
{
    uint64_t now_ns = dfp_now_ns(), time_ns = dfp_capture_ns(capture, now_ns);
    int64_t lead_ns = (int64_t)(dfp_clock_ns(CLOCK_REALTIME) - now_ns);
    int64_t suspended_ns = (int64_t)(dfp_clock_ns(CLOCK_BOOTTIME) - now_ns);

    if (!capture->origin_ns || dfp_now_ns() - now_ns > PRECISION_NS) /* interrupted between the readings */
        return;
    if (!w->started)
        *w = (struct dfp_clock_watch){.started = true, .first_lead_ns = lead_ns, .lead_ns = lead_ns};
    int64_t step_ns = lead_ns - w->lead_ns;
    bool stepped = llabs(step_ns) >= SMALLEST_STEP_NS;
    if (stepped) {
        w->lead_ns = lead_ns;
        record_step(w, capture, emitter, time_ns);
        announce(emitter, capture->open, w->looked_ns, time_ns, step_ns, suspended_ns - w->suspended_ns);
    }
    dfp_outputs untold = 0;
    dfp_each_output (slot, capture->open) {
        untold |= (dfp_outputs)(stepped || w->told[slot] != capture->output_ids[slot]) << slot;
        w->told[slot] = capture->output_ids[slot];
    }
    if (untold && w->count)
        dfp_emit_meta(emitter, untold, DFP_META_CLOCK_STEPS, "%s", w->steps);
    w->suspended_ns = suspended_ns;
    w->looked_ns = time_ns;
}
