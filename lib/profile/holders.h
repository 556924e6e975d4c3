/* Sets each wait for a lock beside what its holder was doing then. The collector says only which thread held
 * the lock, and in which scope. That thread's own waits and samples tell the rest. */
#pragma once

#include "profile/profile.h"

/* Part of dfp_profile_finish: sets the waits' categories, and fills `lock_waits` and `holders`. */
void dfp_derive_waits(struct dfp_profile *profile);
