/* One x86_64 instruction as text, by Zydis. The library is loaded on first use, so that only the commands
 * which show instructions pay for it. */
#pragma once

#include "base/cursor.h"

struct dfp_decoded {
    uint32_t size;
    uint64_t target; /* of a direct jump or call; else 0 */
    char text[128];
};

/* NULL when it is ready; else a sentence that says what is missing. */
const char *dfp_disassembly_load(void);
/* Bytes that are no instruction are given one at a time, as data. The cursor must not be empty. */
struct dfp_decoded dfp_disassemble(struct dfp_cursor code, uint64_t address);
