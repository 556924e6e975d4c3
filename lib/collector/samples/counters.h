/* --counters. An event that overflows every so many counts is sampled like the CPU clock, so its counts fall
 * to scopes and threads by the same rules. */
#pragma once

#include "collector/samples/samples.h"

struct dfp_live_counter {
    bool open;
    uint32_t series;
    double scale; /* makes up for the time that it was not counting */
    uint64_t scaled_ns;
};

struct dfp_counters {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_samples *samples;

    struct dfp_live_counter kinds[DFP_COUNTER_LIMIT];
};

void dfp_counters_plan(const struct dfp_counters *counters, struct dfp_perf_plan *plan);
void dfp_counters_start(struct dfp_counters *counters);
/* A switch, or a counter's sample. */
void dfp_counters_take(struct dfp_counters *counters, struct dfp_live_thread *thread,
                       const struct dfp_event *event);
/* Brings their totals in the capture's figures up to date. */
void dfp_counters_read(struct dfp_counters *counters);
/* Sets their totals since `then`, by series. */
void dfp_counters_since(const struct dfp_counters *counters, const struct dfp_figures *then, int64_t *totals);
/* The factor for a counter that counted during only part of the CPU time. */
double dfp_counter_scale(uint64_t cpu_ns, uint64_t counted_ns);
