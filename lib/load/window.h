/* From --from, --to and --last to a window of steady time, as profile/wall_clock.h defines that. */
#pragma once

#include "base/error.h"
#include "load/time_text.h"
#include "load/warnings.h"
#include "profile/wall_clock.h"

/* As the user wrote them; NULL when not given. */
struct dfp_window_options {
    const char *from, *to, *last;
};

struct dfp_window_request {
    struct dfp_window_options text;
    struct dfp_written_time from, to;
    uint64_t last_ns;
};

int dfp_window_parse(const struct dfp_window_options *options, struct dfp_window_request *request,
                     struct dfp_error *err);

static inline bool dfp_window_is_set(const struct dfp_window_options *options)
{
    return options->from || options->to || options->last;
}

/* Whether it counts from anything but the start of the capture. */
static inline bool dfp_window_uses_clock(const struct dfp_window_request *request)
{
    return request->last_ns || request->from.kind > DFP_TIME_OFFSET || request->to.kind > DFP_TIME_OFFSET;
}

struct dfp_window {
    int64_t from_ns, to_ns; /* an open end is INT64_MIN or INT64_MAX */
};

/* `spans` are all that was recorded, and offsets count from the steady time `origin_ns`. It states a window
 * that uses the clock among the warnings. A time that is ambiguous is -EINVAL, and one outside the spans
 * -ENOENT. */
int dfp_window_resolve(const struct dfp_window_request *request, const dfp_clock_spans *spans,
                       int64_t origin_ns, struct dfp_window *window, dfp_warning_array *warnings,
                       struct dfp_error *err);
