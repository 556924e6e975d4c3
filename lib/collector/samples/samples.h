/* Writes weighted rows, each under its scope and into the files that take it. A new kind of sample defines
 * its series, unwinds with stacks.h, and calls dfp_emit_sample. */
#pragma once

#include "collector/samples/stacks.h"
#include "collector/scopes/attribution.h"
#include "collector/scopes/scopes.h"

struct dfp_samples {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_scopes *scopes;
    struct dfp_stacks *stacks;

    uint64_t by_output[DFP_OUTPUT_LIMIT]; /* CPU samples in each output's present piece */
};

/* The files that take a sample, which also get its scope. */
dfp_outputs dfp_outputs_for(struct dfp_samples *samples, const struct dfp_live_thread *thread,
                            struct dfp_attribution to);
/* Attributes a row whose series, time, weight, labels and stack are set, and gives the files that it went to.
 */
dfp_outputs dfp_emit_sample(struct dfp_samples *samples, struct dfp_live_thread *thread,
                            struct dfp_attribution to, const struct dfp_sample_job *row,
                            const uint32_t *locations);
/* A sample of the CPU clock. It may take the kernel's frames out of the event. */
void dfp_take_sample(struct dfp_samples *samples, struct dfp_live_thread *thread, struct dfp_event *event);
/* A count, with the instruction that caused it if the event has one. */
void dfp_emit_count(struct dfp_samples *samples, struct dfp_live_thread *thread, uint32_t series,
                    int64_t amount, const struct dfp_event *event);
