/* What a profile holds, and how good the capture was. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "input.h"
#include "profile/totals.h"
#include "table.h"

#include <math.h>
#include <string.h>

enum { LISTED_NOTICES = 20 };

/* ---- JSON ---- */

static json_t *figure(bool known, int64_t value)
{
    return known ? json_integer(value) : json_null();
}

static json_t *stat_json(const struct dfp_profile *p, enum dfp_stat stat)
{
    return figure(p->capture.stats[stat] >= 0, p->capture.stats[stat]);
}

static json_t *samples_json(const struct dfp_profile *p, const struct dfp_totals *totals)
{
    const struct dfp_sample_totals *sums = &totals->samples;

    return json_pack("{sI sI sI sI sI so sI sI ss?}", "total", (json_int_t)sums->total, "attributed",
                     (json_int_t)sums->attributed, "ambiguous", (json_int_t)sums->ambiguous, "unattributed",
                     (json_int_t)sums->unattributed, "inherited", (json_int_t)sums->inherited, "lost",
                     stat_json(p, DFP_STAT_LOST_SAMPLES), "unresolved", (json_int_t)sums->unresolved,
                     "truncated", (json_int_t)sums->truncated, "unit",
                     totals->series ? dfp_text(p, totals->series->unit) : NULL);
}

static json_t *scopes_json(const struct dfp_profile *p, const struct dfp_scope_totals *sums)
{
    return json_pack("{sI sI sI so sI sI so so}", "total", (json_int_t)sums->total, "operations",
                     (json_int_t)sums->operations, "implicit", (json_int_t)sums->implicit, "dropped",
                     stat_json(p, DFP_STAT_DROPPED_SCOPES), "unclosed", (json_int_t)sums->unclosed, "crossed",
                     (json_int_t)sums->crossed, "invalid", stat_json(p, DFP_STAT_INVALID_MARKERS),
                     "lost_events", stat_json(p, DFP_STAT_LOST_MARKERS));
}

static json_t *series_json(const struct dfp_profile *p)
{
    json_t *list = json_array();

    dfp_each (series, &p->series) {
        bool measured = !(series->flags & DFP_SERIES_MISSING);
        json_array_append_new(list, json_pack("{ss ss so so so sb}", "name", dfp_text(p, series->name),
                                              "unit", dfp_text(p, series->unit), "period_ns",
                                              figure(series->period_ns, (int64_t)series->period_ns), "total",
                                              figure(measured, dfp_series_totals(series).total),
                                              "exact_total", figure(series->total >= 0, series->total),
                                              "estimate", (series->flags & DFP_SERIES_ESTIMATE) != 0));
    }
    return list;
}

static json_t *meta_json(const struct dfp_profile *p, bool custom)
{
    json_t *object = json_object();

    dfp_each (meta, &p->meta)
        if (meta->custom == custom)
            json_object_set_new(object, dfp_text(p, meta->key), json_string(dfp_text(p, meta->value)));
    return object;
}

static json_t *notices_json(const struct dfp_profile *p)
{
    json_t *list = json_array();

    dfp_each (notice, &p->notices) {
        bool spans = notice->end_ns > notice->start_ns;
        json_array_append_new(list, json_pack("{ss so so}", "text", dfp_text(p, notice->text), "start_ns",
                                              figure(spans, (int64_t)notice->start_ns), "end_ns",
                                              figure(spans, (int64_t)notice->end_ns)));
    }
    return list;
}

