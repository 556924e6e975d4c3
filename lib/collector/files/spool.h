/* A spool is the queue of bytes on their way to one output's files, with the thread that writes them. So a
 * pipe that is full, a file that is locked or a file system that hangs holds up that output alone.
 *
 * No function here waits. The encoder puts steps in; the main thread watches them being done. */
#pragma once

#include "base/buffer.h"
#include "collector/files/plan.h"

#include <limits.h>

enum dfp_flush {
    DFP_FLUSH_CHUNK,
    DFP_FLUSH_PIECE, /* finishes the file, and goes on in the next */
    DFP_FLUSH_LAST,
    DFP_FLUSH_ABANDON,
};

struct dfp_spool_state {
    uint64_t progress;
    uint64_t steps_done; /* the opening is the first */
    bool busy;           /* it has a step in hand; else it waits for the encoder */
    bool ended;          /* its thread has nothing left to do, and holds no file */
};

/* How the latest step went. */
struct dfp_spool_result {
    struct dfp_error failure;
    bool is_new;                                         /* the file was not there before */
    bool at_report;                                      /* the profile is done, and the report is begun */
    char artifact_path[PATH_MAX], report_path[PATH_MAX]; /* "" when there is none */
};

struct dfp_spool;

/* Begins to open the files. The plan is copied. The eventfd `wake` is written to after each step and warning,
 * until the spool has ended or is cancelled. NULL when no thread can be made. */
struct dfp_spool *dfp_spool_start(const struct dfp_output_plan *plan, int wake);
/* It is freed when its thread, its starter and each who has called dfp_spool_share have let go. */
struct dfp_spool *dfp_spool_share(struct dfp_spool *spool);
void dfp_spool_release(struct dfp_spool *spool);

/* Adds a step: writing these bytes, which are taken out of the buffer, and then what `kind` says. With a
 * `failure`, the present piece is lost instead. */
void dfp_spool_put(struct dfp_spool *spool, enum dfp_flush kind, struct dfp_buffer *bytes,
                   const struct dfp_error *failure);
/* Makes it close its files as they are and end, as soon as the kernel lets its thread go on. */
void dfp_spool_cancel(struct dfp_spool *spool);

struct dfp_spool_state dfp_spool_state(struct dfp_spool *spool);
void dfp_spool_result(struct dfp_spool *spool, struct dfp_spool_result *result);
/* Moves what has gone wrong without ending the output to `lines`, one a line. */
void dfp_spool_take_warnings(struct dfp_spool *spool, struct dfp_buffer *lines);
