/* Steps out of a frame whose CFA counts from a register that is unknown. That is so in a blocked thread, of
 * which /proc tells only the stack pointer and the instruction, until a callee has saved the register. */
#pragma once

#include "unwind/walk.h"

/* DFP_STEPPED, or why not. The rule is of kind DFP_RULE_OFFSETS. */
int dfp_step_by_search(struct dfp_walk *walk, const struct dfp_cached_rule *frame);