static void print_json(const struct dfp_profile *p, const struct dfp_totals *totals)
{
    const struct dfp_capture *capture = &p->capture;
    json_t *info =
        json_pack("{sb ss}", "complete", capture->complete, "sampler", dfp_sampler_name(capture->sampler));
    json_t *stats = json_object();

    json_object_set_new(info, "sample_hz", figure(capture->sample_hz, capture->sample_hz));
    json_object_set_new(info, "effective_hz",
                        totals->effective_hz < 0 ? json_null()
                                                 : json_real(round(totals->effective_hz * 4) / 4));
    json_object_set_new(info, "cpu",
                        json_pack("{so so so so}", "user_ns", stat_json(p, DFP_STAT_USER_NS), "system_ns",
                                  stat_json(p, DFP_STAT_SYSTEM_NS), "unsampled_ns",
                                  stat_json(p, DFP_STAT_UNSAMPLED_NS), "collector_ns",
                                  stat_json(p, DFP_STAT_COLLECTOR_CPU_NS)));
    json_object_set_new(info, "samples", samples_json(p, totals));
    json_object_set_new(info, "scopes", scopes_json(p, &totals->scopes));
    json_object_set_new(info, "start_unix_ns", figure(capture->start_unix_ns >= 0, capture->start_unix_ns));
    json_object_set_new(
        info, "duration_ns",
        figure(capture->to_ns > capture->from_ns, (int64_t)(capture->to_ns - capture->from_ns)));
    json_object_set_new(info, "processes", json_integer(totals->processes));
    json_object_set_new(info, "threads", json_integer(totals->threads));
    json_object_set_new(info, "filtered", json_boolean(p->narrowed));
    json_object_set_new(info, "series", series_json(p));
    for (enum dfp_stat stat = 0; stat < DFP_STAT_COUNT; stat++)
        json_object_set_new(stats, dfp_stat_names[stat], stat_json(p, stat));
    json_object_set_new(info, "stats", stats);
    json_object_set_new(info, "meta", meta_json(p, false));
    json_object_set_new(info, "custom_meta", meta_json(p, true));
    json_object_set_new(info, "notices", notices_json(p));
    cli_print_json(stdout, info);
    json_decref(info);
}

/* ---- Text: a line is a label and a list of facts ---- */

static void print_line(const char *label, struct dfp_buffer *facts)
{
    char *lead = dfp_format("%-16s ", label);

    if (facts->len)
        cli_print_wrapped(stdout, CLI_BOLD, lead, dfp_buffer_text(facts));
    facts->len = 0;
    free(lead);
}

#define add_fact(facts, format, ...)                                                                         \
    dfp_buffer_printf(facts, "%s" format, (facts)->len ? ", " : "", __VA_ARGS__)

static void add_count(struct dfp_buffer *facts, int64_t count, const char *what)
{
    if (count >= 0)
        add_fact(facts, "%s %s", dfp_count_text(count).text, what);
}

static void add_any(struct dfp_buffer *facts, int64_t count, const char *what)
{
    add_count(facts, count ? count : DFP_UNMEASURED, what);
}

static void add_time(struct dfp_buffer *facts, int64_t ns, const char *what)
{
    if (ns >= 0)
        add_fact(facts, "%s %s", dfp_duration_text((double)ns).text, what);
}

static void add_share(struct dfp_buffer *facts, int64_t part, int64_t whole)
{
    if (part > 0 && whole > 0)
        dfp_buffer_printf(facts, " (%.1f %%)", 100 * (double)part / (double)whole);
}

static void print_capture(const struct dfp_profile *p, const struct dfp_totals *totals,
                          struct dfp_buffer *facts)
{
    const struct dfp_capture *capture = &p->capture;
    time_t start = (time_t)(((uint64_t)capture->start_unix_ns + capture->from_ns) / DFP_SECOND);
    char date[32];

    add_fact(facts, "%s", capture->complete ? "complete" : "INCOMPLETE");
    if (capture->to_ns > capture->from_ns)
        add_time(facts, (int64_t)(capture->to_ns - capture->from_ns), "long");
    if (capture->start_unix_ns >= 0 && strftime(date, sizeof date, "%F %T UTC", gmtime(&start)))
        add_fact(facts, "from %s", date);
    add_any(facts, totals->processes, totals->processes == 1 ? "process" : "processes");
    add_any(facts, totals->threads, totals->threads == 1 ? "thread" : "threads");
    print_line("Capture", facts);

