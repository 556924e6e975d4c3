/* A function that ends by jumping to another leaves no frame. Where DWARF lists every such jump, and only one
 * chain of them leads from the function that was called to the one that is running, those frames are
 * restored. */
#pragma once

#include "symbols/catalog.h"

/* An address in the code of a module. */
struct dfp_code_address {
    struct dfp_catalog *catalog;
    uint32_t module;
    uint64_t address;
};

/* Appends the frames between a call to `called` and the frame of `running`, the outermost first. It appends
 * none unless the chain is proved. */
void dfp_restore_tail_calls(struct dfp_code_address called, struct dfp_code_address running,
                            dfp_u32_array *frames);
