/* A rule says how to get from a frame to its caller's. Most come from CFI, the call frame information that
 * compilers leave in .eh_frame. The CFA (canonical frame address) is the stack pointer before the call. */
#pragma once

#include "unwind/snapshot.h"

#include <elfutils/libdw.h>

enum dfp_rule_kind {
    DFP_RULE_UNREAD,

    /* These come from unwind data, and are believed. */
    DFP_RULE_OFFSETS,   /* nearly all code: the CFA is a register plus a constant, the rest lies below it */
    DFP_RULE_GENERAL,   /* DWARF expressions */
    DFP_RULE_SIGNAL,    /* the same, for the code that a signal handler returns to */
    DFP_RULE_LIBUNWIND, /* CFI that these rules cannot express */
    DFP_RULE_SWITCH,    /* Go may have moved to another stack here; only the frame pointer leads back */
    DFP_RULE_ROOT,

    /* These are read from the instructions, so the step must lead to a return address. */
    DFP_RULE_STUB,       /* offsets, for short code without CFI */
    DFP_RULE_CLONE,      /* just after clone(2): a stub in the parent, the root in the child */
    DFP_RULE_NO_CFI,     /* the frame pointer, if its frame record is this frame's */
    DFP_RULE_UNREADABLE, /* the file is gone, or there is no code here */
};

enum {
    DFP_RULE_HAS_RECORD = 1, /* unwind data says that the frame pointer points to this frame's record */
    DFP_RULE_INTERRUPTS = 2, /* the next frame was interrupted, so its address is not a return address */
    /* This is a return address that a runtime wrote into the stack. No call precedes it, and the byte before
     * it belongs to another function. */
    DFP_RULE_NOT_CALLED = 4,
    DFP_RULE_KEEPS_CALLERS_RECORD = 8, /* unwind data says that the frame pointer is still a caller's */
};

struct dfp_rule {
    union {
        int32_t cfa_offset;
        uint32_t into_function; /* for DFP_RULE_SWITCH, how far the location is from the function's entry */
        uint32_t general;       /* the index of a dfp_general_rule */
    };
    uint8_t kind, flags, cfa_register;
    uint8_t saved;                  /* a bit for each of DFP_SAVED_REGISTERS that is on the stack ... */
    uint8_t slots[DFP_SAVED_COUNT]; /* ... this many words below the CFA */
};

static inline bool dfp_rule_has_cfi(const struct dfp_rule *rule)
{
    return rule->kind < DFP_RULE_STUB;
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

/* A step went to the caller, or ends the walk for one of the reasons of enum dfp_unwind_end. */
enum { DFP_STEPPED = -1 };
