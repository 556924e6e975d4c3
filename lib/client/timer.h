/* Sampling from inside, where perf events are refused. */
#pragma once

#include <stdbool.h>

/* The caller has just been cleared. Gives 0 or -errno. */
int dfp_timer_start(void);
/* False when a handler or the helper may still be using the shared memory. */
bool dfp_timer_stop(void);
void dfp_timer_forked(void);
