#include "collector/outputs/meter.h"

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* The sum dips between a process's end and its parent's wait. */
static void read_usage(struct dfp_meter *m)
{
    struct dfp_usage sum = m->tasks->usage_departed;

    dfp_each (process, &m->tasks->processes)
        dfp_add_usage(&sum, (*process)->usage);
    dfp_raise_to(&m->capture->figures.usage.user_ns, less(sum.user_ns, m->tasks->usage_before.user_ns));
    dfp_raise_to(&m->capture->figures.usage.system_ns, less(sum.system_ns, m->tasks->usage_before.system_ns));
}

static void read_machine_time(struct dfp_meter *m)
{
    struct dfp_machine_time now = dfp_proc_machine_time();

    dfp_raise_to(&m->capture->figures.stats[DFP_STAT_MACHINE_BUSY_NS],
                 less(now.busy_ns, m->machine_before.busy_ns));
    dfp_raise_to(&m->capture->figures.stats[DFP_STAT_MACHINE_STOLEN_NS],
                 less(now.stolen_ns, m->machine_before.stolen_ns));
}

/* Time on a CPU that has no events is CPU time all the same, and shows as unsampled. */
static uint64_t count_cpu_ns(struct dfp_meter *m)
{
    struct dfp_perf_totals totals = dfp_perf_totals(m->capture->perf, DFP_CHANNEL_TASKS);
    bool missed_a_cpu = totals.unwatched_ns > 10 * DFP_MS + totals.count / 100;

    if (missed_a_cpu)
        dfp_warn(m->emitter,
                 "the program ran on CPUs that were offline, or outside its cpuset, when the capture "
                 "began; its time there is counted as unsampled, so record again to sample them");
    return less(totals.count, m->capture->cpu_before_ns) + (missed_a_cpu ? totals.unwatched_ns : 0);
}

void dfp_figures_read(struct dfp_meter *m)
{
    struct dfp_figures *f = &m->capture->figures;

    read_usage(m);
    read_machine_time(m);
    dfp_raise_to(&f->cpu_ns, m->capture->perf ? count_cpu_ns(m) : f->usage.user_ns + f->usage.system_ns);
    if (m->capture->perf) {
        dfp_raise_to(&f->stats[DFP_STAT_LOST_SAMPLES],
                     dfp_perf_totals(m->capture->perf, DFP_CHANNEL_SAMPLES).lost);
        dfp_raise_to(&f->stats[DFP_STAT_LOST_SWITCHES],
                     dfp_perf_totals(m->capture->perf, DFP_CHANNEL_SWITCHES).lost);
    }
    dfp_raise_to(&f->stats[DFP_STAT_CGROUP_THROTTLED_NS], dfp_cgroup_throttled_ns(&m->cgroup));
    dfp_counters_read(m->counters);
    f->stats[DFP_STAT_COLLECTOR_CPU_NS] = dfp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    dfp_hosts_read_losses(m->hosts);
}

static void put_cpu_time(const struct dfp_meter *m, uint64_t own_samples, const struct dfp_figures *then,
                         int64_t *stats)
{
    const struct dfp_figures *now = &m->capture->figures;
    uint64_t samples = now->samples - then->samples,
             lost = (uint64_t)DFP_MAX(stats[DFP_STAT_LOST_SAMPLES], 0);
    uint64_t sampled_ns = samples * m->capture->period_ns,
             cpu_ns = DFP_MAX(now->cpu_ns - then->cpu_ns, sampled_ns);
    double user = (double)(now->usage.user_ns - then->usage.user_ns);
    double system = (double)(now->usage.system_ns - then->usage.system_ns);
    bool only_user_sampled = m->capture->perf && !m->capture->kernel_samples, split_known = user + system > 0;
    uint64_t user_ns = split_known ? (uint64_t)((double)cpu_ns * (user / (user + system))) : 0;

    if (only_user_sampled) /* the samples prove at least this much */
        user_ns = DFP_MAX(user_ns, (samples + lost) * m->capture->period_ns);
    user_ns = DFP_MIN(user_ns, cpu_ns);
    if (m->capture->sampler != DFP_SAMPLER_NONE &&
        (split_known || (m->capture->perf && m->capture->kernel_samples)))
        stats[DFP_STAT_SAMPLED_CPU_NS] = (int64_t)((double)(only_user_sampled ? user_ns : cpu_ns) *
                                                   (samples ? (double)own_samples / (double)samples : 1));
    /* CPU time is known for the capture only, and an output that left out some of its samples cannot claim
     * it. */
    if (less(samples, own_samples) > samples / 100)
        return;
    if (split_known) {
        stats[DFP_STAT_USER_NS] = (int64_t)user_ns;
        stats[DFP_STAT_SYSTEM_NS] = (int64_t)(cpu_ns - user_ns);
    }
    if (m->capture->sampler != DFP_SAMPLER_NONE && (m->capture->perf || split_known))
        stats[DFP_STAT_UNSAMPLED_NS] = (int64_t)(cpu_ns - sampled_ns);
}

