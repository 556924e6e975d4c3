/* Where an argument is when a probe is hit, and how to read it from what the hit has copied. */
#pragma once

#include "base/buffer.h"
#include "unwind/unwind.h"

enum dfp_argument_place {
    DFP_ARGUMENT_NOWHERE, /* there is no such argument, or it is somewhere that we cannot read */
    DFP_ARGUMENT_CONSTANT,
    DFP_ARGUMENT_REGISTER,
    DFP_ARGUMENT_STACK,  /* in memory, near the stack pointer or the frame pointer */
    DFP_ARGUMENT_MEMORY, /* in other memory, which a hit does not copy */
};

struct dfp_argument {
    enum dfp_argument_place place;
    enum dfp_register base;
    int64_t offset; /* from the base, or the constant */
    uint8_t bytes;
    bool is_signed;
};

/* A function's integer or pointer argument, at its entry, taken for a signed one of 8 bytes. */
struct dfp_argument dfp_function_argument(uint32_t index);
/* From a static probe's list, such as "-4@%edi 8@16(%rsp)". */
struct dfp_argument dfp_probe_argument(const char *list, uint32_t index);
uint32_t dfp_probe_argument_count(const char *list);

/* Gives its 8 bytes as they are. False when it is outside what was copied. */
bool dfp_argument_read(const struct dfp_argument *argument, const struct dfp_snapshot *hit, uint64_t *word);
/* Drops the bytes that are not the argument's, and extends its sign. */
uint64_t dfp_argument_narrow(const struct dfp_argument *argument, uint64_t word);
/* Appends its place as the kernel's uprobe_events takes it. */
void dfp_argument_describe(const struct dfp_argument *argument, struct dfp_buffer *fetch);
