/* The ranks of a job that has been read as one profile. */
#pragma once

#include "profile/profile.h"

/* -1 when the thread is in no rank. */
static inline int32_t dfp_thread_rank(const struct dfp_profile *profile, uint32_t thread)
{
    uint32_t process = profile->threads.items[thread].process;
    return process ? profile->processes.items[process].rank : -1;
}

/* Replaces *ranks with the profile's, in order. */
void dfp_profile_ranks(const struct dfp_profile *profile, dfp_u32_array *ranks);
