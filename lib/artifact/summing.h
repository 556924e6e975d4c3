/* Sums samples that differ only in their time, as they are read, so that a long capture takes less memory.
 * Samples stay apart wherever their times decide an attribution or a call's ledger. */
#pragma once

#include "profile/series.h"

enum { DFP_SUMMED_AT_ONCE = 256 };

struct dfp_summer {
    struct dfp_summed_row *recent; /* by hash; a newer row displaces an older one */
    size_t count;
    uint64_t crossed_to_ns; /* the latest end of a crossed operation so far; the reader keeps it */
};

void dfp_summer_init(struct dfp_summer *summer, size_t file_bytes);
void dfp_summer_deinit(struct dfp_summer *summer);

/* With waits, a sample's time tells whether its thread held a lock. */
static inline bool dfp_may_sum(const struct dfp_profile *profile, const struct dfp_series *series)
{
    return !(series->flags & (DFP_SERIES_INTERVAL | DFP_SERIES_COUNTER)) &&
           !dfp_series_of(profile, DFP_WEIGHT_BLOCKED);
}

/* Sums the series' samples from `first` on, at most DFP_SUMMED_AT_ONCE of them, into those before `first`. A
 * sum has the time of its first sample. Every scope that had ended by these samples' time must have its row.
 */
void dfp_sum_samples(struct dfp_summer *summer, const struct dfp_profile *profile, struct dfp_series *series,
                     uint32_t first);
