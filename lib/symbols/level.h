/* What a source of names says about an address: the real function, then each call inlined into it. */
#pragma once

#include "profile/profile.h"

struct dfp_level {
    struct dfp_function function; /* no module; no name when the source gives only a line */
    uint32_t file, line;          /* text, number: what this level is running */
};

typedef DFP_ARRAY(struct dfp_level) dfp_level_array;
