/* libunwind for x86_64, on a snapshot. It takes the frames that the rules cannot, and tests hold the rules
 * against it. */
#pragma once

#include "symbols/space.h"
#include "unwind/cfi.h"

struct dfp_libunwind;

struct dfp_libunwind *dfp_libunwind_open(struct dfp_cfi *cfi);
void dfp_libunwind_close(struct dfp_libunwind *state);

/* One step; DFP_STEPPED, or why not. */
int dfp_libunwind_step(struct dfp_libunwind *state, const struct dfp_space *space,
                       const struct dfp_snapshot *snapshot, bool in_call, struct dfp_registers *registers);
/* Replaces *runtime_addrs with RIP and the return addresses, as far as .eh_frame leads. */
enum dfp_unwind_end dfp_libunwind_walk(struct dfp_libunwind *state, const struct dfp_space *space,
                                       const struct dfp_snapshot *snapshot, dfp_u64_array *runtime_addrs);
