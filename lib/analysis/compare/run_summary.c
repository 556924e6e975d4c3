/* The exact half of a run's summary. run_samples.c makes the sampled half. */
#include "analysis/compare/run_summary.h"

#include "analysis/compare/run_samples.h"
#include "analysis/ranks/ranks.h"
#include "base/memory.h"
#include "base/text.h"
#include "profile/select.h"

#include <math.h>
#include <string.h>

/* ---- Paths ---- */

/* The path of a program that has no markers and started no other program; else 0. */
static uint32_t only_program(const struct dfp_profile *p)
{
    return p->paths.len == 2 && p->scopes.len > 1 && p->scopes.items[1].flags & DFP_SCOPE_IMPLICIT ? 1 : 0;
}

/* Two builds of a program seldom have one name, so later ones go by the first's. */
static uint32_t path_name(struct dfp_runs *set, const struct dfp_profile *p, uint32_t path)
{
    uint32_t name = dfp_runs_intern(set, dfp_text(p, p->paths.items[path].name));

    if (path != only_program(p))
        return name;
    set->program = set->program ? set->program : name;
    return set->program;
}

static void map_paths(struct dfp_run_build *build)
{
    struct dfp_runs *set = build->set;
    const struct dfp_profile *p = build->profile;

    build->paths[0].kept = !set->scope_names.len;
    for (uint32_t i = 1; i < p->paths.len; i++) {
        const struct dfp_run_build_path *parent = &build->paths[p->paths.items[i].parent];
        uint32_t name = path_name(set, p, i), *id = dfp_map_slot(&set->path_index, parent->id, name);
        *id = *id ? *id
                  : dfp_push(&set->paths,
                             (struct dfp_run_path){.parent = parent->id,
                                                   .name = name,
                                                   .depth = set->paths.items[parent->id].depth + 1});
        dfp_each (wanted, &set->scope_names)
            set->paths.items[*id].named |= dfp_path_matches(p, i, *wanted);
        build->paths[i] = (struct dfp_run_build_path){
            .id = *id, .kept = parent->kept || set->paths.items[*id].named, .slowest_rank = -1};
    }
}

static void count_matches(const struct dfp_run_build *build)
{
    struct dfp_runs *set = build->set;

    for (uint32_t n = 0; n < set->scope_names.len; n++) {
        bool matched = false;
        for (uint32_t i = 1; i < build->profile->paths.len && !matched; i++) {
            const struct dfp_run_scope *scope = dfp_run_scope(build->run, build->paths[i].id);
            bool is_program = i == only_program(build->profile) &&
                              !strcmp(set->scope_names.items[n], dfp_runs_text(set, set->program));
            matched = scope && scope->calls &&
                      (is_program || dfp_path_matches(build->profile, i, set->scope_names.items[n]));
        }
        set->scope_name_runs.items[n] += matched;
    }
}

/* ---- Scopes ---- */

static bool is_comparable(const struct dfp_scope *scope)
{
    return !(scope->flags & (DFP_SCOPE_UNCLOSED | DFP_SCOPE_UNTIMED));
}

/* Sets rows[path], for the profile's paths, to the sums of the path's slowest rank. */
static void sum_slowest_ranks(struct dfp_run_build *build, struct dfp_run_scope *rows)
{
    const struct dfp_profile *p = build->profile;
    DFP_ARRAY(struct dfp_run_scope) sums = {0};
    struct dfp_map index = {0};

    dfp_reserve(&sums, p->paths.len);
    dfp_each_row (scope, &p->scopes) {
        int32_t rank = dfp_thread_rank(p, scope->thread);
        rows[scope->path].unclosed += scope->flags & DFP_SCOPE_UNCLOSED ? scope->calls : 0;
        if (!is_comparable(scope))
            continue;
        uint32_t *at = dfp_map_slot(&index, scope->path, (uint32_t)rank);
        *at = *at ? *at : dfp_push(&sums, (struct dfp_run_scope){.path = scope->path, .rank = rank}) + 1;
        sums.items[*at - 1].calls += scope->calls;
        sums.items[*at - 1].total_ns += (double)scope->duration_ns;
        sums.items[*at - 1].own_ns += (double)scope->own_ns;
    }
    dfp_each (sum, &sums) {
        struct dfp_run_scope *row = &rows[sum->path];
        row->rank_mean_ns += sum->total_ns / DFP_MAX(build->run->ranks, 1);
        if (row->calls && sum->total_ns <= row->total_ns)
            continue;
        sum->unclosed = row->unclosed;
        sum->rank_mean_ns = row->rank_mean_ns;
        *row = *sum;
        build->paths[sum->path].slowest_rank = sum->rank;
    }
    dfp_array_free(&sums);
    dfp_map_free(&index);
}