    add_fact(facts, "%s", capture->sampler ? dfp_sampler_name(capture->sampler) : "none: markers only");
    add_any(facts, capture->sample_hz, "Hz asked for");
    if (totals->effective_hz >= 0)
        add_fact(facts, "%.0f Hz reached", totals->effective_hz);
    add_any(facts, capture->stats[DFP_STAT_THROTTLES], "pauses forced by the kernel");
    print_line("Sampler", facts);
}

static void print_cpu(const struct dfp_profile *p, struct dfp_buffer *facts)
{
    const int64_t *stats = p->capture.stats;
    bool known = stats[DFP_STAT_USER_NS] >= 0 && stats[DFP_STAT_SYSTEM_NS] >= 0;

    add_time(facts, stats[DFP_STAT_USER_NS], "user");
    add_time(facts, stats[DFP_STAT_SYSTEM_NS], "system");
    add_time(facts, stats[DFP_STAT_UNSAMPLED_NS], "got no samples");
    if (known)
        add_share(facts, stats[DFP_STAT_UNSAMPLED_NS],
                  dfp_add_saturating(stats[DFP_STAT_USER_NS], stats[DFP_STAT_SYSTEM_NS]));
    if (stats[DFP_STAT_UNSAMPLED_NS] < 0 &&
        (p->capture.sampler == DFP_SAMPLER_PERF || p->capture.sampler == DFP_SAMPLER_TIMER))
        add_fact(facts, "%s", "how much got no samples is not known");
    if (stats[DFP_STAT_CGROUP_THROTTLED_NS] > 0)
        add_time(facts, stats[DFP_STAT_CGROUP_THROTTLED_NS], "held back by a cgroup's quota");
    print_line("CPU time", facts);
    add_time(facts, stats[DFP_STAT_COLLECTOR_CPU_NS], "of CPU time");
    print_line("Collector", facts);
}

static void print_samples(const struct dfp_profile *p, const struct dfp_totals *totals,
                          struct dfp_buffer *facts)
{
    const struct dfp_sample_totals *sums = &totals->samples;
    const int64_t *stats = p->capture.stats;

    if (!totals->series)
        return;
    add_count(facts, sums->total, dfp_text(p, totals->series->unit));
    add_count(facts, stats[DFP_STAT_LOST_SAMPLES], "lost");
    add_any(facts, sums->kernel, "in the kernel");
    print_line("Samples", facts);
    if (p->scopes.len > 1) {
        add_count(facts, sums->attributed, "attributed");
        if (sums->inherited)
            dfp_buffer_printf(facts, " (%s inherited)", dfp_count_text(sums->inherited).text);
        add_count(facts, sums->ambiguous, "ambiguous");
        add_count(facts, sums->unattributed, "unattributed");
        print_line("Attribution", facts);
    }
    add_count(facts, sums->unresolved, "unresolved");
    add_share(facts, sums->unresolved, sums->total);
    add_count(facts, sums->truncated, "truncated");
    add_share(facts, sums->truncated, sums->total);
    add_any(facts, stats[DFP_STAT_CUT_BY_COPY], "deeper than the stack copy (raise --stack-size)");
    add_any(facts, stats[DFP_STAT_CUT_BY_CODE], "in code with no unwind data");
    print_line("Stacks", facts);
}

static void print_scopes(const struct dfp_profile *p, const struct dfp_scope_totals *sums,
                         struct dfp_buffer *facts)
{
    const int64_t *stats = p->capture.stats;

    add_count(facts, sums->total, "in all");
    add_any(facts, sums->operations, sums->operations == 1 ? "operation" : "operations");
    if (sums->implicit)
        dfp_buffer_printf(facts, " (%s implicit, for lack of markers)", dfp_count_text(sums->implicit).text);
    add_count(facts, stats[DFP_STAT_DROPPED_SCOPES], "dropped");
    add_any(facts, sums->unclosed, "unclosed");
    add_any(facts, sums->crossed, "crossed");
    add_any(facts, stats[DFP_STAT_INVALID_MARKERS], "invalid markers");
    add_any(facts, stats[DFP_STAT_LOST_MARKERS], "lost markers");
    add_any(facts, stats[DFP_STAT_CUT_NAMES], "names cut to length");
    print_line("Scopes", facts);
}

