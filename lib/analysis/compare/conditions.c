#include "analysis/compare/conditions.h"

#include "base/memory.h"
#include "profile/series.h"

#include <math.h>
#include <string.h>

/* The kernel counts a machine's busy time in hundredths of a second, in several parts. */
#define BUSY_TIME_ERROR_NS 15e6

static double stat_or_zero(const struct dfp_profile *p, enum dfp_stat stat)
{
    return fmax((double)p->capture.stats[stat], 0);
}

/* NAN when the profile has no such series, or it is not time. */
static double series_time_ns(const struct dfp_profile *p, enum dfp_weight_id id)
{
    const struct dfp_series *series = dfp_series_of(p, id);
    double weight = 0;

    if (!series || !series->period_ns)
        return NAN;
    dfp_each (sample, &series->samples)
        weight += (double)sample->weight;
    return weight * (double)series->period_ns;
}

/* Of the program and its collector; NAN when unknown. A very short run has no split into user and system. */
static double own_cpu_ns(const struct dfp_profile *p)
{
    double program_ns = p->capture.stats[DFP_STAT_USER_NS] >= 0
                            ? stat_or_zero(p, DFP_STAT_USER_NS) + stat_or_zero(p, DFP_STAT_SYSTEM_NS)
                            : series_time_ns(p, DFP_WEIGHT_CPU) + stat_or_zero(p, DFP_STAT_UNSAMPLED_NS);

    return program_ns + stat_or_zero(p, DFP_STAT_COLLECTOR_CPU_NS);
}

/* The time that the capture's statistics cover. A filter on time does not narrow them. */
static double covered_ns(const struct dfp_profile *p)
{
    uint64_t from_ns = p->capture.from_ns, to_ns = p->capture.to_ns;

    for (uint32_t i = 1; i < p->processes.len && p->narrowed & DFP_NARROWED_TIME; i++) {
        from_ns = DFP_MIN(from_ns, p->processes.items[i].start_ns);
        to_ns = DFP_MAX(to_ns, p->processes.items[i].end_ns);
    }
    return (double)(to_ns - from_ns);
}

/* Merging lists the ranks' hosts, and cuts a long list short, which gives NAN here. */
static double count_machines(const struct dfp_profile *p)
{
    const char *hosts = dfp_profile_meta(p, "host", false) ?: "";
    double count = 1;

    for (const char *at = hosts; (at = strchr(at, ',')); at++)
        count++;
    return strstr(hosts, "...") ? NAN : count;
}

/* Each rank counts all of its machine's busy time, so the sum is divided by the ranks. They are taken to be
 * spread evenly over the machines. fmax turns what is unknown into 0. */
struct dfp_conditions dfp_conditions_of(const struct dfp_profile *p, uint32_t ranks)
{
    double captures = DFP_MAX(ranks, 1), wall_ns = fmax(covered_ns(p), 1);
    double busy_ns = stat_or_zero(p, DFP_STAT_MACHINE_BUSY_NS) / captures;
    double stolen_ns = stat_or_zero(p, DFP_STAT_MACHINE_STOLEN_NS) / captures;
    double others_ns = busy_ns - own_cpu_ns(p) / count_machines(p) - BUSY_TIME_ERROR_NS;

    stolen_ns = fmax(stolen_ns - BUSY_TIME_ERROR_NS, 0);
    return (struct dfp_conditions){
        .others_cpus = fmax(others_ns, stolen_ns) / wall_ns,
        .busy_cpus = busy_ns / wall_ns,
        .cpus = fmax(strtod(dfp_profile_meta(p, "cpus", false) ?: "", NULL), 0),
        .stolen_share = stolen_ns / fmax(busy_ns, 1),
        .throttled_share = stat_or_zero(p, DFP_STAT_CGROUP_THROTTLED_NS) / captures / wall_ns,
        .runnable_share = p->narrowed ? NAN : series_time_ns(p, DFP_WEIGHT_RUNNABLE) / captures / wall_ns};
}
