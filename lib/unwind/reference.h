/* libunwind on a snapshot. It takes the frames that the rules cannot, and tests hold the rules against it. */
#pragma once

#include "unwind/cfi.h"

struct dfp_reference;

struct dfp_reference *dfp_reference_open(struct dfp_cfi *cfi);
void dfp_reference_close(struct dfp_reference *reference);

/* One step; DFP_STEPPED, or why not. */
int dfp_reference_step(struct dfp_reference *reference, const struct dfp_space *space,
                       const struct dfp_snapshot *snapshot, bool in_call, struct dfp_registers *registers);
/* Replaces *runtime_addrs with RIP and the return addresses, as far as .eh_frame leads. */
enum dfp_unwind_end dfp_reference_walk(struct dfp_reference *reference, const struct dfp_space *space,
                                       const struct dfp_snapshot *snapshot, dfp_u64_array *runtime_addrs);
