#include "load/window.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>

#define DAY_NS (86400 * (int64_t)DFP_SECOND)
#define SAME_CLOCK_NS ((int64_t)DFP_MS) /* captures on one machine measure one step a little differently */

struct resolver {
    const struct dfp_window_request *request;
    const dfp_clock_spans *spans;
    struct dfp_window steady, wall; /* the ends of all the spans */
    struct dfp_error *err;
};

static int parse_one(const char *option, const char *text, struct dfp_written_time *time,
                     struct dfp_error *err)
{
    if (dfp_parse_time(text, time))
        return 0;
    return dfp_fail(err, -EINVAL, NULL,
                    "%s takes a duration such as 200ms or 1.5s, a time of day such as 14:02:10, or an ISO "
                    "8601 time such as 2026-03-01T14:02:10Z, not '%s'",
                    option, text);
}

int dfp_window_parse(const struct dfp_window_options *options, struct dfp_window_request *request,
                     struct dfp_error *err)
{
    *request = (struct dfp_window_request){.text = *options};
    if (options->last && (!dfp_parse_duration(options->last, &request->last_ns) || !request->last_ns))
        return dfp_fail(err, -EINVAL, NULL, "--last takes a duration such as 30s or 5m, not '%s'",
                        options->last);
    if (options->last && options->from)
        return dfp_fail(err, -EINVAL, "give --last alone, or with --to",
                        "--last and --from both say where to begin");
    int rc = parse_one("--from", options->from, &request->from, err);
    return rc < 0 ? rc : parse_one("--to", options->to, &request->to, err);
}

/* ---- The wall clock against the spans ---- */

/* The steady times at which the wall clock was inside a range; from_ns > to_ns when it never was. */
static struct dfp_window to_steady(const struct resolver *r, struct dfp_window wall)
{
    struct dfp_window steady = {INT64_MAX, INT64_MIN};

    dfp_each (span, r->spans) {
        int64_t from_ns = DFP_MAX(wall.from_ns, span->from_ns + span->ahead_ns),
                to_ns = DFP_MIN(wall.to_ns, span->to_ns + span->ahead_ns);
        if (from_ns < to_ns) {
            steady.from_ns = DFP_MIN(steady.from_ns, from_ns - span->ahead_ns);
            steady.to_ns = DFP_MAX(steady.to_ns, to_ns - span->ahead_ns);
        }
    }
    return steady;
}

static bool was_recorded(const struct resolver *r, struct dfp_window wall)
{
    struct dfp_window steady = to_steady(r, wall);
    return steady.from_ns < steady.to_ns;
}

/* Whether the wall clock was set back across this reading. */
static bool came_twice(const struct resolver *r, int64_t unix_ns)
{
    struct dfp_window steady = to_steady(r, (struct dfp_window){unix_ns, unix_ns + 1});
    return steady.from_ns < steady.to_ns && steady.to_ns - steady.from_ns > SAME_CLOCK_NS;
}

/* ---- Refusals, which all give the range that there is ---- */

/* Takes `what`. */
static int refuse(const struct resolver *r, int code, const char *remedy, char *what)
{
    dfp_fail(r->err, code, remedy, "%s; the profile covers %s to %s (the time zone is %s)", what,
             dfp_instant_text(r->wall.from_ns).text, dfp_instant_text(r->wall.to_ns).text,
             dfp_zone_text(r->wall.from_ns).text);
    free(what);
    return code;
}

static int refuse_outside(const struct resolver *r)
{
    const struct dfp_window_options *text = &r->request->text;
    bool both = r->request->from.kind > DFP_TIME_OFFSET && r->request->to.kind > DFP_TIME_OFFSET;

    return refuse(r, -ENOENT, NULL,
                  both ? dfp_format("nothing was recorded from %s to %s", text->from, text->to)
                       : dfp_format("nothing was recorded at %s",
                                    r->request->from.kind > DFP_TIME_OFFSET ? text->from : text->to));
}

static int refuse_order(const struct resolver *r)
{
    return refuse(r, -EINVAL, NULL, dfp_format("--from must be earlier than --to"));
}

/* ---- Choosing among the days ---- */

/* The ranges that the request can stand for, and in which something was recorded. */
struct matches {
    struct dfp_window first[2];
    uint32_t count;
};

static void offer(const struct resolver *r, struct matches *matches, struct dfp_window wall)
{
    if (matches->count < DFP_COUNT(matches->first) && was_recorded(r, wall))
        matches->first[matches->count++] = wall;
}

/* One end alone must lie in the capture, as nearly as it was written: 14:02 will do for a start at 14:02:30.
 */
