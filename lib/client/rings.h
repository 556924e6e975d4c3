/* This process's rings. It makes them a segment at a time, and has the collector adopt each. A child inherits
 * none, so a process can read only what it has itself recorded. */
#pragma once

#include "client/member.h"

/* Claims a ring for the calling thread and starts producing. It gives the handle of the ring's first scope,
 * or 0 when no ring can be had for now, which it has reported. Safe in a signal handler. */
uint64_t dfp_open_ring(struct dfp_producer *producer, struct dfp_introduction introduction);
/* Makes the first segment ahead of need, while the host has had no time to confine itself. */
void dfp_rings_prepare(void);

/* Without `unmap` the memory is left to a thread that is stuck in a marker. */
void dfp_rings_drop(bool unmap);
/* `inside_marker`: the fork was made by a signal handler, which will return to a marker that writes on. */
void dfp_rings_forked(bool inside_marker);
