/* Steps that no unwind data vouches for. Each is taken only if what it finds stands up to checks. */
#pragma once

#include "unwind/walk.h"

/* These give DFP_STEPPED, or why not. */
int dfp_step_by_frame_pointer(struct dfp_walk *walk);
int dfp_step_through_stub(struct dfp_walk *walk, const struct dfp_rule *rule);

/* Goes on past the copied bytes, along the chain of frame pointers that the kernel took with the sample. */
enum dfp_unwind_end dfp_follow_chain(struct dfp_walk *walk, dfp_u32_array *locations);
