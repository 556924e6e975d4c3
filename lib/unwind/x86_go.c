#include "unwind/x86_go.h"

static bool is_either(const char *function, const char *one, const char *other)
{
    return !strcmp(function, one) || !strcmp(function, other);
}

struct dfp_rule dfp_go_rule(const struct dfp_go_frame *frame, uint64_t address, bool in_call)
{
    /* A function with a frame saves RBP at its top, and points RBP there before it makes a call. */
    uint8_t record = !in_call ? 0 : frame->bytes ? DFP_RULE_HAS_RECORD : DFP_RULE_KEEPS_CALLERS_RECORD;

    /* These two put their goroutine aside and start the system stack afresh. They never return. */
    if (frame->flags & DFP_GO_TOP_FRAME || is_either(frame->function, "runtime.mcall", "runtime.morestack"))
        return (struct dfp_rule){.kind = DFP_RULE_ROOT};
    if (frame->flags & DFP_GO_WRITES_SP)
        return (struct dfp_rule){.kind = DFP_RULE_SWITCH,
                                 .flags = record ? record : DFP_RULE_KEEPS_CALLERS_RECORD,
                                 .into_function = (uint32_t)(address - frame->entry)};
    /* The runtime's signal handler makes it look as if the interrupted code had called these. */
    bool interrupts = is_either(frame->function, "runtime.asyncPreempt", "runtime.sigpanic");
    return (struct dfp_rule){.kind = DFP_RULE_OFFSETS,
                             .flags = record | (interrupts ? DFP_RULE_INTERRUPTS : 0),
                             .cfa_register = DFP_RSP,
                             .cfa_offset = (int32_t)(frame->bytes + DFP_WORD),
                             .saved = frame->bytes > 0,
                             .slots = {DFP_FRAME_RECORD_WORDS}};
}
