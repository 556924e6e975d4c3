/* Joins the parts, starts a capture, and ends it. */
#pragma once

#include "collector/collector.h"

/* `c` must be zeroed. */
void dfp_collector_init(struct dfp_collector *c);
/* Sets up everything but the outputs, for the first request, which came from `peer`. */
int dfp_collector_start(struct dfp_collector *c, const struct dfp_request *request, pid_t peer,
                        struct dfp_error *err);
/* Opens the first output, and then starts the clock and the sampling. */
int dfp_collector_open_first(struct dfp_collector *c, const struct dfp_request *request,
                             const struct ucred *peer, struct dfp_error *err);
/* Tells the hosts that the capture is over, and takes no more requests. */
void dfp_collector_stop(struct dfp_collector *c);
/* Waits for the files. The shared memory stays, until the process ends. */
void dfp_collector_deinit(struct dfp_collector *c);
