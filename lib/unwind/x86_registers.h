/* The registers of x86_64, and the parts of its calling convention that unwinding relies on. */
#pragma once

#include <stdint.h>

/* In DWARF's order. */
enum dfp_register {
    DFP_RAX,
    DFP_RDX,
    DFP_RCX,
    DFP_RBX,
    DFP_RSI,
    DFP_RDI,
    DFP_RBP,
    DFP_RSP,
    DFP_R8,
    DFP_R9,
    DFP_R10,
    DFP_R11,
    DFP_R12,
    DFP_R13,
    DFP_R14,
    DFP_R15,
    DFP_RIP,
    DFP_REGISTER_COUNT
};

#define DFP_BIT(reg) (UINT32_C(1) << (reg))

/* What a call preserves, besides the stack pointer. The frame pointer comes first. */
#define DFP_SAVED_REGISTERS                                                                                  \
    {                                                                                                        \
        DFP_RBP, DFP_RBX, DFP_R12, DFP_R13, DFP_R14, DFP_R15                                                 \
    }

enum {
    /* Code outside the x86_ files knows registers only by these roles. */
    DFP_PC = DFP_RIP,
    DFP_SP = DFP_RSP,
    DFP_FP = DFP_RBP,
    DFP_RESULT = DFP_RAX, /* of a function or a system call */

    DFP_SAVED_COUNT = 6,
    DFP_SAVED_MASK = 1 << DFP_RBP | 1 << DFP_RBX | 0xf << DFP_R12,
    DFP_WORD = 8,
    DFP_CALL_ALIGNMENT = 16, /* of the stack pointer before a call */
    /* A frame pointer points to a frame record: the caller's frame pointer, then the return address. */
    DFP_FRAME_RECORD_WORDS = 2,
    DFP_FRAME_RECORD_BYTES = DFP_FRAME_RECORD_WORDS * DFP_WORD,
    DFP_ELF_MACHINE = 62, /* EM_X86_64 */
};
