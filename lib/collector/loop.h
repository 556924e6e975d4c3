/* The collector's main loop. It waits for rings, requests, signals and timers, and does what each calls for.
 */
#pragma once

/* Runs a capture from its first request to its end. */
void dfp_collect(int first_request_fd);
