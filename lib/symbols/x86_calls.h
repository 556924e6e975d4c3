/* Where the calls of x86_64 code lead: call instructions, and the stubs of the PLT (procedure linkage table),
 * through which a binary calls into others. Call these inside a guard. */
#pragma once

#include "symbols/image.h"

#define DFP_ENDBR64 "\xf3\x0f\x1e\xfa"
#define DFP_JUMP_GOT_SLOT "\xff\x25"

/* Moves past the bytes if they come next. No pattern may hold a NUL. */
bool dfp_code_skip(struct dfp_cursor *code, const char *bytes);
bool dfp_code_is_at(const struct dfp_image *image, uint64_t address, const char *bytes);

struct dfp_call {
    enum { DFP_CALL_NONE, DFP_CALL_DIRECT, DFP_CALL_INDIRECT } kind;
    uint64_t target; /* of a direct one */
};

/* The call instruction that ends at an address. */
struct dfp_call dfp_call_before(const struct dfp_image *image, uint64_t return_address);
/* Where a direct jump goes, given the address at which it starts or, with `is_end`, ends. */
bool dfp_jump_target(const struct dfp_image *image, uint64_t address, bool is_end, uint64_t *target);
/* Whether the code only jumps through a pointer, as a PLT stub does. */
bool dfp_is_thunk(const struct dfp_image *image, uint64_t address);

struct dfp_plt_stub {
    const char *symbol; /* what it leads to, or NULL */
    uint64_t resolver;  /* else the address of the IFUNC that chose its target, or 0 */
};

/* False when the address is not in a PLT. Stubs have no symbols of their own, so this is what names them. */
bool dfp_plt_find(const struct dfp_image *image, uint64_t address, struct dfp_plt_stub *stub);
