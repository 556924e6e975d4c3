/* Steps through frames whose CFI uses DWARF expressions: PLT stubs, signal frames, realigned stacks. */
#pragma once

#include "unwind/rule.h"

/* Whether every operation is one that dfp_general_step knows. */
bool dfp_expression_supported(struct dfp_expression expression);
/* DFP_STEPPED, or why not. */
int dfp_general_step(const struct dfp_general_rule *rule, const struct dfp_snapshot *snapshot,
                     struct dfp_registers *registers);
