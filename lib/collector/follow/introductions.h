/* A host introduces each ring that it starts to write. This ties the ring to its thread, and without perf
 * events is also how forks and execs become known. */
#pragma once

#include "collector/follow/sweep.h"
#include "collector/hosts/hosts.h"

struct dfp_introductions {
    struct dfp_live_capture *capture;
    struct dfp_tasks *tasks;
    struct dfp_scopes *scopes;
    struct dfp_hosts *hosts;
    struct dfp_markers *markers;
    struct dfp_lifecycle *lifecycle;
    struct dfp_sweeper *sweeper;
};

void dfp_take_introduction(struct dfp_introductions *introductions, struct dfp_consumer *consumer,
                           uint64_t time_ns);
