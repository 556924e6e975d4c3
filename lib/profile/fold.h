/* Takes frames out of every stack, so that their weight goes to the nearest caller that stays. */
#pragma once

#include "profile/profile.h"

/* The leaf of a stack that has no own code at all. */
#define DFP_SYSTEM_CODE_NAME "[system code]"

struct dfp_folding {
    bool inlined;     /* take out inlined frames */
    bool system_code; /* take out the frames that are not the user's own code */
};

/* Totals do not change, and functions keep their ids; stacks get new ones. A root such as [truncated] stays.
 * Call it after dfp_profile_select, whose patterns match the frames that it takes out. */
void dfp_profile_fold(struct dfp_profile *profile, struct dfp_folding folding);