void dfp_figures_of(const struct dfp_meter *m, uint64_t slot, const struct dfp_figures *then,
                    struct dfp_flush_job *flush)
{
    static const enum dfp_stat always[] = {DFP_STAT_DROPPED_SCOPES,   DFP_STAT_INVALID_MARKERS,
                                           DFP_STAT_LOST_MARKERS,     DFP_STAT_CUT_NAMES,
                                           DFP_STAT_MACHINE_BUSY_NS,  DFP_STAT_MACHINE_STOLEN_NS,
                                           DFP_STAT_COLLECTOR_CPU_NS, DFP_STAT_SUMMED_SCOPES};
    static const enum dfp_stat with_sampler[] = {DFP_STAT_LOST_SAMPLES, DFP_STAT_THROTTLES,
                                                 DFP_STAT_CUT_BY_COPY, DFP_STAT_CUT_BY_CODE};
    static const enum dfp_stat with_probes[] = {DFP_STAT_PROBE_HITS, DFP_STAT_PROBE_COST_NS};
    int64_t *stats = flush->capture.stats;
    bool sampled = m->capture->sampler != DFP_SAMPLER_NONE;

    flush->capture = (struct dfp_capture){.sampler = m->capture->sampler,
                                          .sample_hz = sampled ? m->capture->hz : 0,
                                          .start_unix_ns = m->capture->start_unix_ns,
                                          .to_ns = m->capture->now_ns};
    for (int stat = 0; stat < DFP_STAT_COUNT; stat++)
        stats[stat] = DFP_UNMEASURED;
    for (size_t i = 0; i < DFP_SERIES_LIMIT; i++)
        flush->series_totals[i] = DFP_UNMEASURED;
    for (size_t i = 0; i < DFP_COUNT(always); i++)
        stats[always[i]] = (int64_t)dfp_count_since(&m->capture->figures, then, always[i]);
    for (size_t i = 0; i < DFP_COUNT(with_sampler) && sampled; i++)
        stats[with_sampler[i]] = (int64_t)dfp_count_since(&m->capture->figures, then, with_sampler[i]);
    if (m->capture->perf && !dfp_perf_refusal(m->capture->perf, DFP_CHANNEL_SWITCHES))
        stats[DFP_STAT_LOST_SWITCHES] =
            (int64_t)dfp_count_since(&m->capture->figures, then, DFP_STAT_LOST_SWITCHES);
    for (size_t i = 0; i < DFP_COUNT(with_probes) && m->capture->with_probes; i++)
        stats[with_probes[i]] = (int64_t)dfp_count_since(&m->capture->figures, then, with_probes[i]);
    if (m->cgroup.len)
        stats[DFP_STAT_CGROUP_THROTTLED_NS] =
            (int64_t)dfp_count_since(&m->capture->figures, then, DFP_STAT_CGROUP_THROTTLED_NS);
    /* The kernel counts for the capture as a whole, so only an output that has all of it gets totals. */
    if ((m->capture->first & ~m->capture->of_operations) >> slot & 1)
        dfp_counters_since(m->counters, then, flush->series_totals);
    put_cpu_time(m, m->samples->by_output[slot], then, stats);
}

uint64_t dfp_count_since(const struct dfp_figures *now, const struct dfp_figures *then, enum dfp_stat stat)
{
    return now->stats[stat] + now->client_stats[stat] - then->stats[stat] - then->client_stats[stat];
}
