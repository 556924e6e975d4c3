#include "analysis/findings/quality.h"

#include "analysis/calls/runtimes.h"
#include "analysis/ranks/ranks.h"
#include "analysis/scopes/rollup.h"
#include "base/clock.h"
#include "base/memory.h"

#include <string.h>

enum { NOTICES_SAID = 5, LEAST_UNSAMPLED_MS = 5 };

const char *dfp_waits_note(const struct dfp_profile *p)
{
    const char *level = dfp_profile_meta(p, "waits", false);

    if (!level)
        return NULL;
    const char *wakeups = dfp_profile_meta(p, "wakeups", false);
    if (!strcmp(level, "privileged") && wakeups && strcmp(wakeups, "yes") != 0)
        return "Waits come from context switches, with privilege but no tracepoints: each has its stack, and "
               "the "
               "delay between a wake-up and getting a CPU counts as blocked.";
    if (!strcmp(level, "privileged"))
        return "Waits come from context switches, with privilege: each has its stack.";
    if (!strcmp(level, "polled"))
        return "Waits are estimates, from thread CPU clocks and polled stacks.";
    return "Waits come from context switches, without privilege: the delay between a wake-up and getting a "
           "CPU counts as blocked.";
}

bool dfp_rate_was_too_high(const struct dfp_profile *p)
{
    return p->capture.stats[DFP_STAT_LOST_SAMPLES] > 0 || p->capture.stats[DFP_STAT_THROTTLES] > 0;
}

/* The collector's counts cannot be filtered, so under a filter a sentence about them starts with this. */
static const char *whole_capture_lead(const struct dfp_profile *p)
{
    return p->narrowed ? "In the whole capture, " : "";
}

static void say_share(struct dfp_findings *warnings, const char *kind, double share, double bad_share,
                      const char *what, const char *remedy)
{
    if (share >= bad_share)
        dfp_say(dfp_add_warning(warnings, kind, remedy), "%s of the samples %s.",
                dfp_percent_text(share).text, what);
}

/* The collector's own notice starts with the counter's name, and gives the cause. */
static bool has_notice_on(const struct dfp_profile *p, const char *counter)
{
    dfp_each (notice, &p->notices)
        if (!strncmp(dfp_text(p, notice->text), counter, strlen(counter)))
            return true;
    return false;
}

static const char *truncation_remedy(const struct dfp_profile *p)
{
    const int64_t *stats = p->capture.stats;

    if (p->capture.sampler == DFP_SAMPLER_IMPORTED)
        return NULL;
    if (stats[DFP_STAT_CUT_BY_COPY] < stats[DFP_STAT_CUT_BY_CODE])
        return "They run through code without unwind data: build it with -fasynchronous-unwind-tables, or "
               "with frame pointers.";
    if (dfp_profile_meta(p, "stack_bytes_wanted", false))
        return "They are deeper than the copied stack, which the limit on locked memory kept small: raise "
               "'ulimit -l'.";
    /* Larger copies would lose more samples. */
    if (stats[DFP_STAT_LOST_SAMPLES] > 0)
        return "They are deeper than the copied stack. Stop the loss of samples first, with a lower --rate.";
    return "They are deeper than the copied stack: record with a larger --stack-size, up to 65528.";
}

static const char *loss_remedy(const struct dfp_profile *p)
{
    return p->capture.stats[DFP_STAT_CUT_BY_COPY] > 0
               ? "Record at a lower --rate. In a busy container, give it CAP_SYS_NICE."
               : "Record at a lower --rate, or with a smaller --stack-size. In a busy container, give it "
                 "CAP_SYS_NICE.";
}

/* A runtime that generates code has flags of its own for both faults. */
static void check_stacks(struct dfp_findings *warnings, const struct dfp_profile *p,
                         const struct dfp_sample_totals *sums)
{
    struct dfp_generated_code generated = dfp_generated_code_of(p);
    double truncated = dfp_share(sums->truncated, sums->total),
           unresolved = dfp_share(sums->unresolved, sums->total);
    bool cut_by_runtime = generated.cut_share > truncated / 2 && generated.runtime.unwinding_remedy;

    say_share(warnings, "truncated", truncated, 0.05,
              "have truncated stacks, so their outer callers are undercounted",
              cut_by_runtime ? generated.runtime.unwinding_remedy : truncation_remedy(p));
    if (generated.unnamed_share > unresolved / 2)
        say_share(warnings, "unresolved", generated.unnamed_share, 0.05,
                  "run through generated code that has no names", generated.runtime.naming_remedy);
    else
        say_share(warnings, "unresolved", unresolved, 0.05, "are in functions that have no name",
                  "'dfprof libs' says which files lack symbols, and how to get them.");
}

