/* Rules for Go's frames on x86_64, from its own table. */
#pragma once

#include "symbols/go_table.h"
#include "unwind/rule.h"

struct dfp_rule dfp_go_rule(const struct dfp_go_frame *frame, uint64_t address, bool in_call);
