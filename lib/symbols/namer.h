/* Locations to functions, inlined frames and lines. Reading debug data is slow, so a namer may run on a
 * thread of its own while another goes on mapping and unwinding with the same binaries. */
#pragma once

#include "profile/profile.h"
#include "symbols/binary.h"

struct dfp_namer;

/* Adds modules, functions, frames and sources to `tables`. */
struct dfp_namer *dfp_namer_open(struct dfp_binaries *binaries, struct dfp_profile *tables);
void dfp_namer_close(struct dfp_namer *namer);

/* Appends the location's frames, at least one: the real function, then each one inlined into it. They never
 * change, so the caller asks once for a location, unless it is of kind DFP_KIND_JIT. */
void dfp_namer_frames(struct dfp_namer *namer, struct dfp_location location, dfp_u32_array *frames);

/* The text for a variable: its symbol, or else "libx.so+0x4040". */
uint32_t dfp_namer_variable(struct dfp_namer *namer, struct dfp_location location);

/* The frame of generated code as it was at a time of the capture. It must not be kept for another sample.
 */
uint32_t dfp_namer_jit_frame(struct dfp_namer *namer, struct dfp_location location, uint64_t time_ns);
/* Adds the late names and the sources that have become known. Call it before the tables are written. */
void dfp_namer_catch_up(struct dfp_namer *namer);

/* These tell quickly that no frame is missing between two: the caller's call goes to the start of the
 * callee's function, in one binary. Each gives 0 when it is unknown, and then none can be restored. */
uint64_t dfp_namer_function_start(struct dfp_namer *namer, struct dfp_location location);
/* Of the direct call that ends at the location. */
uint64_t dfp_namer_call_target(struct dfp_namer *namer, struct dfp_location location);
/* Appends the frames that tail calls left out between a caller and the next frame, where they can be proved.
 * They are the same for every callee with the same start. */
void dfp_namer_tail_calls(struct dfp_namer *namer, struct dfp_location caller, struct dfp_location callee,
                          dfp_u32_array *frames);
