/* A function's instructions. A profile holds none: lib/symbols reads them from the binary, for lib/analysis.
 */
#pragma once

#include "base/arena.h"
#include "profile/profile.h"

struct dfp_instruction {
    uint64_t address;
    uint32_t size;
    const char *text;    /* in Intel's syntax */
    const char *target;  /* of a direct jump or call, as "parse+0x1c"; else NULL */
    const char *inlined; /* the function that it comes from, if that was inlined into the one asked for */
    const char *file;    /* NULL when it has no line */
    uint32_t line;
};

struct dfp_machine_code {
    DFP_ARRAY(struct dfp_instruction) instructions; /* by address; a long function has gaps */
    const char *problem;                            /* a sentence: why there are none, or may be others */
};

struct dfp_code_reader {
    /* Reads the pieces of the function's code that hold these addresses, which are sorted. */
    struct dfp_machine_code (*read)(struct dfp_code_reader *reader, struct dfp_arena *arena,
                                    const struct dfp_profile *profile, uint32_t function,
                                    const dfp_u64_array *addresses);
};
