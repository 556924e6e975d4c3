/* Perf events count CPU time exactly but do not split it. The kernel's own accounting splits it, by the tick,
 * and is read from /proc and from the hosts' requests. So the split is applied to the count as a ratio. */
#include "collector/collector.h"

/* Past this, a count in shared memory is taken for a scribble. */
#define SANE_COUNT (UINT64_C(1) << 48)

void dfp_note_usage(struct dfp_live_process *process, struct dfp_usage usage)
{
    process->usage.user_ns = DFP_MAX(process->usage.user_ns, usage.user_ns);
    process->usage.system_ns = DFP_MAX(process->usage.system_ns, usage.system_ns);
}

void dfp_add_usage(struct dfp_usage *sum, struct dfp_usage more)
{
    sum->user_ns += more.user_ns;
    sum->system_ns += more.system_ns;
}

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static void raise_to(uint64_t *figure, uint64_t value)
{
    *figure = DFP_MAX(*figure, value);
}

static uint64_t sane(uint64_t count)
{
    return count < SANE_COUNT ? count : 0;
}

/* The sum dips between a process's end and its parent's wait. */
static void read_usage(struct dfp_collector *c)
{
    struct dfp_usage sum = c->usage_departed;

    dfp_each (process, &c->processes)
        dfp_add_usage(&sum, (*process)->usage);
    raise_to(&c->figures.usage.user_ns, less(sum.user_ns, c->usage_before.user_ns));
    raise_to(&c->figures.usage.system_ns, less(sum.system_ns, c->usage_before.system_ns));
}

static void read_machine_time(struct dfp_collector *c)
{
    struct dfp_machine_time now = dfp_proc_machine_time();

    raise_to(&c->figures.stats[DFP_STAT_MACHINE_BUSY_NS], less(now.busy_ns, c->machine_before.busy_ns));
    raise_to(&c->figures.stats[DFP_STAT_MACHINE_STOLEN_NS], less(now.stolen_ns, c->machine_before.stolen_ns));
}

void dfp_figures_read(struct dfp_collector *c)
{
    const struct dfp_control *control = dfp_control(c);
    struct dfp_figures *f = &c->figures;
    const uint64_t *tallies = c->consumers.tallies;

    read_usage(c);
    read_machine_time(c);
    raise_to(&f->cpu_ns, c->perf ? less(dfp_perf_totals(c->perf, DFP_CHANNEL_TASKS).count, c->cpu_before_ns)
                                 : f->usage.user_ns + f->usage.system_ns);
    raise_to(&f->stats[DFP_STAT_LOST_SAMPLES], c->perf
                                                   ? dfp_perf_totals(c->perf, DFP_CHANNEL_SAMPLES).lost
                                                   : c->consumers.lost_samples + sane(control->lost_samples));
    if (c->perf)
        raise_to(&f->stats[DFP_STAT_LOST_SWITCHES], dfp_perf_totals(c->perf, DFP_CHANNEL_SWITCHES).lost);
    raise_to(&f->stats[DFP_STAT_CGROUP_THROTTLED_NS], dfp_cgroup_throttled_ns(&c->cgroup));
    dfp_counters_read(c);
    f->stats[DFP_STAT_COLLECTOR_CPU_NS] = dfp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    f->stats[DFP_STAT_CUT_NAMES] = tallies[DFP_LOSS_CUT];
    raise_to(&f->client_stats[DFP_STAT_DROPPED_SCOPES],
             tallies[DFP_LOSS_DROPPED] + sane(control->dropped_scopes));
    raise_to(&f->client_stats[DFP_STAT_LOST_MARKERS], tallies[DFP_LOSS_LOST] + sane(control->lost_markers));
    f->client_stats[DFP_STAT_INVALID_MARKERS] = tallies[DFP_LOSS_INVALID];

    if (control->dropped_scopes)
        dfp_warn(c, "some threads got no ring, so their scopes were dropped; see LIMITS in man 7 dfprof");
    if (control->timer_failures)
        dfp_warn(c, "some threads got no timer and were not sampled; check 'ulimit -i' and 'ulimit -u'");
}

