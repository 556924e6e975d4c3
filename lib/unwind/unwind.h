/* Registers and stack bytes to code locations. Unwinding takes data, never a live process. */
#pragma once

#include "symbols/space.h"

/* DWARF's numbers for x86_64. */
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

struct dfp_snapshot {
    uint64_t registers[DFP_REGISTER_COUNT];
    uint32_t known;       /* a bit for each register; of a blocked thread only RSP and RIP are known */
    const uint8_t *stack; /* copied from RSP upwards; not aligned */
    size_t stack_bytes;
    const uint64_t *chain; /* the kernel's frame-pointer walk of the user stack, RIP first; may be empty */
    size_t chain_len;
};

enum dfp_unwind_end {
    DFP_UNWIND_ROOT,       /* the stack is whole */
    DFP_UNWIND_COPY_ENDED, /* it goes on past the copied bytes, or past DFP_MAX_FRAMES */
    DFP_UNWIND_NO_RULE,    /* code with no unwind data, or data that needs an unknown register */
    DFP_UNWIND_BAD_FRAME,  /* a step led somewhere that cannot be a caller */
};

enum { DFP_MAX_FRAMES = 8192 };

struct dfp_unwinder;

struct dfp_unwinder *dfp_unwinder_open(struct dfp_binaries *binaries);
void dfp_unwinder_close(struct dfp_unwinder *unwinder);

/* Replaces *locations with the stack's location ids, leaf first; there is always a leaf. A caller's location
 * is its return address less one. */
enum dfp_unwind_end dfp_unwind(struct dfp_unwinder *unwinder, struct dfp_space *space,
                               const struct dfp_snapshot *snapshot, dfp_u32_array *locations);

/* Location ids are dense, from 1, in order of first use, and shared by all spaces. */
uint32_t dfp_unwinder_intern(struct dfp_unwinder *unwinder, struct dfp_location location);
struct dfp_location dfp_unwinder_location(const struct dfp_unwinder *unwinder, uint32_t id);
/* The highest id so far. */
uint32_t dfp_unwinder_locations(const struct dfp_unwinder *unwinder);
