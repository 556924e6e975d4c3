/* Among n busy scheduling groups on a CPU, one that runs for a time then waits n times as long. Beside 64, a
 * few milliseconds of naming or of reading /proc therefore stop the collector for longer than a ring lasts.
 * The relay is a process in the collector's memory, with a session and so a share of its own. It only moves
 * samples from rings that are filling to their spills, which takes so little time that it hardly waits. */
#pragma once

#include "sampler/spill.h"

struct dfp_relay;

/* The spills must outlive it. It looks at their rings once in each pause. NULL when it gets no thread. */
struct dfp_relay *dfp_relay_start(struct dfp_spill *const *spills, size_t count, uint64_t pause_ns);
/* It starts awake. Once it is asleep, which a later call finds out, it costs nothing. */
void dfp_relay_set_awake(struct dfp_relay *relay, bool awake);
void dfp_relay_stop(struct dfp_relay *relay);
