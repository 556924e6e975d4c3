/* The collector's second thread. It names locations and writes the files, so that neither debug data nor a
 * slow disk holds up the reading of rings. */
#pragma once

#include "collector/jobs.h"

struct dfp_scribe;

/* NULL when no thread can be made. */
struct dfp_scribe *dfp_scribe_start(struct dfp_jobs *jobs, struct dfp_binaries *binaries);
/* Waits for it to reach DFP_JOB_QUIT, and keeps the heartbeat going. */
void dfp_scribe_join(struct dfp_scribe *scribe, _Atomic uint32_t *heartbeat);
