#include "render/text/info.h"

#include "base/memory.h"
#include "render/text/facts.h"
#include "render/text/heap.h"

#include <string.h>
#include <time.h>

enum { LISTED_NOTICES = 20 };

static void add_count(struct dfp_facts *facts, int64_t count, const char *what)
{
    if (count >= 0)
        dfp_add_fact(facts, "%s %s", dfp_count_text(count).text, what);
}

static void add_any(struct dfp_facts *facts, int64_t count, const char *what)
{
    add_count(facts, count ? count : DFP_UNMEASURED, what);
}

static void add_time(struct dfp_facts *facts, int64_t ns, const char *what)
{
    if (ns >= 0)
        dfp_add_fact(facts, "%s %s", dfp_duration_text((double)ns).text, what);
}

static void add_share(struct dfp_facts *facts, int64_t part, int64_t whole)
{
    if (part > 0 && whole > 0)
        dfp_buffer_printf(&facts->text, " (%.1f %%)", 100 * (double)part / (double)whole);
}

static void print_capture(const struct dfp_profile *p, const struct dfp_totals *totals,
                          const struct dfp_info *info, struct dfp_facts *facts)
{
    const struct dfp_capture *capture = &p->capture;
    time_t start = info->first_unix_s;
    char date[32];

    dfp_add_fact(facts, "%s", capture->complete ? "complete" : "INCOMPLETE");
    add_time(facts, info->duration_ns, "long");
    if (start >= 0 && strftime(date, sizeof date, "%F %T UTC", gmtime(&start)))
        dfp_add_fact(facts, "from %s", date);
    add_any(facts, totals->processes, totals->processes == 1 ? "process" : "processes");
    add_any(facts, totals->threads, totals->threads == 1 ? "thread" : "threads");
    dfp_print_facts(facts, "Capture");

    dfp_add_fact(facts, "%s", capture->sampler ? dfp_sampler_name(capture->sampler) : "none: markers only");
    add_any(facts, capture->sample_hz, "Hz asked for");
    if (totals->effective_hz >= 0)
        dfp_add_fact(facts, "%.0f Hz reached", totals->effective_hz);
    add_any(facts, capture->stats[DFP_STAT_THROTTLES], "pauses forced by the kernel");
    dfp_print_facts(facts, "Sampler");
}

static void print_cpu(const struct dfp_profile *p, const struct dfp_info *info, struct dfp_facts *facts)
{
    const int64_t *stats = p->capture.stats;

    add_time(facts, stats[DFP_STAT_USER_NS], "user");
    add_time(facts, stats[DFP_STAT_SYSTEM_NS], "system");
    add_time(facts, stats[DFP_STAT_UNSAMPLED_NS], "got no samples");
    add_share(facts, stats[DFP_STAT_UNSAMPLED_NS], info->cpu_ns);
    if (info->unsampled_unknown)
        dfp_add_fact(facts, "%s", "how much got no samples is not known");
    if (stats[DFP_STAT_CGROUP_THROTTLED_NS] > 0)
        add_time(facts, stats[DFP_STAT_CGROUP_THROTTLED_NS], "held back by a cgroup's quota");
    dfp_print_facts(facts, "CPU time");
    add_time(facts, stats[DFP_STAT_COLLECTOR_CPU_NS], "of CPU time");
    dfp_print_facts(facts, "Collector");
    if (dfp_profile_meta(p, "probe_mechanism", false))
        dfp_add_fact(facts, "%s", dfp_profile_meta(p, "probe_mechanism", false));
    add_any(facts, stats[DFP_STAT_PROBE_HITS], "hits");
    add_time(facts, stats[DFP_STAT_PROBE_COST_NS], "spent on them");
    dfp_print_facts(facts, "Probes");
}

static void print_samples(const struct dfp_profile *p, const struct dfp_totals *totals,
                          struct dfp_facts *facts)
{
    const struct dfp_sample_totals *sums = &totals->samples;
    const int64_t *stats = p->capture.stats;

    if (!totals->series)
        return;
    add_count(facts, sums->total, dfp_text(p, totals->series->unit));
    add_count(facts, stats[DFP_STAT_LOST_SAMPLES], "lost");
    add_any(facts, sums->kernel, "in the kernel");
    dfp_print_facts(facts, "Samples");
    if (p->scopes.len > 1) {
        add_count(facts, sums->attributed, "attributed");
        if (sums->inherited)
            dfp_buffer_printf(&facts->text, " (%s inherited)", dfp_count_text(sums->inherited).text);
        add_count(facts, sums->ambiguous, "ambiguous");
        add_count(facts, sums->unattributed, "unattributed");
        dfp_print_facts(facts, "Attribution");
    }
    add_count(facts, sums->unresolved, "unresolved");
    add_share(facts, sums->unresolved, sums->total);
    add_count(facts, sums->truncated, "truncated");
    add_share(facts, sums->truncated, sums->total);
    add_any(facts, stats[DFP_STAT_CUT_BY_COPY], "deeper than the stack copy (raise --stack-size)");
    add_any(facts, stats[DFP_STAT_CUT_BY_CODE], "in code with no unwind data");
    dfp_print_facts(facts, "Stacks");
}

