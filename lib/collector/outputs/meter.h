/* Reads the capture's CPU time and losses, and works out each output's share of them.
 *
 * Perf events count CPU time exactly but do not split it. The kernel's own accounting splits it, by the tick,
 * and is read from /proc and from the hosts' requests. So the split is applied to the count as a ratio. */
#pragma once

#include "collector/hosts/hosts.h"
#include "collector/samples/counters.h"
#include "sampler/cgroup.h"
#include "sampler/proc.h"

struct dfp_meter {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_samples *samples;
    struct dfp_counters *counters;
    struct dfp_hosts *hosts;

    struct dfp_machine_time machine_before;
    dfp_cgroup cgroup;
};

/* Brings the capture's figures up to date. */
void dfp_figures_read(struct dfp_meter *meter);
/* Fills a flush with the figures of the output in that slot since `then`. */
void dfp_figures_of(const struct dfp_meter *meter, uint64_t slot, const struct dfp_figures *then,
                    struct dfp_flush_job *flush);
uint64_t dfp_count_since(const struct dfp_figures *now, const struct dfp_figures *then, enum dfp_stat stat);