static void put_cpu_time(const struct dfp_collector *c, const struct dfp_live_output *output, int64_t *stats)
{
    const struct dfp_figures *now = &c->figures, *then = &output->at_piece;
    uint64_t samples = now->samples - then->samples,
             lost = (uint64_t)DFP_MAX(stats[DFP_STAT_LOST_SAMPLES], 0);
    uint64_t sampled_ns = samples * c->period_ns, cpu_ns = DFP_MAX(now->cpu_ns - then->cpu_ns, sampled_ns);
    double user = (double)(now->usage.user_ns - then->usage.user_ns);
    double system = (double)(now->usage.system_ns - then->usage.system_ns);
    bool only_user_sampled = c->perf && !c->kernel_samples, split_known = user + system > 0;
    uint64_t user_ns = split_known ? (uint64_t)((double)cpu_ns * (user / (user + system))) : 0;

    if (only_user_sampled) /* the samples prove at least this much */
        user_ns = DFP_MAX(user_ns, (samples + lost) * c->period_ns);
    user_ns = DFP_MIN(user_ns, cpu_ns);
    if (c->sampler != DFP_SAMPLER_NONE && (split_known || (c->perf && c->kernel_samples)))
        stats[DFP_STAT_SAMPLED_CPU_NS] = (int64_t)((double)(only_user_sampled ? user_ns : cpu_ns) *
                                                   (samples ? (double)output->samples / (double)samples : 1));
    /* CPU time is known for the capture only, and an output that left out some of its samples cannot claim
     * it. */
    if (less(samples, output->samples) > samples / 100)
        return;
    if (split_known) {
        stats[DFP_STAT_USER_NS] = (int64_t)user_ns;
        stats[DFP_STAT_SYSTEM_NS] = (int64_t)(cpu_ns - user_ns);
    }
    if (c->sampler != DFP_SAMPLER_NONE && (c->perf || split_known))
        stats[DFP_STAT_UNSAMPLED_NS] = (int64_t)(cpu_ns - sampled_ns);
}

void dfp_figures_of(const struct dfp_collector *c, const struct dfp_live_output *output,
                    struct dfp_flush_job *flush)
{
    static const enum dfp_stat always[] = {
        DFP_STAT_DROPPED_SCOPES,  DFP_STAT_INVALID_MARKERS,   DFP_STAT_LOST_MARKERS,    DFP_STAT_CUT_NAMES,
        DFP_STAT_MACHINE_BUSY_NS, DFP_STAT_MACHINE_STOLEN_NS, DFP_STAT_COLLECTOR_CPU_NS};
    static const enum dfp_stat with_sampler[] = {DFP_STAT_LOST_SAMPLES, DFP_STAT_THROTTLES,
                                                 DFP_STAT_CUT_BY_COPY, DFP_STAT_CUT_BY_CODE};
    int64_t *stats = flush->capture.stats;
    bool sampled = c->sampler != DFP_SAMPLER_NONE;

    flush->capture = (struct dfp_capture){.sampler = c->sampler,
                                          .sample_hz = sampled ? c->hz : 0,
                                          .start_unix_ns = c->start_unix_ns,
                                          .from_ns = output->from_ns,
                                          .to_ns = c->now_ns};
    for (int stat = 0; stat < DFP_STAT_COUNT; stat++)
        stats[stat] = DFP_UNMEASURED;
    for (size_t i = 0; i < DFP_SERIES_LIMIT; i++)
        flush->series_totals[i] = DFP_UNMEASURED;
    for (size_t i = 0; i < DFP_COUNT(always); i++)
        stats[always[i]] = (int64_t)dfp_count_since(&c->figures, &output->at_piece, always[i]);
    for (size_t i = 0; i < DFP_COUNT(with_sampler) && sampled; i++)
        stats[with_sampler[i]] = (int64_t)dfp_count_since(&c->figures, &output->at_piece, with_sampler[i]);
    if (c->perf && !dfp_perf_refusal(c->perf, DFP_CHANNEL_SWITCHES))
        stats[DFP_STAT_LOST_SWITCHES] =
            (int64_t)dfp_count_since(&c->figures, &output->at_piece, DFP_STAT_LOST_SWITCHES);
    if (c->cgroup.len)
        stats[DFP_STAT_CGROUP_THROTTLED_NS] =
            (int64_t)dfp_count_since(&c->figures, &output->at_piece, DFP_STAT_CGROUP_THROTTLED_NS);
    dfp_counters_of(c, output, flush->series_totals);
    put_cpu_time(c, output, stats);
}

uint64_t dfp_count_since(const struct dfp_figures *now, const struct dfp_figures *then, enum dfp_stat stat)
{
    return now->stats[stat] + now->client_stats[stat] - then->stats[stat] - then->client_stats[stat];
}