static struct matches match_one_end(const struct resolver *r, const struct dfp_written_time *time,
                                    bool is_start)
{
    dfp_instants instants = dfp_instants_of(time, r->wall.from_ns, r->wall.to_ns);
    struct matches matches = {0};

    dfp_each (at_ns, &instants)
        offer(r, &matches,
              is_start ? (struct dfp_window){*at_ns, *at_ns + time->precision_ns}
                       : (struct dfp_window){*at_ns - time->precision_ns, *at_ns});
    dfp_array_free(&instants);
    return matches;
}

/* A range may cross midnight. One of over half a day with an end outside the capture is taken for a mistake
 * in the order, unless it has a date. */
static bool is_plausible(const struct resolver *r, struct dfp_window wall)
{
    int dated = (r->request->from.kind == DFP_TIME_DATED) + (r->request->to.kind == DFP_TIME_DATED);
    int64_t length_ns = wall.to_ns - wall.from_ns;
    bool within_a_day = dfp_clock_reading_s(&r->request->from) < dfp_clock_reading_s(&r->request->to);

    return dated == 2 || length_ns <= DAY_NS / 2 ||
           (length_ns < DAY_NS &&
            (within_a_day || (wall.from_ns >= r->wall.from_ns && wall.to_ns <= r->wall.to_ns)));
}

/* Each start goes with the first end after it. */
static struct matches match_both_ends(const struct resolver *r, bool *in_order)
{
    dfp_instants starts = dfp_instants_of(&r->request->from, r->wall.from_ns, r->wall.to_ns);
    dfp_instants ends = dfp_instants_of(&r->request->to, r->wall.from_ns, r->wall.to_ns);
    struct matches matches = {0};
    uint32_t end = 0;

    *in_order = !starts.len || !ends.len;
    dfp_each (start_ns, &starts) {
        while (end < ends.len && ends.items[end] <= *start_ns)
            end++;
        if (end < ends.len && is_plausible(r, (struct dfp_window){*start_ns, ends.items[end]})) {
            *in_order = true;
            offer(r, &matches, (struct dfp_window){*start_ns, ends.items[end]});
        }
    }
    dfp_array_free(&starts);
    dfp_array_free(&ends);
    return matches;
}

/* Sets the ends that were given by the wall clock, in both windows. */
static int resolve_clock_times(const struct resolver *r, struct dfp_window *window, struct dfp_window *wall)
{
    const struct dfp_window_request *request = r->request;
    bool has_start = request->from.kind > DFP_TIME_OFFSET, has_end = request->to.kind > DFP_TIME_OFFSET,
         in_order = true;

    if (!has_start && !has_end)
        return 0;
    struct matches matches = has_start && has_end
                                 ? match_both_ends(r, &in_order)
                                 : match_one_end(r, has_start ? &request->from : &request->to, has_start);
    struct dfp_window *found = matches.first;
    if (!matches.count)
        return in_order ? refuse_outside(r) : refuse_order(r);
    if (matches.count > 1)
        return refuse(r, -EINVAL, "write it in full, with its date and zone",
                      dfp_format("%s is ambiguous: it may be %s or %s",
                                 has_start ? request->text.from : request->text.to,
                                 dfp_instant_text(has_start ? found[0].from_ns : found[0].to_ns).text,
                                 dfp_instant_text(has_start ? found[1].from_ns : found[1].to_ns).text));
    bool start_twice = has_start && came_twice(r, found->from_ns);
    if (start_twice || (has_end && came_twice(r, found->to_ns - 1)))
        return refuse(r, -EINVAL, "count from the start, as in --from 90s, or use --last",
                      dfp_format("%s is ambiguous: the clock was set back, and read so twice",
                                 start_twice ? request->text.from : request->text.to));
    struct dfp_window steady = to_steady(r, *found);
    *window = (struct dfp_window){has_start ? steady.from_ns : window->from_ns,
                                  has_end ? steady.to_ns : window->to_ns};
    *wall =
        (struct dfp_window){has_start ? found->from_ns : wall->from_ns, has_end ? found->to_ns : wall->to_ns};
    return 0;
}

/* ---- The window ---- */

static int by_start(const void *a, const void *b)
{
    return DFP_ORDER(((const struct dfp_clock_span *)a)->from_ns,
                     ((const struct dfp_clock_span *)b)->from_ns);
}

