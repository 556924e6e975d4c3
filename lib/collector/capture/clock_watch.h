/* Notices when the wall clock is set or the machine is suspended, so that readers can still give each moment
 * its time of day. profile/wall_clock.h reads what this writes. */
#pragma once

#include "collector/capture/capture.h"
#include "collector/write/emitter.h"

enum { DFP_MOST_CLOCK_STEPS = 200, DFP_CLOCK_STEP_BYTES = 44 };

/* A zeroed watch is ready. */
struct dfp_clock_watch {
    bool started;
    int64_t first_lead_ns, lead_ns; /* of the wall clock over the monotonic one */
    int64_t suspended_ns;           /* since the machine booted */
    uint64_t looked_ns;
    uint32_t told[DFP_OUTPUT_LIMIT]; /* by slot: the id of the output that has `steps` */
    uint32_t count;
    char steps[DFP_MOST_CLOCK_STEPS * DFP_CLOCK_STEP_BYTES];
    size_t kept_bytes; /* of `steps`, which later steps leave alone */
};

/* Call it each round. A step is dated to the round that finds it. */
void dfp_watch_clock(struct dfp_clock_watch *watch, const struct dfp_live_capture *capture,
                     struct dfp_emitter *emitter);
