/* The few facts about a capture that every part may read. Times count from its start. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "collector/capture/settings.h"
#include "collector/write/emitter.h"
#include "sampler/perf.h"

/* Figures that only grow. An output's are the difference from those at its start. */
struct dfp_figures {
    uint64_t stats[DFP_STAT_COUNT], client_stats[DFP_STAT_COUNT]; /* as counted here, and in the hosts */
    struct dfp_usage usage;
    uint64_t cpu_ns, samples, scopes;
    uint64_t counts[DFP_COUNTER_LIMIT];
};

struct dfp_live_capture {
    /* Fixed once the capture has started. */
    struct dfp_settings settings;
    enum dfp_sampler sampler;
    struct dfp_perf *perf; /* NULL with any other sampler */
    uint32_t hz;
    uint64_t period_ns;
    bool kernel_samples, with_waits, with_probes, attached;
    int32_t rank; /* in an MPI job, else -1 */
    pid_t root_pid;
    uint64_t origin_ns; /* CLOCK_MONOTONIC at the start */
    int64_t start_unix_ns;
    uint64_t cpu_before_ns; /* what the perf events had counted by then */

    uint64_t now_ns;            /* the horizon of the latest round: every event up to here has been taken */
    pid_t launcher;             /* `dfprof record`, for as long as it is there to end the capture */
    bool begun;                 /* there is something to write */
    uint64_t heap_sample_bytes; /* as in dfp_capture: 0 until some program's heap is seen */
    struct dfp_figures figures; /* the one table that all parts count in */

    /* Only outputs.c changes these. */
    dfp_outputs open, of_operations;
    dfp_outputs first;                     /* the output that started the capture, while it is open */
    uint32_t output_ids[DFP_OUTPUT_LIMIT]; /* as hosts know them, by slot; never reused */
};

static inline uint64_t dfp_capture_ns(const struct dfp_live_capture *capture, uint64_t monotonic_ns)
{
    return monotonic_ns > capture->origin_ns ? monotonic_ns - capture->origin_ns : 0;
}

/* The bit of the open output with this id, or 0. */
static inline dfp_outputs dfp_output_bit(const struct dfp_live_capture *capture, uint32_t id)
{
    dfp_each_output (slot, capture->open)
        if (capture->output_ids[slot] == id)
            return (dfp_outputs)1 << slot;
    return 0;
}

static inline void dfp_raise_to(uint64_t *figure, uint64_t value)
{
    *figure = DFP_MAX(*figure, value);
}
