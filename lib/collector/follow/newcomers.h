/* On many CPUs, a program that makes short threads one after another spends much of its time on inherited
 * perf events. This notices that and ends inheritance (sampler/thread_rings.h). From then on a thread reports
 * nothing until it is followed, so what it did before, such as an exec or a fork, is looked up in /proc. */
#pragma once

#include "collector/follow/sweep.h"

struct dfp_newcomers {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_lifecycle *lifecycle;
    struct dfp_sweeper *sweeper;

    enum { DFP_NEWCOMERS_INHERIT, DFP_NEWCOMERS_CHANGE, DFP_NEWCOMERS_FOLLOWED } state;
    struct dfp_turnover {
        uint64_t time_ns, cpu_ns; /* the CPU time is 0 when it was not read */
        uint32_t births, threads;
    } last;
    unsigned costly_checks; /* in a row */
    dfp_u32_array tids;     /* being followed */
    dfp_u32_array gone;     /* before they could be; they end after the next round */
};

/* Call it after each round, and say whether that was a sweep's. */
void dfp_newcomers_after_round(struct dfp_newcomers *newcomers, bool swept);
/* How long the collector should leave its rings alone, so that a stream of new threads wakes it less often.
 * When this is not 0, a round is due straight after. */
uint64_t dfp_newcomers_pause_ns(const struct dfp_newcomers *newcomers);
void dfp_newcomers_deinit(struct dfp_newcomers *newcomers);
