/* The C library's start-up code lies under every stack, and keeps no frame pointers. It has one way to main
 * and one to a thread's function, so a stack that gets that far ends as the program's whole stacks did. */
#pragma once

#include "base/array.h"

#include <stdbool.h>

enum { DFP_START_UP_FRAMES = 3, DFP_START_UP_ENTRIES = 256 };

/* Zeroed, it knows nothing. Locations are the unwinder's ids, leaf first. */
struct dfp_start_ups {
    struct dfp_start_up {
        uint64_t program;
        uint32_t locations[DFP_START_UP_FRAMES]; /* then zeros */
    } entries[DFP_START_UP_ENTRIES];             /* direct-mapped, by the first two fields */
};

/* Takes the outermost locations of a whole stack, from one in the C library. */
void dfp_start_up_learn(struct dfp_start_ups *known, uint64_t program, const uint32_t *locations,
                        uint32_t count);
/* Extends a cut stack to the root, if it ends in start-up code. */
bool dfp_start_up_complete(struct dfp_start_ups *known, uint64_t program, dfp_u32_array *locations);
