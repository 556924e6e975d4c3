/* Rules for x86_64 code without CFI, found by reading on from the next instruction to the end of the prologue
 * or of the function. That serves PLT stubs, start files, trampolines, and the first and last instructions of
 * generated code, where the frame pointer is still, or already, the caller's. */
#pragma once

#include "symbols/image.h"
#include "unwind/rule.h"

/* Of kind DFP_RULE_STUB, or DFP_RULE_NO_CFI when the instructions do not tell. Call it inside a guard. */
struct dfp_rule dfp_stub_rule(const struct dfp_image *image, uint64_t next_instruction);
/* The same for generated code, whose bytes are read from the process. */
struct dfp_rule dfp_generated_code_rule(pid_t pid, uint64_t next_instruction, bool in_call);
