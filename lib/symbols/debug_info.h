/* Functions, inlined calls and lines from DWARF, as rows for a profile. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/level.h"

struct dfp_debug_info;

/* A jump by which a function leaves for another. */
struct dfp_tail_call {
    uint64_t address;
    bool is_end; /* gcc gives the address after the jump, and clang that of the jump */
};

typedef DFP_ARRAY(struct dfp_tail_call) dfp_tail_call_array;

/* NULL when the image has no DWARF. The image must outlive it. */
struct dfp_debug_info *dfp_debug_info_open(const struct dfp_debug_search *search, struct dfp_image *image,
                                           struct dfp_profile *tables);
void dfp_debug_info_close(struct dfp_debug_info *info);
/* Replaces *levels with those of an address, the outermost first; there may be none. */
void dfp_debug_info_find(struct dfp_debug_info *info, uint64_t address, dfp_level_array *levels);
/* Where the function around an address is entered; 0 when DWARF describes none there. */
uint64_t dfp_debug_info_entry(struct dfp_debug_info *info, uint64_t address);
/* Appends the tail calls of the function at `entry`. False unless DWARF says that it lists them all, and
 * names a function for each. */
bool dfp_debug_info_tail_calls(struct dfp_debug_info *info, uint64_t entry, dfp_tail_call_array *calls);
