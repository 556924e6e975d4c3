#include "profile/wall_clock.h"

#include "base/clock.h"
#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

/* The year 2116. Sums of two such times, of either sign, cannot overflow. */
#define LATEST_NS ((INT64_C(1) << 62) - 1)

int64_t dfp_steady_ns(const struct dfp_profile *profile, uint64_t time_ns)
{
    int64_t start_ns = profile->capture.start_unix_ns;

    if (start_ns < 0 || start_ns > LATEST_NS || time_ns > (uint64_t)(LATEST_NS - start_ns))
        return DFP_UNMEASURED;
    return start_ns + (int64_t)time_ns;
}

/* Reads "STEADY:AHEAD". The list ends at whatever is not that. */
static bool next_step(const char **text, int64_t *at_ns, int64_t *ahead_ns)
{
    char *end;

    if (!*text)
        return false;
    *at_ns = strtoll(*text, &end, 10);
    if (end == *text || *end != ':')
        return false;
    *ahead_ns = strtoll(end + 1, &end, 10);
    *text = end;
    return *ahead_ns >= -LATEST_NS && *ahead_ns <= LATEST_NS;
}

void dfp_add_clock_spans(dfp_clock_spans *spans, const char *steps, int64_t from_ns, int64_t to_ns)
{
    struct dfp_clock_span span = {from_ns, to_ns, 0};

    if (from_ns < 0 || to_ns < from_ns)
        return;
    for (int64_t at_ns, ahead_ns; next_step(&steps, &at_ns, &ahead_ns) && at_ns <= to_ns;
         span.ahead_ns = ahead_ns) {
        if (at_ns > span.from_ns) {
            dfp_push(spans, (struct dfp_clock_span){span.from_ns, at_ns, span.ahead_ns});
            span.from_ns = at_ns;
        }
    }
    dfp_push(spans, span);
}

void dfp_add_profile_spans(dfp_clock_spans *spans, const struct dfp_profile *p)
{
    dfp_add_clock_spans(spans, dfp_profile_meta(p, DFP_META_CLOCK_STEPS, false),
                        dfp_steady_ns(p, p->capture.from_ns), dfp_steady_ns(p, p->capture.to_ns));
}

int64_t dfp_unix_ns_at(const struct dfp_profile *profile, uint64_t time_ns)
{
    const char *steps = dfp_profile_meta(profile, DFP_META_CLOCK_STEPS, false);
    int64_t steady_ns = dfp_steady_ns(profile, time_ns), unix_ns = steady_ns;

    for (int64_t at_ns, ahead_ns;
         steady_ns >= 0 && next_step(&steps, &at_ns, &ahead_ns) && at_ns <= steady_ns;)
        unix_ns = steady_ns + ahead_ns;
    return DFP_MAX(unix_ns, DFP_UNMEASURED);
}

static int by_start(const void *a, const void *b)
{
    return DFP_ORDER(((const struct dfp_clock_span *)a)->from_ns,
                     ((const struct dfp_clock_span *)b)->from_ns);
}

void dfp_set_clock_spans(struct dfp_profile *profile, dfp_clock_spans *spans)
{
    struct dfp_buffer steps = {0};
    int64_t ahead_ns = 0;

    dfp_sort(spans, by_start);
    dfp_each (span, spans) {
        if (span->ahead_ns != ahead_ns)
            dfp_buffer_printf(&steps, "%s%" PRId64 ":%" PRId64, steps.len ? " " : "", span->from_ns,
                              span->ahead_ns);
        ahead_ns = span->ahead_ns;
    }
    dfp_profile_set_meta(profile, DFP_META_CLOCK_STEPS, dfp_buffer_text(&steps), false);
    dfp_buffer_free(&steps);
}

static struct tm local_time(int64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / (int64_t)DFP_SECOND);
    struct tm local = {0};

    localtime_r(&seconds, &local);
    return local;
}

struct dfp_short_text dfp_instant_text(int64_t unix_ns)
{
    struct dfp_short_text out = {"-"};
    struct tm local = local_time(unix_ns);
    char date[20], zone[8];

    if (unix_ns >= 0 && strftime(date, sizeof date, "%FT%T", &local) &&
        strftime(zone, sizeof zone, "%z", &local))
        snprintf(out.text, sizeof out.text, "%s.%03u%.3s:%.2s", date,
                 (unsigned)((uint64_t)unix_ns / DFP_MS % 1000), zone, zone + 3);
    return out;
}

struct dfp_short_text dfp_zone_text(int64_t unix_ns)
{
    struct dfp_short_text out = {""};
    struct tm local = local_time(unix_ns);

    strftime(out.text, sizeof out.text, "%Z", &local);
    return out;
}