static void print_other_series(const struct dfp_profile *p, const struct dfp_totals *totals,
                               struct dfp_buffer *facts)
{
    dfp_each (series, &p->series) {
        const char *name = dfp_text(p, series->name), *unit = dfp_text(p, series->unit);
        int64_t total = series->total >= 0 && !p->narrowed ? series->total : dfp_series_totals(series).total;
        if (series == totals->series && p->capture.sampler != DFP_SAMPLER_IMPORTED)
            continue;
        if (series->flags & DFP_SERIES_MISSING)
            add_fact(facts, "%s not countable on that machine", name);
        else if (!strcmp(unit, DFP_UNIT_NANOSECONDS))
            add_fact(facts, "%s %s", name, dfp_duration_text((double)total).text);
        else if (!strcmp(unit, "count") || !strcmp(unit, name))
            add_fact(facts, "%s %s", name, dfp_count_text(total).text);
        else
            add_fact(facts, "%s %s %s", name, dfp_count_text(total).text, unit);
    }
    add_any(facts, p->capture.stats[DFP_STAT_LOST_SWITCHES], "context switches lost");
    print_line("Weights", facts);
}

static void print_remarks(const struct dfp_profile *p, struct dfp_buffer *facts)
{
    if (p->narrowed)
        add_fact(facts, "%s",
                 "CPU time and losses are those of the whole capture, not of what the filters kept");
    print_line("Filtered", facts);
    for (uint32_t i = 0; i < p->notices.len && i < LISTED_NOTICES; i++) {
        const struct dfp_notice *notice = &p->notices.items[i];
        if (notice->end_ns > notice->start_ns)
            dfp_buffer_printf(facts, "%s to %s: ", dfp_duration_text((double)notice->start_ns).text,
                              dfp_duration_text((double)notice->end_ns).text);
        dfp_buffer_printf(facts, "%s", dfp_text(p, notice->text));
        print_line("Notice", facts);
    }
    add_any(facts, (int64_t)p->notices.len - LISTED_NOTICES, "more; --json lists them all");
    print_line("Notices", facts);

    if (p->meta.len)
        putchar('\n');
    dfp_each (meta, &p->meta) {
        char *label = dfp_format("%s%s", meta->custom ? "meta " : "", dfp_text(p, meta->key));
        add_fact(facts, "%s", dfp_text(p, meta->value));
        print_line(label, facts);
        free(label);
    }
}

static void print_text(const struct dfp_profile *p, const struct dfp_totals *totals)
{
    struct dfp_buffer facts = {0};

    print_capture(p, totals, &facts);
    print_cpu(p, &facts);
    print_samples(p, totals, &facts);
    print_scopes(p, &totals->scopes, &facts);
    print_other_series(p, totals, &facts);
    print_remarks(p, &facts);
    dfp_buffer_free(&facts);
}

int cli_info(int argc, char **argv)
{
    struct cli_input input;
    bool as_json = false;
    const struct cli_option options[] = {{"json", 0, CLI_FLAG, &as_json, NULL, "print JSON"}, {0}};
    const struct cli_syntax syntax = {.usage = "info FILE... [options]",
                                      .about = "Shows what a profile holds and how good the capture was: the "
                                               "rate reached, CPU time that got no\n"
                                               "samples, losses, cut stacks and missing names. Several "
                                               "files, or a folder, are read as one run.\n",
                                      .options = {options, cli_input_init(&input)}};
    dfp_text_array paths = {0};
    struct dfp_profile profile;
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &paths);
    int rc = cli_input_load(&input, paths.items, paths.len, &profile, &err);
    if (rc == 0) {
        struct dfp_totals totals = dfp_profile_totals(&profile);
        (as_json ? print_json : print_text)(&profile, &totals);
    }
    dfp_profile_deinit(&profile);
    cli_input_deinit(&input);
    dfp_array_free(&paths);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}