static void check_samples(struct dfp_findings *warnings, const struct dfp_profile *p,
                          const struct dfp_sample_totals *sums)
{
    int64_t lost = p->capture.stats[DFP_STAT_LOST_SAMPLES];
    const char *lost_remedy = loss_remedy(p);

    if (p->paths.len > 1) {
        say_share(warnings, "ambiguous", dfp_share(sums->ambiguous, sums->total), 0.05,
                  "are ambiguous: more than one operation could own them",
                  "Call df_scope_enter on the threads that work for an operation.");
        say_share(
            warnings, "unattributed", dfp_share(sums->unattributed, sums->total), 0.10,
            "are unattributed: they are outside every operation",
            "The (unattributed) row has their stacks; mark that work, or enter a scope on its threads.");
    }
    /* What was lost cannot be filtered, so after a filter it has no share. */
    if (lost > 0 && p->narrowed)
        dfp_say(dfp_add_warning(warnings, "lost", lost_remedy), "The whole capture lost %s.",
                dfp_counted(lost, "sample").text);
    else if (lost > 0)
        say_share(warnings, "lost", (double)lost / ((double)sums->total + (double)lost), 0.01,
                  "were lost, so busy stretches are undercounted", lost_remedy);
    check_stacks(warnings, p, sums);
}

static void check_unsampled(struct dfp_findings *warnings, const struct dfp_profile *p)
{
    const int64_t *stats = p->capture.stats;
    const char *kernel_samples = dfp_profile_meta(p, "kernel_samples", false);
    double cpu_ns =
        (double)DFP_MAX(stats[DFP_STAT_USER_NS], 0) + (double)DFP_MAX(stats[DFP_STAT_SYSTEM_NS], 0);
    double unsampled_ns = (double)stats[DFP_STAT_UNSAMPLED_NS];
    bool kernel = !(kernel_samples && !strcmp(kernel_samples, "yes")) &&
                  p->capture.sampler == DFP_SAMPLER_PERF &&
                  (double)stats[DFP_STAT_SYSTEM_NS] * 2 >= unsampled_ns;

    if (cpu_ns <= 0 || unsampled_ns < fmax(cpu_ns * 0.10, LEAST_UNSAMPLED_MS * (double)DFP_MS) ||
        p->capture.sampler == DFP_SAMPLER_NONE)
        return;
    const char *remedy =
        kernel ? "Record as root, or with kernel.perf_event_paranoid at 1, to sample the kernel."
        : dfp_rate_was_too_high(p)
            ? NULL
            : "Threads and processes that run for less than a period get none: raise --rate.";
    dfp_say(dfp_add_warning(warnings, "unsampled", remedy), "%s%s of CPU time (%s) got no samples%s; %s.",
            whole_capture_lead(p), dfp_duration_text(unsampled_ns).text,
            dfp_percent_text(DFP_MIN(unsampled_ns / cpu_ns, 1)).text, kernel ? ", mostly in the kernel" : "",
            p->narrowed ? "how much of it is in this selection is not known" : "shares are of the rest");
}

/* The kernel counts it in ticks of 10 ms, so a little says nothing. */
double dfp_much_stolen(const struct dfp_capture *capture)
{
    int64_t stolen_ns = capture->stats[DFP_STAT_MACHINE_STOLEN_NS];
    double share = DFP_MIN(dfp_share(stolen_ns, capture->stats[DFP_STAT_MACHINE_BUSY_NS]), 1);

    return stolen_ns >= 100 * (int64_t)DFP_MS && share >= 0.10 ? share : 0;
}

static void check_stolen(struct dfp_findings *warnings, const struct dfp_profile *p)
{
    double share = dfp_much_stolen(&p->capture);

    if (share > 0)
        dfp_say(dfp_add_warning(warnings, "stolen",
                                "Record again when this virtual machine's host is less busy."),
                "A hypervisor took %s of the time in which this machine's CPUs had work%s, so times are too "
                "long.",
                dfp_percent_text(share).text, p->narrowed ? " during the whole capture" : "");
}

