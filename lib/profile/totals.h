/* The headline figures of a finished profile, as `dfprof info` shows them. */
#pragma once

#include "base/error.h"
#include "profile/series.h"

/* Sums of weights. attributed + ambiguous + unattributed = total. */
struct dfp_sample_totals {
    int64_t total, attributed, ambiguous, unattributed, inherited, unresolved, truncated, kernel;
};

/* Calls, so a summary counts for all that it stands for. `total` includes the implicit operations. */
struct dfp_scope_totals {
    int64_t total, operations, implicit, unclosed, crossed;
};

struct dfp_totals {
    const struct dfp_series *series; /* what `samples` sums: dfp_counted_series() */
    struct dfp_sample_totals samples;
    struct dfp_scope_totals scopes;
    uint32_t processes, threads; /* an exec makes new rows, but neither of these */
    double effective_hz; /* samples for each second of CPU time that could be sampled; else negative */
};

/* The series that counts samples, whatever --weight says. For a foreign file, its default series. NULL for a
 * capture of markers only. */
const struct dfp_series *dfp_counted_series(const struct dfp_profile *profile);
struct dfp_sample_totals dfp_series_totals(const struct dfp_series *series);
struct dfp_totals dfp_profile_totals(const struct dfp_profile *profile);

/* Whether a row of processes is a later program of the same process. */
bool dfp_follows_exec(const struct dfp_profile *profile, const struct dfp_process *process);
/* Its name; or among several processes, which may share that, its command line without the program's folder.
 * NULL when it has neither. */
const char *dfp_process_label(const struct dfp_profile *profile, uint32_t process);

/* "none", "perf", "timer" or "imported". */
const char *dfp_sampler_name(uint32_t sampler);

/* Refuses a profile whose weights, durations or calls would overflow a sum, so that no view needs to check.
 * It need not be finished. */
int dfp_profile_check_sums(const struct dfp_profile *profile, struct dfp_error *err);
