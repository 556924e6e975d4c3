/* Functions, inlined calls and lines from DWARF, as rows for a profile. */
#pragma once

#include "profile/profile.h"
#include "symbols/debug_file.h"

struct dfp_debug_info;

/* One level of an address: the real function, or a call inlined into it. */
struct dfp_level {
    struct dfp_function function; /* no module; no name when DWARF gives only a line */
    uint32_t file, line;          /* text, number: what this level is running */
};

typedef DFP_ARRAY(struct dfp_level) dfp_level_array;

/* NULL when the image has no DWARF. The image must outlive it. */
struct dfp_debug_info *dfp_debug_info_open(const struct dfp_debug_search *search, struct dfp_image *image,
                                           struct dfp_profile *tables);
void dfp_debug_info_close(struct dfp_debug_info *info);
/* Replaces *levels with those of an address, the outermost first; there may be none. */
void dfp_debug_info_find(struct dfp_debug_info *info, uint64_t address, dfp_level_array *levels);
