/* How to get from a frame to its caller's, and the state that such a step works on. */
#pragma once

#include "unwind/unwind.h"

#include <elfutils/libdw.h>
#include <string.h>

#define DFP_BIT(reg) (UINT32_C(1) << (reg))

/* What a call preserves, besides RSP. */
#define DFP_SAVED_REGISTERS                                                                                  \
    {                                                                                                        \
        DFP_RBP, DFP_RBX, DFP_R12, DFP_R13, DFP_R14, DFP_R15                                                 \
    }
enum {
    DFP_SAVED_COUNT = 6,
    DFP_SAVED_MASK = 1 << DFP_RBP | 1 << DFP_RBX | 0xf << DFP_R12,
    DFP_WORD = 8,
    DFP_FRAME_RECORD_BYTES = 2 * DFP_WORD, /* the caller's RBP, then the return address */
};

enum dfp_rule_kind {
    DFP_RULE_UNREAD,
    DFP_RULE_OFFSETS,   /* nearly all code: the CFA is a register plus a constant, the rest lies below it */
    DFP_RULE_GENERAL,   /* DWARF expressions */
    DFP_RULE_SIGNAL,    /* the same, and the next frame was interrupted, not calling */
    DFP_RULE_LIBUNWIND, /* CFI that these rules cannot express */
    DFP_RULE_ROOT,
    DFP_RULE_FIBER_ROOT,   /* a return address planted by makecontext */
    DFP_RULE_STUB,         /* no CFI; offsets read from the instructions, which the result must confirm */
    DFP_RULE_CLONE,        /* just after clone(2): a stub in the parent, the root in the child */
    DFP_RULE_NO_CFI,       /* a frame pointer, if it stands up to checks */
    DFP_RULE_CONTINUATION, /* the same, at a return address planted by V8 when it deoptimises */
    DFP_RULE_UNREADABLE,   /* the file is gone, or there is no code here */
};

/* The CFA (canonical frame address) is the caller's RSP. */
struct dfp_rule {
    union {
        int32_t cfa_offset;
        uint32_t general; /* the index of a dfp_general_rule */
    };
    uint8_t kind, cfa_register;
    uint8_t saved;                  /* a bit for each of DFP_SAVED_REGISTERS that is on the stack ... */
    uint8_t slots[DFP_SAVED_COUNT]; /* ... this many words below the CFA */
};

static inline bool dfp_rule_keeps_frame_pointer(const struct dfp_rule *rule)
{
    return rule->kind == DFP_RULE_OFFSETS && rule->cfa_register == DFP_RBP &&
           rule->cfa_offset == DFP_FRAME_RECORD_BYTES && rule->slots[0] == 2;
}

struct dfp_expression {
    Dwarf_Op *ops;
    size_t len; /* 0 for a register that keeps its value, or has none */
};

struct dfp_general_rule {
    struct dfp_expression cfa, registers[DFP_REGISTER_COUNT];
};

struct dfp_registers {
    uint64_t values[DFP_REGISTER_COUNT];
    uint32_t known;
};

/* False when the word was not copied. */
static inline bool dfp_stack_word(const struct dfp_snapshot *snapshot, uint64_t runtime_addr, uint64_t *word)
{
    uint64_t offset = runtime_addr - snapshot->registers[DFP_RSP];

    if (offset >= snapshot->stack_bytes || snapshot->stack_bytes - offset < DFP_WORD)
        return false;
    memcpy(word, snapshot->stack + offset, DFP_WORD);
    return true;
}

/* A step went to the caller, or ends the walk for one of the reasons of enum dfp_unwind_end. */
enum { DFP_STEPPED = -1 };
