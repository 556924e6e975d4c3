/* The collector's second thread. It names locations, encodes rows as chunks, and hands those to each output's
 * spool. So debug data does not hold up the reading of rings, and no file holds up the encoder. */
#pragma once

#include "collector/write/jobs.h"

struct dfp_encoder;

/* NULL when no thread can be made. */
struct dfp_encoder *dfp_encoder_start(struct dfp_jobs *jobs, struct dfp_binaries *binaries);
/* For the main thread: a number that changes while the encoder gets on, and stands still when it is stuck. */
uint64_t dfp_encoder_progress(struct dfp_encoder *encoder);
/* Waits a moment for it to reach DFP_JOB_QUIT. False when it has not, and so still uses the jobs and
 * binaries. */
bool dfp_encoder_join(struct dfp_encoder *encoder);
