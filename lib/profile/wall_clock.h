/* Times of day. A profile's times come from a steady clock, which neither jumps when the wall clock is set
 * nor runs during a suspend. Adding start_unix_ns to one gives a *steady time*, by which captures are laid
 * side by side. The metadata "clock_steps" says how far the wall clock was ahead of that, and from when. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

#define DFP_META_CLOCK_STEPS "clock_steps"

/* A stretch of steady time, in which the wall clock did not jump. */
struct dfp_clock_span {
    int64_t from_ns, to_ns, ahead_ns;
};

typedef DFP_ARRAY(struct dfp_clock_span) dfp_clock_spans;

/* DFP_UNMEASURED when the profile has no start time, or this one is centuries after it. */
int64_t dfp_steady_ns(const struct dfp_profile *profile, uint64_t time_ns);
/* What the wall clock read at this time of the profile, or DFP_UNMEASURED. */
int64_t dfp_unix_ns_at(const struct dfp_profile *profile, uint64_t time_ns);

/* Appends the spans between two steady times. `steps` is the metadata's value, or NULL. */
void dfp_add_clock_spans(dfp_clock_spans *spans, const char *steps, int64_t from_ns, int64_t to_ns);
/* Appends those that a profile covers; none when it has no start time. */
void dfp_add_profile_spans(dfp_clock_spans *spans, const struct dfp_profile *profile);
/* Sorts the spans, and makes them a profile's clock. */
void dfp_set_clock_spans(struct dfp_profile *profile, dfp_clock_spans *spans);

/* ISO 8601 in the local time zone, as --from takes it: "2026-03-01T14:02:10.123+01:00". "-" if unmeasured. */
struct dfp_short_text dfp_instant_text(int64_t unix_ns);
/* The local time zone at that instant: "CET", or "+04" where it has no name. */
struct dfp_short_text dfp_zone_text(int64_t unix_ns);
