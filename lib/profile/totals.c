#include "profile/totals.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>

const struct dfp_series *dfp_counted_series(const struct dfp_profile *profile)
{
    if (profile->capture.sampler == DFP_SAMPLER_IMPORTED)
        return dfp_weight_series(profile);
    const struct dfp_series *counts = dfp_series_of(profile, DFP_WEIGHT_SAMPLES);
    return counts ? counts : dfp_series_of(profile, DFP_WEIGHT_CPU);
}

struct dfp_sample_totals dfp_series_totals(const struct dfp_series *series)
{
    struct dfp_sample_totals sum = {0};

    dfp_each (sample, &series->samples) {
        sum.total += sample->weight;
        if (sample->scope)
            sum.attributed += sample->weight;
        else if (sample->flags & DFP_SAMPLE_AMBIGUOUS)
            sum.ambiguous += sample->weight;
        else
            sum.unattributed += sample->weight;
        sum.inherited += sample->scope && sample->flags & DFP_SAMPLE_INHERITED ? sample->weight : 0;
        sum.unresolved += sample->flags & DFP_SAMPLE_UNRESOLVED ? sample->weight : 0;
        sum.truncated += sample->flags & DFP_SAMPLE_TRUNCATED ? sample->weight : 0;
        sum.kernel += sample->flags & DFP_SAMPLE_KERNEL ? sample->weight : 0;
    }
    return sum;
}

bool dfp_follows_exec(const struct dfp_profile *p, const struct dfp_process *process)
{
    return process->parent && p->processes.items[process->parent].pid == process->pid;
}

static void count_tasks(const struct dfp_profile *p, struct dfp_totals *totals)
{
    bool *has_thread = dfp_alloc(p->processes.len, sizeof *has_thread);

    dfp_each_row (process, &p->processes)
        totals->processes += !dfp_follows_exec(p, process);
    dfp_each_row (thread, &p->threads)
        has_thread[thread->process] = true;
    dfp_each_row (thread, &p->threads) {
        const struct dfp_process *process = &p->processes.items[thread->process];
        totals->threads +=
            !(dfp_follows_exec(p, process) && thread->tid == process->pid && has_thread[process->parent]);
    }
    free(has_thread);
}

const char *dfp_process_label(const struct dfp_profile *profile, uint32_t id)
{
    const struct dfp_process *process = &profile->processes.items[id];
    const char *command = dfp_text(profile, process->command),
               *slash = memrchr(command, '/', strcspn(command, " "));

    if (profile->processes.len <= 2 || !*command)
        return process->name ? dfp_text(profile, process->name) : NULL;
    return slash ? slash + 1 : command;
}

struct dfp_totals dfp_profile_totals(const struct dfp_profile *profile)
{
    struct dfp_totals totals = {.series = dfp_counted_series(profile), .effective_hz = -1};
    int64_t sampled_cpu_ns = profile->capture.stats[DFP_STAT_SAMPLED_CPU_NS];

    if (totals.series)
        totals.samples = dfp_series_totals(totals.series);
    if (totals.series && sampled_cpu_ns > 0 && !profile->narrowed)
        totals.effective_hz = (double)totals.samples.total * (double)DFP_SECOND / (double)sampled_cpu_ns;
    count_tasks(profile, &totals);
    dfp_each_row (scope, &profile->scopes) {
        int64_t calls = (int64_t)scope->calls;
        totals.scopes.total += calls;
        totals.scopes.operations += scope->parent ? 0 : calls;
        totals.scopes.implicit += scope->flags & DFP_SCOPE_IMPLICIT ? calls : 0;
        totals.scopes.unclosed += scope->flags & DFP_SCOPE_UNCLOSED ? calls : 0;
        totals.scopes.crossed += scope->flags & DFP_SCOPE_CROSSED ? calls : 0;
    }
    return totals;
}

const char *dfp_sampler_name(uint32_t sampler)
{
    static const char *const names[] = {"none", "perf", "timer", "imported"};
    return names[sampler];
}

/* Wide enough for 2^32 rows of any 64-bit value. */
typedef unsigned __int128 wide_sum;

static bool fits(wide_sum sum)
{
    return sum <= INT64_MAX;
}

static wide_sum span(uint64_t start_ns, uint64_t end_ns)
{
    return DFP_MAX(start_ns, end_ns) - start_ns;
}

/* Series that stand for time may be added to each other, so they share one sum. */
static bool weights_fit(const struct dfp_profile *profile)
{
    wide_sum time_ns = 0;

    dfp_each (series, &profile->series) {
        wide_sum weight = 0;
        dfp_each (sample, &series->samples)
            weight += sample->weight < 0 ? 0 - (uint64_t)sample->weight : (uint64_t)sample->weight;
        time_ns +=
            series->flags & DFP_SERIES_INTERVAL && !series->period_ns ? weight : weight * series->period_ns;
        if (!fits(weight) || !fits(time_ns))
            return false;
    }
    wide_sum heap_bytes = 0, resident_bytes = 0;
    dfp_each (block, &profile->blocks)
        heap_bytes += DFP_MAX((uint64_t)block->sample.weight, block->size);
    dfp_each (row, &profile->resident)
        resident_bytes += DFP_MAX(row->bytes, row->file_bytes);
    return fits(heap_bytes) && fits(resident_bytes);
}

static bool durations_fit(const struct dfp_profile *profile)
{
    wide_sum duration_ns = 0, active_ns = 0, calls = 0, bucketed = 0, lifetime_ns = 0;

    dfp_each_row (scope, &profile->scopes) {
        bool open = scope->flags & DFP_SCOPE_OPEN, summary = scope->flags & DFP_SCOPE_SUMMARY;
        uint64_t end_ns = DFP_MAX(scope->end_ns, open ? profile->capture.to_ns : 0);
        duration_ns += summary ? scope->duration_ns : span(scope->start_ns, end_ns);
        active_ns += scope->self_active_ns;
        calls += summary ? scope->calls : 1;
    }
    dfp_each (bucket, &profile->buckets)
        bucketed += bucket->count;
    dfp_each_row (thread, &profile->threads)
        lifetime_ns += span(thread->start_ns, thread->end_ns);
    dfp_each_row (process, &profile->processes)
        lifetime_ns += span(process->start_ns, process->end_ns);
    return fits(duration_ns) && fits(active_ns) && fits(calls) && fits(bucketed) && fits(lifetime_ns);
}

int dfp_profile_check_sums(const struct dfp_profile *profile, struct dfp_error *err)
{
    if (!weights_fit(profile))
        return dfp_fail(err, -EBADMSG, NULL, "the weights of the samples add up to more than 63 bits");
    if (!durations_fit(profile))
        return dfp_fail(err, -EBADMSG, NULL, "the durations or calls add up to more than 63 bits");
    return 0;
}
