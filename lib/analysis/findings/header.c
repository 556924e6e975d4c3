#include "analysis/findings/header.h"

#include "analysis/findings/heap.h"
#include "analysis/findings/quality.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/series.h"

#include <string.h>

enum { TELLING_SAMPLES = 50, LAUNCHER_RATIO = 10 };

static const double RATE_TOLERANCE = 0.1;

/* ---- The title ---- */

/* A program, with the processes that it forked and that never ran another. */
struct program {
    int64_t weight, weight_below;
    uint32_t successors, last_successor; /* the programs that it started, by exec with or without a fork */
};

static struct program *list_programs(const struct dfp_profile *p)
{
    struct program *programs = dfp_alloc(p->processes.len, sizeof *programs);
    uint32_t *program_of = dfp_alloc(p->processes.len, sizeof *program_of);
    const struct dfp_series *series = dfp_counted_series(p);

    for (uint32_t i = 1; i < p->processes.len; i++) {
        const struct dfp_process *process = &p->processes.items[i];
        uint32_t starter = program_of[process->parent];
        program_of[i] = process->flags & DFP_PROCESS_FORKED && starter ? starter : i;
        if (program_of[i] == i) {
            programs[starter].successors++;
            programs[starter].last_successor = i;
        }
    }
    for (uint32_t i = 0; series && i < series->samples.len; i++)
        programs[program_of[p->threads.items[series->samples.items[i].thread].process]].weight +=
            series->samples.items[i].weight;
    for (uint32_t i = p->processes.len - 1; i > 0; i--)
        if (program_of[i] == i)
            programs[program_of[p->processes.items[i].parent]].weight_below +=
                programs[i].weight + programs[i].weight_below;
    free(program_of);
    return programs;
}

/* A launcher starts one program and does next to nothing itself. With too few samples to tell, one that the
 * program replaced still is. */
static uint32_t skip_launchers(const struct dfp_profile *p, const struct program *programs, uint32_t at)
{
    for (; programs[at].successors == 1; at = programs[at].last_successor) {
        const struct program *program = &programs[at];
        bool replaced = p->processes.items[program->last_successor].pid == p->processes.items[at].pid;
        if (program->weight_below / LAUNCHER_RATIO <= program->weight &&
            !(replaced && program->weight < TELLING_SAMPLES / LAUNCHER_RATIO))
            break;
    }
    return at;
}

const char *dfp_title(const struct dfp_profile *p)
{
    const char *name = dfp_profile_meta(p, "name", false);

    if (!name || p->processes.len < 3 || strcmp(name, dfp_text(p, p->processes.items[1].name)) != 0)
        return name;
    struct program *programs = list_programs(p);
    uint32_t worker = skip_launchers(p, programs, 1);
    free(programs);
    return dfp_text(p, p->processes.items[worker].name);
}

/* ---- The header ---- */

/* With few samples, or some filtered out, the period that the sampler reported says more than their count. */
static double reached_hz(const struct dfp_header *header)
{
    const struct dfp_series *cpu = dfp_series_of(header->profile, DFP_WEIGHT_CPU);

    if (header->totals.effective_hz >= 0 && header->totals.samples.total >= TELLING_SAMPLES)
        return header->totals.effective_hz;
    return header->profile->capture.sample_hz && cpu && cpu->period_ns > 1
               ? (double)DFP_SECOND / (double)cpu->period_ns
               : NAN;
}

static struct dfp_series_sum sum_series(const struct dfp_header *header, const struct dfp_series *series)
{
    bool counted = !(series->flags & DFP_SERIES_MISSING);
    int64_t sum =
        series == header->totals.series ? header->totals.samples.total : dfp_series_totals(series).total;

    return (struct dfp_series_sum){.series = series,
                                   .name = dfp_text(header->profile, series->name),
                                   .unit = dfp_text(header->profile, series->unit),
                                   .sum = dfp_amount_if(counted, sum),
                                   .total = dfp_amount_if(counted, series->total >= 0 ? series->total : sum)};
}

/* The copy that dfp_rank_without_idle makes is not listed. */
static void list_series(struct dfp_arena *arena, struct dfp_header *header)
{
    const struct dfp_profile *p = header->profile;

    dfp_each (series, &p->series) {
        struct dfp_series_sum sum = sum_series(header, series);
        const struct dfp_series *whole =
            dfp_counts_waits(p, series) ? dfp_profile_series(p, sum.name) : series;
        if (whole == series || series < dfp_last(&p->series))
            dfp_add(arena, &header->series, sum);
        if (series == dfp_weight_series(p)) {
            header->weight = dfp_keep(arena, sum);
            header->weight_place = (uint32_t)(whole - p->series.items);
        }
    }
}

const struct dfp_header *dfp_header_of(struct dfp_arena *arena, const struct dfp_profile *p)
{
    struct dfp_header *header = dfp_keep(
        arena, (struct dfp_header){.profile = p, .totals = dfp_profile_totals(p), .warnings.arena = arena});

    list_series(arena, header);
    dfp_sum_categories(p, header->blocked_by);
    header->reached_hz = reached_hz(header);
    header->missed_rate =
        p->capture.sample_hz && fabs(header->reached_hz / p->capture.sample_hz - 1) > RATE_TOLERANCE;
    if (header->weight && header->weight_place != p->default_series)
        dfp_say(dfp_add_note(&header->warnings, "idle", "--weight idle ranks them."),
                "Idle waits, %s in all, are left out of the ranking.",
                dfp_time_text(header->blocked_by[DFP_BY_IDLE]).text);
    header->heap = dfp_heap_totals_of(arena, p);
    dfp_check_quality(&header->warnings, p, &header->totals);
    dfp_check_heap(&header->warnings, p, header->heap);
    return header;
}
