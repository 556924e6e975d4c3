/* The collector's second thread. It names locations and writes the files, so that neither debug data nor a
 * slow disk holds up the reading of rings. */
#pragma once

#include "collector/write/jobs.h"

struct dfp_encoder;

/* NULL when no thread can be made. */
struct dfp_encoder *dfp_encoder_start(struct dfp_jobs *jobs, struct dfp_binaries *binaries);
/* Waits for it to reach DFP_JOB_QUIT, and keeps the heartbeat going. */
void dfp_encoder_join(struct dfp_encoder *encoder, _Atomic uint32_t *heartbeat);
