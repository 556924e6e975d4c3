/* Names for the stubs through which a binary calls into others. They have no symbols of their own. */
#pragma once

#include "symbols/image.h"

struct dfp_plt_stub {
    const char *symbol; /* what it leads to, or NULL */
    uint64_t resolver;  /* else the address of the IFUNC that chose its target, or 0 */
};

/* False when the address is not in a PLT. */
bool dfp_plt_find(const struct dfp_image *image, uint64_t address, struct dfp_plt_stub *stub);
