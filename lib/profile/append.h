/* Copies one profile's rows into another, for lib/profile/merge.c. */
#pragma once

#include "profile/profile.h"

/* What the target already holds, so that it is not added twice. A zeroed one knows of nothing. */
struct dfp_held {
    struct dfp_map sources, notices;
    struct dfp_map processes, threads, scopes; /* only where pieces are joined */
    struct dfp_map live_blocks; /* by serial, one more than the row: those that the latest piece left live */
};

/* Appends everything but the capture and the metadata. `series` gives the target's series for each of the
 * source's. With `serials` (by scope), the two are pieces of one capture, and a process, thread or scope that
 * is already held takes the source's row instead of a new one. */
void dfp_profile_append(struct dfp_profile *target, struct dfp_held *held, const struct dfp_profile *source,
                        const uint32_t *series, const uint64_t *serials);
void dfp_held_free(struct dfp_held *held);

/* Adds to every time. The sum wraps, so that a shift back in time can be undone by a later one. */
void dfp_profile_shift(struct dfp_profile *profile, uint64_t by_ns);
/* In place, unlike qsort, and in time that grows with the samples alone. */
void dfp_series_sort(struct dfp_series *series);
