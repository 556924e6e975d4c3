/* A sweep looks at every process in /proc. With perf events the kernel reports every fork, exec, mapping and
 * exit, and a sweep only reads CPU time and makes up for lost reports. Without them, all that is known comes
 * from here and from the hosts' introductions. */
#pragma once

#include "collector/follow/lifecycle.h"

struct dfp_sweeper {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_lifecycle *lifecycle;

    bool missed_tasks; /* the kernel has lost news of them */
    uint64_t next_sweep_ns;
    uint64_t next_scan_ns;
    uint64_t scans_paid_ns; /* when their cost so far is within their share */
    pid_t newest_pid;
};

/* The first marks what is gone, and the second ends it. A round must come between them, since what is gone
 * may have left events in its rings. */
void dfp_sweep_mark(struct dfp_sweeper *sweeper);
void dfp_sweep_end_marked(struct dfp_sweeper *sweeper);
/* Adds the threads that are new, and marks those that are gone. */
void dfp_sweep_threads(struct dfp_sweeper *sweeper, struct dfp_live_process *process, uint64_t time_ns);
/* Between sweeps, finds the threads that need a timer. */
void dfp_scan_for_threads(struct dfp_sweeper *sweeper);