/* Says what is shown, and whether the clock jumped or recording paused in it. False when it holds nothing. */
static bool describe(const struct resolver *r, struct dfp_window window, int64_t asked_ns,
                     dfp_warning_array *warnings)
{
    dfp_clock_spans shown = {0};
    int64_t recorded_ns = 0, reached_ns = 0, end_unix_ns = 0, jump_ns = 0;

    dfp_each (span, r->spans)
        if (span->from_ns < window.to_ns && span->to_ns > window.from_ns)
            dfp_push(&shown, (struct dfp_clock_span){DFP_MAX(span->from_ns, window.from_ns),
                                                     DFP_MIN(span->to_ns, window.to_ns), span->ahead_ns});
    if (!shown.len)
        return false;
    dfp_sort(&shown, by_start);
    dfp_each (span, &shown) {
        recorded_ns += DFP_MAX(span->to_ns - DFP_MAX(span->from_ns, reached_ns), 0);
        end_unix_ns = span->to_ns >= reached_ns ? span->to_ns + span->ahead_ns : end_unix_ns;
        reached_ns = DFP_MAX(reached_ns, span->to_ns);
        jump_ns = DFP_MAX(jump_ns, llabs(span->ahead_ns - shown.items[0].ahead_ns));
    }
    int64_t start_unix_ns = shown.items[0].from_ns + shown.items[0].ahead_ns;
    dfp_push(warnings,
             dfp_format("showing %s to %s (the time zone is %s)", dfp_instant_text(start_unix_ns).text,
                        dfp_instant_text(end_unix_ns).text, dfp_zone_text(start_unix_ns).text));
    if (jump_ns > SAME_CLOCK_NS)
        dfp_push(warnings, dfp_format("the clock was set, or the machine suspended, in that time: times of "
                                      "day jump by %s, and durations do not",
                                      dfp_duration_text((double)jump_ns).text));
    asked_ns = DFP_MAX(asked_ns, reached_ns - shown.items[0].from_ns);
    if (recorded_ns < asked_ns - SAME_CLOCK_NS)
        dfp_push(warnings,
                 dfp_format("only %s of the %s asked for was recorded; the profile covers %s to %s",
                            dfp_duration_text((double)recorded_ns).text,
                            dfp_duration_text((double)asked_ns).text, dfp_instant_text(r->wall.from_ns).text,
                            dfp_instant_text(r->wall.to_ns).text));
    dfp_array_free(&shown);
    return true;
}

static struct resolver make_resolver(const struct dfp_window_request *request, const dfp_clock_spans *spans,
                                     struct dfp_error *err)
{
    struct resolver r = {request, spans, {INT64_MAX, INT64_MIN}, {INT64_MAX, INT64_MIN}, err};

    dfp_each (span, spans) {
        r.steady = (struct dfp_window){DFP_MIN(r.steady.from_ns, span->from_ns),
                                       DFP_MAX(r.steady.to_ns, span->to_ns)};
        r.wall = (struct dfp_window){DFP_MIN(r.wall.from_ns, span->from_ns + span->ahead_ns),
                                     DFP_MAX(r.wall.to_ns, span->to_ns + span->ahead_ns)};
    }
    return r;
}

static int64_t after(int64_t origin_ns, uint64_t offset_ns)
{
    return dfp_add_saturating(origin_ns, (int64_t)DFP_MIN(offset_ns, INT64_MAX));
}

int dfp_window_resolve(const struct dfp_window_request *request, const dfp_clock_spans *spans,
                       int64_t origin_ns, struct dfp_window *window, dfp_warning_array *warnings,
                       struct dfp_error *err)
{
    const struct resolver r = make_resolver(request, spans, err);
    struct dfp_window wall = {INT64_MIN, INT64_MAX};
    int64_t last_ns = after(0, request->last_ns);

    *window =
        (struct dfp_window){request->from.offset_ns ? after(origin_ns, request->from.offset_ns) : INT64_MIN,
                            request->to.offset_ns ? after(origin_ns, request->to.offset_ns) : INT64_MAX};
    if (!dfp_window_uses_clock(request))
        return 0;
    if (!spans->len)
        return dfp_fail(err, -EINVAL, "count from its start, as in --from 1.5s",
                        "this profile does not say when it was recorded");
    int rc = resolve_clock_times(&r, window, &wall);
    if (rc < 0)
        return rc;
    if (last_ns)
        window->from_ns = DFP_MIN(window->to_ns, r.steady.to_ns) - last_ns;
    if (window->from_ns >= window->to_ns)
        return refuse_order(&r);
    int64_t asked_ns =
        wall.from_ns > INT64_MIN && wall.to_ns < INT64_MAX ? wall.to_ns - wall.from_ns : last_ns;
    return describe(&r, *window, asked_ns, warnings)
               ? 0
               : refuse(&r, -ENOENT, NULL, dfp_format("nothing was recorded in that time"));
}
