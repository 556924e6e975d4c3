/* The ranks of a job that has been read as one profile. */
#pragma once

#include "profile/profile.h"

#include <jansson.h>

/* -1 when the thread is in no rank. */
static inline int32_t dfp_thread_rank(const struct dfp_profile *profile, uint32_t thread)
{
    uint32_t process = profile->threads.items[thread].process;
    return process ? profile->processes.items[process].rank : -1;
}

/* Replaces *ranks with the profile's, in order. */
void dfp_profile_ranks(const struct dfp_profile *profile, dfp_u32_array *ranks);
/* By thread: one more than its rank's place in `ranks`, or 0. For the caller to free. */
uint32_t *dfp_rank_places(const struct dfp_profile *profile, const dfp_u32_array *ranks);

/* Sets "by_rank" in an entry of dfp_lines_json(); null with fewer than two ranks. */
void dfp_set_lines_by_rank(json_t *listing, const struct dfp_profile *profile);
