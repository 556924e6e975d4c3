/* Where a call of a function can be seen to end: at one of its return instructions, or at the return site,
 * the instruction after the call. Either way the stack pointer tells which call it is, and the return address
 * is left alone, so exceptions and unwinders work as ever. */
#pragma once

#include "probes/code_file.h"

/* Of a function, and of those that it ends by jumping to. */
struct dfp_returns {
    dfp_u64_array addresses; /* of the return instructions; the caller frees them */
    bool are_all;            /* it cannot also leave by a jump through a pointer */
    bool loops_to_entry;     /* one call can pass the entry many times, as tail recursion does */
};

struct dfp_returns dfp_find_returns(const struct dfp_code_file *file, uint64_t entry);
/* Appends the return sites of the direct calls from the file's other functions, up to `limit` in the array.
 */
void dfp_find_return_sites(const struct dfp_code_file *file, uint64_t entry, uint32_t limit,
                           dfp_u64_array *sites);
/* For a return site: the function that its call always goes to, or DFP_LINKED_CALLEE for one in another file,
 * or 0 for a call through a pointer. */
uint64_t dfp_callee_before(const struct dfp_code_file *file, uint64_t site);
#define DFP_LINKED_CALLEE UINT64_MAX
/* Whether an instruction is sure to start there. A uprobe anywhere else would change the program. */
bool dfp_starts_instruction(const struct dfp_code_file *file, uint64_t address);