static int by_start(const void *a, const void *b)
{
    const struct dfp_scope *x = *(const struct dfp_scope *const *)a, *y = *(const struct dfp_scope *const *)b;
    return x->start_ns != y->start_ns ? DFP_ORDER(x->start_ns, y->start_ns) : DFP_ORDER(x, y);
}

/* The call covers [place, place + 1) / calls of the whole, and gives each stretch its part. */
static void spread_call(struct dfp_run_scope *row, uint64_t place, const struct dfp_scope *call,
                        double (*sums)[2])
{
    uint64_t from = place * DFP_STRETCHES, to = from + DFP_STRETCHES;

    for (uint64_t i = from / row->calls; i * row->calls < to; i++) {
        uint64_t overlap = DFP_MIN(to, (i + 1) * row->calls) - DFP_MAX(from, i * row->calls);
        sums[i][0] += (double)call->duration_ns * (double)overlap / DFP_STRETCHES;
        sums[i][1] += (double)call->own_ns * (double)overlap / DFP_STRETCHES;
    }
}

/* In whole millionths, which a page can hold exactly. */
static uint32_t share_of(double part, double whole)
{
    return whole > 0 ? (uint32_t)lround(1e6 * part / whole) : 0;
}

static void cut_stretches(const struct dfp_run_build *build, struct dfp_run_scope *rows)
{
    const struct dfp_profile *p = build->profile;
    DFP_ARRAY(const struct dfp_scope *) calls = {0};
    struct {
        uint64_t seen;
        double sums[DFP_STRETCHES][2];
    } *paths = dfp_alloc(p->paths.len, sizeof *paths);

    dfp_each_row (scope, &p->scopes)
        if (is_comparable(scope) && !(scope->flags & DFP_SCOPE_SUMMARY) &&
            dfp_thread_rank(p, scope->thread) == rows[scope->path].rank)
            dfp_push(&calls, scope);
    dfp_sort(&calls, by_start);
    dfp_each (call, &calls)
        spread_call(&rows[(*call)->path], paths[(*call)->path].seen++, *call, paths[(*call)->path].sums);
    for (uint32_t path = 1; path < p->paths.len; path++) {
        struct dfp_run_scope *row = &rows[path];
        if (paths[path].seen != row->calls) /* some calls were only summed */
            continue;
        row->total_stretches.count = row->own_stretches.count = (uint32_t)DFP_MIN(row->calls, DFP_STRETCHES);
        for (int i = 0; i < DFP_STRETCHES; i++) {
            row->total_stretches.share[i] = share_of(paths[path].sums[i][0], row->total_ns);
            row->own_stretches.share[i] = share_of(paths[path].sums[i][1], row->own_ns);
        }
    }
    dfp_array_free(&calls);
    free(paths);
}

/* Adds each sample to its scope and that scope's ancestors, on their slowest ranks. A periodic sampler
 * miscounts a call by less than one sample, with a variance of at most a quarter. */
static void add_cpu_time(const struct dfp_run_build *build, struct dfp_run_scope *rows)
{
    const struct dfp_profile *p = build->profile;
    const struct dfp_series *cpu = dfp_series_of(p, DFP_WEIGHT_CPU);
    struct dfp_run *run = build->run;

    run->cpu = (struct dfp_sampled){NAN, 0};
    if (!cpu || !cpu->period_ns || !cpu->samples.len || p->narrowed & DFP_NARROWED_STACKS)
        return;
    double *cpu_ns = dfp_alloc(p->scopes.len, sizeof *cpu_ns), all_ns = 0;
    dfp_each (sample, &cpu->samples) {
        cpu_ns[sample->scope] += (double)sample->weight * (double)cpu->period_ns;
        all_ns += (double)sample->weight * (double)cpu->period_ns;
    }
    for (uint32_t i = p->scopes.len - 1; i > 0; i--) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        cpu_ns[scope->parent] += cpu_ns[i];
        if (is_comparable(scope) && dfp_thread_rank(p, scope->thread) == rows[scope->path].rank)
            rows[scope->path].cpu.value += cpu_ns[i];
    }
    double sample_ns = fabs(all_ns) / cpu->samples.len;
    for (uint32_t i = 1; i < p->paths.len; i++)
        rows[i].cpu.variance =
            fmin((double)rows[i].calls * sample_ns / 4, fabs(rows[i].cpu.value) + sample_ns) * sample_ns;
    run->cpu = (struct dfp_sampled){all_ns / DFP_MAX(run->ranks, 1), sample_ns * sample_ns};
    free(cpu_ns);
}