static void check_counts(struct dfp_findings *warnings, const struct dfp_profile *p,
                         const struct dfp_scope_totals *scopes)
{
    const int64_t *stats = p->capture.stats;
    bool probed = stats[DFP_STAT_PROBE_HITS] > 0; /* then the user may have no markers to change */
    const struct {
        const char *kind;
        int64_t count;
        bool of_selection;
        const char *noun, *what, *remedy;
    } checks[] = {
        {"dropped_scopes", stats[DFP_STAT_DROPPED_SCOPES], false, "scope",
         probed ? "could not be timed, so calls and times are undercounted"
                : "did not fit the buffers, so calls and times are undercounted",
         probed ? "The notices say why." : "Mark fewer, larger pieces of work."},
        {"unclosed", scopes->unclosed, true, "scope", "never ended; percentiles leave such calls out",
         probed ? "A probed call ends so when an error, an exception or the end of the capture cuts it short."
                : "End each scope on every path, or use DF_OPERATION and DF_PHASE."},
        {"crossed", scopes->crossed, true, "operation",
         "overlapped another on the same thread without nesting",
         "Begin them with DF_SCOPE_DETACHED, and mark each one's turns with df_scope_enter."},
        {"invalid_markers", stats[DFP_STAT_INVALID_MARKERS], false, "marker",
         "had a stale, repeated or unknown handle, and changed nothing", "End each scope once."},
        {"lost_markers", stats[DFP_STAT_LOST_MARKERS], false, "marker",
         "did not fit the buffers, so some tags, counters, results or enters are missing",
         "Mark less often."},
        {"lost_switches", stats[DFP_STAT_LOST_SWITCHES], false, "context-switch record",
         "did not fit the buffers, so waits are approximate", NULL},
        {"throttled", stats[DFP_STAT_THROTTLES], false, "pause",
         "in sampling, forced by the kernel, left gaps", "Record at a lower --rate."},
    };

    for (size_t i = 0; i < DFP_COUNT(checks); i++)
        if (checks[i].count > 0)
            dfp_say(dfp_add_warning(warnings, checks[i].kind, checks[i].remedy), "%s%s %s.",
                    checks[i].of_selection ? "" : whole_capture_lead(p),
                    dfp_counted(checks[i].count, checks[i].noun).text, checks[i].what);
}

/* That has a warning of its own. */
static bool is_about_missing_ranks(const struct dfp_profile *p, const char *notice)
{
    const char *ranks = dfp_missing_ranks(p);
    return ranks && !strncmp(notice, "missing ", strlen("missing ")) &&
           !strcmp(notice + strlen("missing "), ranks);
}

static void repeat_notices(struct dfp_findings *warnings, const struct dfp_profile *p)
{
    for (uint32_t i = 0; i < DFP_MIN(p->notices.len, NOTICES_SAID); i++) {
        const struct dfp_notice *notice = &p->notices.items[i];
        if (is_about_missing_ranks(p, dfp_text(p, notice->text)))
            continue;
        struct dfp_finding *note = dfp_add_note(warnings, "notice", NULL);
        if (notice->end_ns > notice->start_ns)
            dfp_say(note, "From %s to %s: ", dfp_duration_text((double)notice->start_ns).text,
                    dfp_duration_text((double)notice->end_ns).text);
        dfp_say(note, "%s", dfp_text(p, notice->text));
    }
    if (p->notices.len > NOTICES_SAID)
        dfp_say(dfp_add_note(warnings, "notice", "'dfprof info' lists them all."), "The capture left %s.",
                dfp_counted(p->notices.len - NOTICES_SAID, "more notice").text);
}

void dfp_check_quality(struct dfp_findings *warnings, const struct dfp_profile *p,
                       const struct dfp_totals *totals)
{
    if (!p->capture.complete)
        dfp_say(
            dfp_add_warning(warnings, "incomplete", "If it is still being recorded, open it again later."),
            "The profile is incomplete: it holds only the start of the capture.");
    if (dfp_missing_ranks(p))
        dfp_say(dfp_add_warning(warnings, "missing_ranks", NULL),
                "The run is missing %s, so its totals are too low and its balance may be wrong.",
                dfp_missing_ranks(p));
    check_samples(warnings, p, &totals->samples);
    check_unsampled(warnings, p);
    check_stolen(warnings, p);
    check_counts(warnings, p, &totals->scopes);
    if (p->capture.stats[DFP_STAT_SUMMED_SCOPES] > 0)
        dfp_say(
            dfp_add_note(warnings, "summed_scopes", "To keep every call, mark fewer, larger pieces of work."),
            "%s%s came faster than the collector could read, so their detail was left out. Counts, totals "
            "and percentiles include them; timelines and the slowest calls do not%s.",
            whole_capture_lead(p), dfp_counted(p->capture.stats[DFP_STAT_SUMMED_SCOPES], "scope").text,
            p->narrowed ? ", and a filter by tag or result may miss them" : "");
    repeat_notices(warnings, p);
    dfp_each (series, &p->series)
        if (series->flags & DFP_SERIES_MISSING && !has_notice_on(p, dfp_text(p, series->name)))
            dfp_say(dfp_add_note(warnings, "missing_counter", NULL),
                    "The counter %s is missing: the machine could not count it.", dfp_text(p, series->name));
    if (!dfp_has_all_samples(p) && p->scopes.len > 1)
        dfp_say(dfp_add_note(warnings, "filtered", NULL),
                "The filter narrows the samples; scopes keep their whole durations.");
}
