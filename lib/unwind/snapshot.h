/* What a sample holds of a thread, and the reasons for which a walk over it ends. */
#pragma once

#include "unwind/x86_registers.h"

#include <stdbool.h>
#include <string.h>

struct dfp_snapshot {
    uint64_t registers[DFP_REGISTER_COUNT];
    uint32_t known;       /* a bit for each register; of a blocked thread only DFP_SP and DFP_PC are known */
    const uint8_t *stack; /* copied from the stack pointer upwards; not aligned */
    size_t stack_bytes;
    const uint64_t *chain; /* the kernel's frame-pointer walk of the user stack, leaf first; may be empty */
    size_t chain_len;
};

enum dfp_unwind_end {
    DFP_UNWIND_ROOT,       /* the stack is whole */
    DFP_UNWIND_COPY_ENDED, /* it goes on past the copied bytes, or past DFP_MAX_FRAMES */
    DFP_UNWIND_NO_RULE,    /* code with no unwind data, or data that needs an unknown register */
    DFP_UNWIND_BAD_FRAME,  /* a step led somewhere that cannot be a caller */
};

enum { DFP_MAX_FRAMES = 8192 };

/* False when the word was not copied. */
static inline bool dfp_stack_word(const struct dfp_snapshot *snapshot, uint64_t runtime_addr, uint64_t *word)
{
    uint64_t offset = runtime_addr - snapshot->registers[DFP_SP];

    if (offset >= snapshot->stack_bytes || snapshot->stack_bytes - offset < DFP_WORD)
        return false;
    memcpy(word, snapshot->stack + offset, DFP_WORD);
    return true;
}