static int by_path(const void *a, const void *b)
{
    return DFP_ORDER(((const struct dfp_run_scope *)a)->path, ((const struct dfp_run_scope *)b)->path);
}

static void add_scopes(struct dfp_run_build *build)
{
    struct dfp_run_scope *rows = dfp_alloc(build->profile->paths.len, sizeof *rows);

    sum_slowest_ranks(build, rows);
    cut_stretches(build, rows);
    add_cpu_time(build, rows);
    for (uint32_t i = 1; i < build->profile->paths.len; i++) {
        rows[i].path = build->paths[i].id;
        rows[i].rank = build->paths[i].slowest_rank;
        if (build->paths[i].kept && (rows[i].calls || rows[i].unclosed))
            dfp_push(&build->run->scopes, rows[i]);
    }
    dfp_sort(&build->run->scopes, by_path);
    free(rows);
}

/* ---- The run ---- */

static uint32_t count_ranks(const struct dfp_profile *p)
{
    dfp_u32_array ranks = {0};

    dfp_profile_ranks(p, &ranks);
    uint32_t count = ranks.len;
    dfp_array_free(&ranks);
    return count;
}

/* A job lasts as long as its longest rank: the clocks of different machines need not agree. */
static double wall_time_ns(const struct dfp_profile *p, uint32_t ranks)
{
    uint64_t whole_ns = p->capture.to_ns - p->capture.from_ns, longest_ns = 0;
    struct dfp_map index = {0};
    DFP_ARRAY(struct dfp_process) spans = {0};

    dfp_reserve(&spans, ranks);
    dfp_each_row (process, &p->processes) {
        if (ranks < 2 || process->rank < 0)
            continue;
        uint32_t *at = dfp_map_slot(&index, (uint32_t)process->rank, 0);
        *at = *at ? *at : dfp_push(&spans, *process) + 1;
        struct dfp_process *span = &spans.items[*at - 1];
        span->start_ns = DFP_MAX(DFP_MIN(span->start_ns, process->start_ns), p->capture.from_ns);
        span->end_ns = DFP_MAX(DFP_MAX(span->end_ns, process->end_ns), span->start_ns);
        longest_ns = DFP_MAX(longest_ns, span->end_ns - span->start_ns);
    }
    dfp_map_free(&index);
    dfp_array_free(&spans);
    return longest_ns ? (double)DFP_MIN(longest_ns, whole_ns) : whole_ns ? (double)whole_ns : NAN;
}

/* A file's name can be any bytes. */
static uint32_t intern_repaired(struct dfp_runs *set, const char *text)
{
    struct dfp_buffer valid = {0};

    dfp_text_repair(&valid, text, strlen(text));
    uint32_t id = dfp_runs_intern(set, dfp_buffer_text(&valid));
    dfp_buffer_free(&valid);
    return id;
}

void dfp_runs_add(struct dfp_runs *set, const struct dfp_profile *profile, const char *name,
                  const char *missing_ranks)
{
    struct dfp_run run = {.name = dfp_runs_text(set, intern_repaired(set, name)),
                          .missing_ranks =
                              missing_ranks ? dfp_runs_text(set, dfp_runs_intern(set, missing_ranks)) : NULL,
                          .capture = profile->capture,
                          .ranks = count_ranks(profile)};
    struct dfp_run_build build = {set, &run, profile, dfp_alloc(profile->paths.len, sizeof *build.paths)};

    run.wall_ns = wall_time_ns(profile, run.ranks);
    run.conditions = dfp_conditions_of(profile, run.ranks);
    dfp_each (meta, &profile->meta)
        dfp_push(&run.meta,
                 (struct dfp_meta){dfp_runs_intern(set, dfp_text(profile, meta->key)),
                                   dfp_runs_intern(set, dfp_text(profile, meta->value)), meta->custom});
    map_paths(&build);
    add_scopes(&build);
    count_matches(&build);
    dfp_run_add_samples(&build);
    dfp_push(&set->runs, run);
    free(build.paths);
}
