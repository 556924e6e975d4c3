/* Locations to functions, inlined frames and lines. Reading debug data is slow, so a namer may run on a
 * thread of its own while another goes on mapping and unwinding with the same binaries. */
#pragma once

#include "profile/profile.h"
#include "symbols/binary.h"

struct dfp_namer;

/* Adds modules, functions, frames and sources to `tables`. */
struct dfp_namer *dfp_namer_open(struct dfp_binaries *binaries, struct dfp_profile *tables);
void dfp_namer_close(struct dfp_namer *namer);

/* Appends the location's frames, at least one: the real function, then each one inlined into it. The caller
 * asks once for a location. */
void dfp_namer_frames(struct dfp_namer *namer, struct dfp_location location, dfp_u32_array *frames);
