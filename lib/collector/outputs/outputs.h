/* One capture feeds up to 64 outputs. An output takes a process with its later children, or one operation. */
#pragma once

#include "collector/capture/clock_watch.h"
#include "collector/follow/markers.h"
#include "collector/heap/heap.h"
#include "collector/outputs/files.h"
#include "collector/outputs/meter.h"
#include "collector/probes/probes.h"

struct dfp_live_output {
    struct dfp_live_file *file;
    pid_t owner;
    uint64_t from_ns; /* of its present piece */
    struct dfp_figures at_open, at_piece;
};

struct dfp_output_table {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_tasks *tasks;
    struct dfp_scopes *scopes;
    struct dfp_samples *samples;
    struct dfp_waits *waits;
    struct dfp_hosts *hosts;
    struct dfp_heap *heap;
    struct dfp_markers *markers;
    struct dfp_probes *probes;
    struct dfp_meter *meter;

    struct dfp_live_output slots[DFP_OUTPUT_LIMIT];
    uint32_t last_id; /* 0 until the first output has been opened */
    struct dfp_clock_watch clock;
    uint64_t next_flush_ns, next_piece_ns;
};

/* Starts an output on a file that is open. Gives its slot, or -errno. */
int dfp_output_start(struct dfp_output_table *table, const struct dfp_request *request,
                     const struct ucred *peer, struct dfp_live_file *file, struct dfp_error *err);
/* Between rounds. */
void dfp_outputs_flush(struct dfp_output_table *table, dfp_outputs outputs, enum dfp_flush kind);
/* Between any two events, when rows have piled up. */
void dfp_outputs_relieve(struct dfp_output_table *table);
/* How many processes may still write to these. */
uint32_t dfp_outputs_users(const struct dfp_output_table *table, dfp_outputs outputs);
/* Between rounds: ends the outputs that nothing is left to feed or to end, then rotates and flushes, if it is
 * time. */
void dfp_outputs_do_what_is_due(struct dfp_output_table *table, dfp_outputs ending);
/* When that is next, by the clock; DFP_NEVER while there is nothing to write. */
uint64_t dfp_outputs_due_ns(const struct dfp_output_table *table);