static void print_scopes(const struct dfp_profile *p, const struct dfp_scope_totals *sums,
                         struct dfp_facts *facts)
{
    const int64_t *stats = p->capture.stats;

    add_count(facts, sums->total, "in all");
    add_any(facts, sums->operations, sums->operations == 1 ? "operation" : "operations");
    if (sums->implicit)
        dfp_buffer_printf(&facts->text, " (%s implicit, for lack of markers)",
                          dfp_count_text(sums->implicit).text);
    add_count(facts, stats[DFP_STAT_DROPPED_SCOPES], "dropped");
    add_any(facts, stats[DFP_STAT_SUMMED_SCOPES], "summed without their detail");
    add_any(facts, sums->unclosed, "unclosed");
    add_any(facts, sums->crossed, "crossed");
    add_any(facts, stats[DFP_STAT_INVALID_MARKERS], "invalid markers");
    add_any(facts, stats[DFP_STAT_LOST_MARKERS], "lost markers");
    add_any(facts, stats[DFP_STAT_CUT_NAMES], "names cut to length");
    dfp_print_facts(facts, "Scopes");
}

static void print_other_weights(const struct dfp_profile *p, const struct dfp_info *info,
                                struct dfp_facts *facts)
{
    dfp_each (weight, &info->other_weights) {
        const char *name = weight->name, *unit = weight->unit;
        int64_t total = weight->total;
        if (total == DFP_NO_AMOUNT)
            dfp_add_fact(facts, "%s not countable on that machine", name);
        else if (!strcmp(unit, DFP_UNIT_NANOSECONDS))
            dfp_add_fact(facts, "%s %s", name, dfp_duration_text((double)total).text);
        else if (!strcmp(unit, "count") || !strcmp(unit, name))
            dfp_add_fact(facts, "%s %s", name, dfp_count_text(total).text);
        else
            dfp_add_fact(facts, "%s %s %s", name, dfp_count_text(total).text, unit);
    }
    add_any(facts, p->capture.stats[DFP_STAT_LOST_SWITCHES], "context switches lost");
    dfp_print_facts(facts, "Weights");
}

static void print_remarks(const struct dfp_profile *p, struct dfp_facts *facts)
{
    if (p->narrowed)
        dfp_add_fact(facts, "%s",
                     "CPU time and losses are those of the whole capture, not of what the filters kept");
    dfp_print_facts(facts, "Filtered");
    for (uint32_t i = 0; i < p->notices.len && i < LISTED_NOTICES; i++) {
        const struct dfp_notice *notice = &p->notices.items[i];
        if (notice->end_ns > notice->start_ns)
            dfp_buffer_printf(&facts->text, "%s to %s: ", dfp_duration_text((double)notice->start_ns).text,
                              dfp_duration_text((double)notice->end_ns).text);
        dfp_buffer_printf(&facts->text, "%s", dfp_text(p, notice->text));
        dfp_print_facts(facts, "Notice");
    }
    add_any(facts, (int64_t)p->notices.len - LISTED_NOTICES, "more; --json lists them all");
    dfp_print_facts(facts, "Notices");

    if (p->meta.len)
        fputc('\n', facts->out);
    dfp_each (meta, &p->meta) {
        char *label = dfp_format("%s%s", meta->custom ? "meta " : "", dfp_text(p, meta->key));
        dfp_add_fact(facts, "%s", dfp_text(p, meta->value));
        dfp_print_facts(facts, label);
        free(label);
    }
}

void dfp_print_info(FILE *out, const struct dfp_header *header, const struct dfp_info *info)
{
    const struct dfp_profile *p = header->profile;
    struct dfp_facts facts = {.out = out, .label_style = DFP_BOLD, .label = {.width = 16, .gap = 1}};

    print_capture(p, &header->totals, info, &facts);
    print_cpu(p, info, &facts);
    print_samples(p, &header->totals, &facts);
    print_scopes(p, &header->totals.scopes, &facts);
    dfp_print_heap_facts(&facts, header);
    print_other_weights(p, info, &facts);
    print_remarks(p, &facts);
}

void dfp_print_valid(FILE *out, const char *path, const struct dfp_profile *profile, uint64_t chunks)
{
    int64_t samples = 0;

    dfp_each (series, &profile->series)
        samples += series->flags & DFP_SERIES_HEAP ? 0 : series->samples.len;
    dfp_text_print(out, path);
    fprintf(out, ": valid and complete (chunks: %s, sample rows: %s, scope rows: %s)\n",
            dfp_count_text((int64_t)chunks).text, dfp_count_text(samples).text,
            dfp_count_text(profile->scopes.len - 1).text);
}
